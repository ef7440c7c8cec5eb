//! What the layers are written with.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderMap, Request, Response};
use http_body::{Body as _, Frame};
use http_body_util::{BodyStream, StreamBody};
use tonic::Status;
use tonic::body::Body;
use tower::Service;

/// Short for the bounds that tonic puts on a service.
pub(crate) trait HttpService<E = Status>:
    Service<Request<Body>, Response = Response<Body>, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

impl<S, E> HttpService<E> for S where
    S: Service<Request<Body>, Response = Response<Body>, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

/// Like axum's `middleware::from_fn`, without its boxes and clones for each call.
pub(crate) fn from_fn<S, F: FnMut(Request<Body>, &mut S) -> R, R>(inner: S, call: F) -> FromFn<S, F> {
    FromFn { inner, call }
}

#[derive(Clone)]
pub(crate) struct FromFn<S, F> {
    inner: S,
    call: F,
}

impl<S, F, R> Service<Request<Body>> for FromFn<S, F>
where
    S: Service<Request<Body>>,
    F: FnMut(Request<Body>, &mut S) -> R,
    R: Future<Output = Result<Response<Body>, S::Error>>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = R;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<Body>) -> R {
        (self.call)(request, &mut self.inner)
    }
}

/// Adapts a body as a stream. A response that is only a status stays so, since it must end with its headers.
pub(crate) fn map_frames<S>(response: Response<Body>, adapt: impl FnOnce(BodyStream<Body>) -> S) -> Response<Body>
where
    S: Stream<Item = Result<Frame<Bytes>, Status>> + Send + 'static,
{
    response
        .map(|body| if body.is_end_stream() { body } else { Body::new(StreamBody::new(adapt(BodyStream::new(body)))) })
}

/// Fails the stream with `end` when that comes, after the items that are ready by then.
pub(super) fn cut_short<T>(
    items: impl Stream<Item = Result<T, Status>> + Unpin,
    end: impl Future<Output = Status>,
) -> impl Stream<Item = Result<T, Status>> {
    stream::try_unfold((items, Box::pin(end)), |(mut items, mut end)| async {
        let item = tokio::select! {
            biased;
            item = items.next() => item.transpose()?,
            status = &mut end => return Err(status),
        };
        Ok(item.map(|item| (item, (items, end))))
    })
}

/// The status in these headers or trailers, unless it is OK.
pub(crate) fn failure_status(headers: &HeaderMap) -> Option<Status> {
    headers.get(Status::GRPC_STATUS).filter(|code| *code != "0").and_then(|_| Status::from_header_map(headers))
}
