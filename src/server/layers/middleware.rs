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
type ResponseFuture<E> = BoxFuture<'static, HttpResult<E>>;

/// The layers below the current one, as a tower service. They refuse a call rather than make it wait, so they are
/// always ready.
#[derive(Clone)]
pub(crate) struct Next<E = Status>(Arc<dyn Fn(HttpRequest) -> ResponseFuture<E> + Send + Sync>);

impl<E> Next<E> {
    pub(crate) fn new<F>(serve: impl Fn(HttpRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = HttpResult<E>> + Send + 'static,
    {
        Self(Arc::new(move |request| Box::pin(serve(request))))
    }

    pub(crate) fn run(&self, request: HttpRequest) -> ResponseFuture<E> {
        self.0(request)
    }
}

impl<E> Service<HttpRequest> for Next<E> {
    type Response = Response<Body>;
    type Error = E;
    type Future = ResponseFuture<E>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), E>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: HttpRequest) -> ResponseFuture<E> {
        self.run(request)
    }
}

/// Makes a tower layer of an async function.
///
/// axum's `middleware::from_fn` does the same, but a layer of that kind cannot fail with a `Status`, and neither can
/// its bodies. Here a layer refuses a call with `?`, and `rescue` makes the response.
pub(crate) fn from_fn<InnerError, Error, F>(
    layer: impl Fn(HttpRequest, Next<InnerError>) -> F + Copy + Send + Sync + 'static,
) -> impl Layer<Next<InnerError>, Service = Next<Error>>
where
    InnerError: Clone + 'static,
    F: Future<Output = HttpResult<Error>> + Send + 'static,
{
    layer_fn(move |next: Next<InnerError>| Next::new(move |request| layer(request, next.clone())))
}

/// An extension that the connection, or a layer above, adds to every request.
pub(crate) fn extension<T: Send + Sync + 'static>(extensions: &Extensions) -> &Arc<T> {
    extensions.get().expect("the stack adds it above")
}

pub(crate) fn body_of(frames: impl Stream<Item = FrameResult> + Send + 'static) -> Body {
    Body::new(StreamBody::new(frames))
}

/// Rewrites a response's body as a stream of frames. An empty body is left alone: gRPC requires a response that is only
/// a status to end with its headers.
pub(crate) fn map_frames<S: Stream<Item = FrameResult> + Send + 'static>(
    response: Response<Body>,
    adapt: impl FnOnce(BodyStream<Body>) -> S,
) -> Response<Body> {
    response.map(|body| if body.is_end_stream() { body } else { body_of(adapt(BodyStream::new(body))) })
}

/// Makes the response's stream fail with the status that `end` gives. Frames that are ready go first.
///
/// The result would stay open until `end` is ready, so it relies on `rescue` to stop at the trailers.
pub(super) fn cut_short(
    response: Response<Body>,
    end: impl Future<Output = Status> + Send + 'static,
) -> Response<Body> {
    let failure = end.map(Err).into_stream();
    let frames_first = |_: &mut ()| PollNext::Left;
    map_frames(response, |frames| select_with_strategy(frames, failure, frames_first))
}

/// The status in these headers or trailers, unless it is OK.
pub(crate) fn failure_status(headers: &HeaderMap) -> Option<Status> {
    let code = headers.get(Status::GRPC_STATUS)?;
    if code == "0" { None } else { Status::from_header_map(headers) }
}
