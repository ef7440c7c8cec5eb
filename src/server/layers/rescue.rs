//! Turns each way that a call can fail into a status in its response: an error of a layer, a panic, or a status of
//! tonic's own, which lacks our details.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, Stream, StreamExt, stream};
use http::HeaderMap;
use http_body::Frame;
use http_body_util::BodyStream;
use tonic::body::Body;
use tonic::{Code, Status};

use super::middleware::{FrameResult, HttpRequest, HttpResult, Next, failure_status, map_frames};
use crate::server::error::{internal_fault, malformed};
use crate::server::methods::Method;

pub(crate) async fn rescue(request: HttpRequest, next: Next) -> HttpResult<Infallible> {
    let method = Method::of(&request);
    let outcome = AssertUnwindSafe(next.run(request)).catch_unwind().await;
    let response = outcome.unwrap_or_else(|_panic| Err(internal_fault().into())).unwrap_or_else(Status::into_http);
    Ok(match response.extensions().get().and_then(reworded) {
        Some(status) => status.into_http(),
        None if method.streams_responses => map_frames(response, rescue_stream),
        None => response,
    })
}

/// Ends at the first trailers or failure, and gives a failure as trailers.
fn rescue_stream(frames: BodyStream<Body>) -> impl Stream<Item = FrameResult> {
    stream::try_unfold(Some(AssertUnwindSafe(frames).catch_unwind()), |frames| async {
        let Some(mut frames) = frames else { return Ok(None) };
        let Some(frame) = frames.next().await else { return Ok(None) };
        let status = match frame.unwrap_or_else(|_panic| Err(internal_fault().into())) {
            Ok(frame) if frame.is_data() => return Ok(Some((frame, Some(frames)))),
            Ok(trailers) => match trailers.trailers_ref().and_then(failure_status).as_ref().and_then(reworded) {
                Some(status) => status,
                None => return Ok(Some((trailers, None))),
            },
            Err(status) => status,
        };
        let mut trailers = HeaderMap::new();
        status.add_header(&mut trailers).map(|()| Some((Frame::trailers(trailers), None)))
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
