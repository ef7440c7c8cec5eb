//! Reports each call to the log, the trace and the metrics.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Instant;

use futures_util::{StreamExt, stream};
use http::HeaderMap;
use tonic::{Code, Status};
use tracing::{Instrument, Span};

use super::middleware::{HttpService, failure_status, from_fn, map_frames};
use crate::server::methods::Method;
use crate::server::telemetry::{self, Metrics};
use crate::wire::Failure;

pub(crate) fn report(inner: impl HttpService<Infallible>, metrics: Arc<Metrics>) -> impl HttpService<Infallible> {
    from_fn(inner, move |request, inner| {
        let (method, metrics, start) = (Method::of(&request), metrics.clone(), Instant::now());
        let span = telemetry::call_span(method, request.headers());
        let responding = inner.call(request).instrument(span.clone());
        let mut call = OpenCall { method, metrics, span, start, code: Code::Cancelled, reason: None };
        async move {
            let response = responding.await?;
            if !method.streams_responses || response.headers().contains_key(Status::GRPC_STATUS) {
                call.conclude(response.headers());
                return Ok(response);
            }
            Ok(map_frames(response, |mut frames| {
                stream::poll_fn(move |cx| {
                    let frame = ready!(call.span.in_scope(|| frames.poll_next_unpin(cx)));
                    if let Some(trailers) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.trailers_ref()) {
                        call.conclude(trailers);
                    }
                    Poll::Ready(frame)
                })
            }))
        }
    })
}

/// Reported on drop, so that a call that its caller abandons counts too, as cancelled.
struct OpenCall {
    method: &'static Method,
    metrics: Arc<Metrics>,
    span: Span,
    start: Instant,
    code: Code,
    reason: Option<&'static str>,
}

impl OpenCall {
    fn conclude(&mut self, headers: &HeaderMap) {
        (self.code, self.reason) = match failure_status(headers) {
            None => (Code::Ok, None),
            Some(status) if status.code() == Code::Cancelled => (Code::Cancelled, None),
            Some(status) => {
                if status.code() == Code::Internal {
                    tracing::error!(method = self.method.name, cause = ?status.message(), "a call failed");
                }
                (status.code(), Some(Failure::from_status(&status).reason_name()))
            }
        };
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.metrics.count_call(self.method, self.code, self.reason, self.start);
        telemetry::close_span(&self.span, self.code, self.reason, self.start);
    }
}
