//! What the layers are written with.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{PollNext, select_with_strategy};
use futures_util::{FutureExt, Stream};
use http::{Extensions, HeaderMap, Response};
use http_body::{Body as _, Frame};
use http_body_util::{BodyStream, StreamBody};
use tonic::Status;
use tonic::body::Body;
use tower::layer::layer_fn;
use tower::{Layer, Service};

pub(crate) type HttpRequest = http::Request<Body>;
pub(crate) type HttpResult<E = Status> = Result<Response<Body>, E>;
pub(crate) type FrameResult = Result<Frame<Bytes>, Status>;
type Responding<E> = BoxFuture<'static, HttpResult<E>>;

/// The layers below. They refuse a call rather than make it wait, so they are always ready.
#[derive(Clone)]
pub(crate) struct Next<E = Status>(pub(crate) Arc<dyn Fn(HttpRequest) -> Responding<E> + Send + Sync>);

impl<E> Next<E> {
    pub(crate) fn run(&self, request: HttpRequest) -> Responding<E> {
        self.0(request)
    }
}

impl<E> Service<HttpRequest> for Next<E> {
    type Response = Response<Body>;
    type Error = E;
    type Future = Responding<E>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), E>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: HttpRequest) -> Responding<E> {
        self.run(request)
    }
}

/// A layer from an async function, as axum's `middleware::from_fn` is, but with errors and bodies left as they are.
pub(crate) fn from_fn<Below: Clone + 'static, E, F: Future<Output = HttpResult<E>> + Send + 'static>(
    call: impl Fn(HttpRequest, Next<Below>) -> F + Copy + Send + Sync + 'static,
) -> impl Layer<Next<Below>, Service = Next<E>> {
    layer_fn(move |next: Next<Below>| Next(Arc::new(move |request| Box::pin(call(request, next.clone())))))
}

/// What the connection or a layer above has added to every request.
pub(crate) fn extension<T: Send + Sync + 'static>(extensions: &Extensions) -> &Arc<T> {
    extensions.get().expect("the stack adds it above")
}

pub(crate) fn body_of(frames: impl Stream<Item = FrameResult> + Send + 'static) -> Body {
    Body::new(StreamBody::new(frames))
}

/// Adapts a body as a stream. A response that is only a status stays so, since it must end with its headers.
pub(crate) fn map_frames<S: Stream<Item = FrameResult> + Send + 'static>(
    response: Response<Body>,
    adapt: impl FnOnce(BodyStream<Body>) -> S,
) -> Response<Body> {
    response.map(|body| if body.is_end_stream() { body } else { body_of(adapt(BodyStream::new(body))) })
}

/// Adds the failure `end` when that comes, after the frames that are ready. `rescue` ends the stream there or before.
pub(super) fn cut_short(
    response: Response<Body>,
    end: impl Future<Output = Status> + Send + 'static,
) -> Response<Body> {
    map_frames(response, |frames| select_with_strategy(frames, end.map(Err).into_stream(), |_: &mut ()| PollNext::Left))
}

/// The status in these headers or trailers, unless it is OK.
pub(crate) fn failure_status(headers: &HeaderMap) -> Option<Status> {
    headers.get(Status::GRPC_STATUS).filter(|code| *code != "0").and_then(|_| Status::from_header_map(headers))
}
