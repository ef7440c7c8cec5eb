//! A tower layer from an `async fn(call, next)`, with no boxed future.

use std::task::{Context, Poll};

use tower::{Layer, Service};

use super::Call;

#[derive(Clone, Copy)]
pub(super) struct Around<F>(pub(super) F);

#[derive(Clone, Copy)]
pub(super) struct Wrapped<F, S> {
    around: F,
    next: S,
}

impl<F: Copy, S> Layer<S> for Around<F> {
    type Service = Wrapped<F, S>;

    fn layer(&self, next: S) -> Self::Service {
        Wrapped { around: self.0, next }
    }
}

impl<F, S, Answering, T, E> Service<Call> for Wrapped<F, S>
where
    F: Fn(Call, S) -> Answering,
    S: Copy,
    Answering: Future<Output = Result<T, E>>,
{
    type Response = T;
    type Error = E;
    type Future = Answering;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), E>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> Answering {
        (self.around)(call, self.next)
    }
}
