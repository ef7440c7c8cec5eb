//! What the layers are written with.

use std::sync::Arc;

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
use tower::{Layer, Service, ServiceExt, service_fn};

pub(crate) type HttpRequest = http::Request<Body>;
pub(crate) type HttpResult<E = Status> = Result<Response<Body>, E>;
pub(crate) type Next<E = Status> = Arc<dyn Fn(HttpRequest) -> BoxFuture<'static, HttpResult<E>> + Send + Sync>;
pub(crate) type FrameResult = Result<Frame<Bytes>, Status>;

/// Short for the bounds that tonic puts on a service.
pub(crate) trait HttpService<E = Status>:
    Service<HttpRequest, Response = Response<Body>, Error = E, Future: Send> + Clone + Send + Sync + 'static
{
}

impl<S, E> HttpService<E> for S where
    S: Service<HttpRequest, Response = Response<Body>, Error = E, Future: Send> + Clone + Send + Sync + 'static
{
}

/// A layer from an async function of a request and the layers below, as axum's `middleware::from_fn` is.
pub(crate) fn from_fn<S: HttpService<Below>, Below: 'static, F: Future<Output = HttpResult<E>> + Send, E>(
    call: impl Fn(HttpRequest, Next<Below>) -> F + Copy + Send + Sync + 'static,
) -> impl Layer<S, Service: HttpService<E>> {
    layer_fn(move |inner: S| {
        let next: Next<Below> = Arc::new(move |request| inner.clone().oneshot(request).boxed());
        service_fn(move |request| call(request, next.clone()))
    })
}

/// What the connection or a layer above has added to every request.
pub(crate) fn extension<T: Clone + Send + Sync + 'static>(extensions: &Extensions) -> T {
    extensions.get::<T>().expect("the stack adds it above").clone()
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

/// Adds the failure `end` to a stream of responses when that comes, after the frames that are ready by then.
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
