//! Counts each response message against the buffers until its caller has read it.

use futures_util::StreamExt;
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use tonic::body::Body;

use super::middleware::{FrameResult, HttpRequest, HttpResult, Next, extension, map_frames};
use crate::server::methods::Method;
use crate::server::resources::{Buffers, ConnectionState};

pub(crate) async fn deliver(buffers: &'static Buffers, request: HttpRequest, next: Next) -> HttpResult {
    let method = Method::of(&request);
    let connection = extension::<ConnectionState>(request.extensions()).clone();
    let charge = move |frame: FrameResult| match frame?.into_data() {
        Ok(message) => Ok(Frame::data(buffers.hold(message, method.work, &connection)?)),
        Err(trailers) => Ok(trailers),
    };
    let response = next.run(request).await?;
    if method.streams_responses || response.body().is_end_stream() {
        return Ok(map_frames(response, |frames| frames.map(charge)));
    }
    // tonic encodes a response only when its body is polled. Collecting the body here does that on the call's worker,
    // if it has one, and before the headers are sent. So a lack of room still fails the call in its headers.
    let (head, body) = response.into_parts();
    let whole = BodyExt::collect(StreamBody::new(BodyStream::new(body).map(charge))).await?;
    Ok(http::Response::from_parts(head, Body::new(whole)))
}
