//! Reports each call to the log, the trace and the metrics.

use std::convert::Infallible;
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderMap;
use tonic::{Code, Status};
use tracing::Instrument;

use super::middleware::{HttpRequest, HttpResult, Next, failure_status, map_frames};
use crate::server::methods::Method;
use crate::server::telemetry::{self, Metrics};
use crate::wire::Failure;

pub(crate) async fn report(
    metrics: &'static Metrics,
    request: HttpRequest,
    next: Next<Infallible>,
) -> HttpResult<Infallible> {
    let method = Method::of(&request);
    let start = Instant::now();
    let span = telemetry::call_span(method, request.headers());
    let responding = next.run(request).instrument(span.clone());
    let stream_span = span.clone();
    // Reported on drop, so that a call that its caller abandons counts too, as cancelled.
    let mut outcome = scopeguard::guard((Code::Cancelled, None), move |(code, reason)| {
        metrics.count_call(method, code, reason, start);
        telemetry::close_span(&span, code, reason, start);
    });
    let response = responding.await?;
    if !method.streams_responses || response.headers().contains_key(Status::GRPC_STATUS) {
        *outcome = conclude(method, response.headers());
        return Ok(response);
    }
    Ok(map_frames(response, |mut frames| {
        stream::poll_fn(move |cx| stream_span.in_scope(|| frames.poll_next_unpin(cx))).inspect_ok(move |frame| {
            if let Some(trailers) = frame.trailers_ref() {
                *outcome = conclude(method, trailers);
            }
        })
    }))
}

/// The code and the reason that these headers or trailers give. A fault of the server's is logged.
fn conclude(method: &Method, headers: &HeaderMap) -> (Code, Option<&'static str>) {
    let Some(status) = failure_status(headers) else { return (Code::Ok, None) };
    if status.code() == Code::Internal {
        tracing::error!(method = method.name, cause = ?status.message(), "a call failed");
    }
    (status.code(), (status.code() != Code::Cancelled).then(|| Failure::from_status(&status).reason_name()))
}
