//! Turns each way that a call can fail into a status in its response: an error of a layer, a panic, or a status of
//! tonic's own, which lacks our details.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::BodyStream;
use tonic::body::Body;
use tonic::{Code, Status};
use tower::Service;

use super::middleware::{failure_status, map_frames};
use crate::server::error::{internal_fault, malformed};
use crate::server::methods::Method;

#[derive(Clone)]
pub(crate) struct Rescue<S> {
    pub(crate) inner: S,
}

impl<S> Service<Request<Body>> for Rescue<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Status, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), Infallible>> {
        self.inner.poll_ready(cx).map(|_| Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let streams_responses = Method::of(&request).streams_responses;
        let responding = AssertUnwindSafe(self.inner.call(request)).catch_unwind();
        Box::pin(responding.map(move |outcome| {
            let outcome = outcome.unwrap_or_else(|_panic| Err(internal_fault().into()));
            let response = outcome.unwrap_or_else(Status::into_http);
            Ok(match response.extensions().get().and_then(reworded) {
                Some(status) => status.into_http(),
                None if streams_responses => map_frames(response, rescue_stream),
                None => response,
            })
        }))
    }
}

/// Ends with trailers, whatever befalls the stream.
fn rescue_stream(frames: BodyStream<Body>) -> impl Stream<Item = Result<Frame<Bytes>, Status>> {
    stream::try_unfold(Some(AssertUnwindSafe(frames).catch_unwind()), |frames| async {
        let Some(mut frames) = frames else { return Ok(None) };
        let status = match frames.next().await {
            None => return Ok(None),
            Some(Ok(Ok(frame))) if frame.is_data() => return Ok(Some((frame, Some(frames)))),
            Some(Ok(Ok(trailers))) => {
                match trailers.trailers_ref().and_then(failure_status).as_ref().and_then(reworded) {
                    Some(status) => status,
                    None => return Ok(Some((trailers, None))),
                }
            }
            Some(Ok(Err(status))) => status,
            Some(Err(_panic)) => internal_fault().into(),
        };
        let mut trailers = HeaderMap::new();
        status.add_header(&mut trailers)?;
        Ok(Some((Frame::trailers(trailers), None)))
    })
}

/// What to say in place of a status that has no details.
fn reworded(status: &Status) -> Option<Status> {
    match status.code() {
        _ if !status.details().is_empty() => None,
        // tonic's only INTERNAL for a whole message is for one that prost cannot decode.
        Code::Internal => Some(malformed(status.message()).into()),
        // The guard's word for a caller that went away.
        Code::Aborted => Some(Status::cancelled(status.message())),
        _ => None,
    }
}
