//! Counts each response message against the buffers until its caller has read it.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use http::Response;
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use tonic::body::Body;

use super::middleware::{HttpService, from_fn, map_frames};
use crate::server::methods::Method;
use crate::server::resources::{Buffers, ConnectionState};

pub(crate) fn deliver(
    inner: impl HttpService,
    buffers: Arc<Buffers>,
    connection: Arc<ConnectionState>,
) -> impl HttpService {
    from_fn(inner, move |request, inner| {
        let (method, buffers, connection) = (Method::of(&request), buffers.clone(), connection.clone());
        let charge = move |frame: Frame<Bytes>| match frame.into_data() {
            Ok(message) => Ok(Frame::data(buffers.hold_response(message, method, &connection)?)),
            Err(trailers) => Ok(trailers),
        };
        let responding = inner.call(request);
        async move {
            let response = map_frames(responding.await?, |frames| frames.map(move |frame| frame.and_then(&charge)));
            if method.streams_responses || response.body().is_end_stream() {
                return Ok(response);
            }
            // A single response is encoded now: on the call's worker if it has one, and in time to refuse the call.
            // So the layers above can tell the outcome from the headers.
            let (head, body) = response.into_parts();
            Ok(Response::from_parts(head, Body::new(body.collect().await?)))
        }
    })
}
