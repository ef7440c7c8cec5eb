//! Reports each call to the log, the trace and the metrics.

use std::convert::Infallible;
use std::task::{Poll, ready};
use std::time::Instant;

use futures_util::{StreamExt, stream};
use http::HeaderMap;
use tonic::{Code, Status};
use tracing::{Instrument, Span};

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
    let span = telemetry::call_span(method, request.headers());
    let mut report = Report { metrics, method, span, start: Instant::now(), code: Code::Cancelled, reason: None };
    let response = next.run(request).instrument(report.span.clone()).await?;
    // The delivery layer has encoded a unary response already, so only a stream can still fail.
    if !method.streams_responses || response.headers().contains_key(Status::GRPC_STATUS) {
        report.conclude(response.headers());
        return Ok(response);
    }
    Ok(map_frames(response, |mut frames| {
        stream::poll_fn(move |cx| {
            let frame = ready!(report.span.in_scope(|| frames.poll_next_unpin(cx)));
            if let Some(Ok(frame)) = &frame
                && let Some(trailers) = frame.trailers_ref()
            {
                report.conclude(trailers);
            }
            Poll::Ready(frame)
        })
    }))
}

/// It is sent when it is dropped, so that a call that its caller abandons is reported too, as cancelled.
struct Report {
    metrics: &'static Metrics,
    method: &'static Method,
    span: Span,
    start: Instant,
    code: Code,
    reason: Option<&'static str>,
}

impl Report {
    /// Takes the call's outcome from its headers or trailers, and logs a fault of the server's.
    fn conclude(&mut self, headers: &HeaderMap) {
        let Some(status) = failure_status(headers) else {
            self.code = Code::Ok;
            return;
        };
        self.code = status.code();
        if status.code() != Code::Cancelled {
            self.reason = Some(Failure::from_status(&status).reason_name());
        }
        if status.code() == Code::Internal {
            tracing::error!(method = self.method.name, cause = ?status.message(), "a call failed");
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.metrics.count_call(self.method, self.code, self.reason, self.start);
        telemetry::close_span(&self.span, self.code, self.reason, self.start);
    }
}
