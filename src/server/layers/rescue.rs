//! Turns each way that a call can fail into a status in its response: an error of a layer, a panic, or a status of
//! tonic's own, which lacks our details.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;

use async_stream::try_stream;
use futures_util::{FutureExt, Stream, StreamExt};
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
    let response = match AssertUnwindSafe(next.run(request)).catch_unwind().await {
        Ok(Ok(response)) => response,
        Ok(Err(status)) => status.into_http(),
        Err(_panic) => Status::from(internal_fault()).into_http(),
    };
    // A response that was made from a status carries the status as an extension.
    if let Some(status) = response.extensions().get::<Status>().and_then(reworded) {
        return Ok(status.into_http());
    }
    if method.streams_responses { Ok(map_frames(response, rescue_stream)) } else { Ok(response) }
}

/// Passes the messages on, and ends the stream with trailers at its first trailers, failure or panic.
fn rescue_stream(frames: BodyStream<Body>) -> impl Stream<Item = FrameResult> {
    try_stream! {
        let mut frames = AssertUnwindSafe(frames).catch_unwind();
        let trailers = loop {
            match frames.next().await {
                Some(Ok(Ok(frame))) => match frame.into_trailers() {
                    Ok(trailers) => break reworded_trailers(trailers),
                    Err(message) => yield message,
                },
                Some(Ok(Err(status))) => break trailers_of(&status),
                Some(Err(_panic)) => break trailers_of(&internal_fault().into()),
                None => return,
            }
        };
        // The call's permits and buffers are freed now, and not when the caller has read the trailers.
        drop(frames);
        yield Frame::trailers(trailers?);
    }
}

fn reworded_trailers(trailers: HeaderMap) -> Result<HeaderMap, Status> {
    match failure_status(&trailers).as_ref().and_then(reworded) {
        Some(status) => trailers_of(&status),
        None => Ok(trailers),
    }
}

fn trailers_of(status: &Status) -> Result<HeaderMap, Status> {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers)?;
    Ok(trailers)
}

/// What to say in place of a status that has no details. `None` leaves the status as it is.
fn reworded(status: &Status) -> Option<Status> {
    if !status.details().is_empty() {
        return None;
    }
    match status.code() {
        // tonic gets only whole messages, so its INTERNAL can only mean that prost could not decode one.
        Code::Internal => Some(malformed(status.message()).into()),
        // `framing` reports a caller that went away as ABORTED, to keep tonic from hiding it.
        Code::Aborted => Some(Status::cancelled(status.message())),
        _ => None,
    }
}
