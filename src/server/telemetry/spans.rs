//! The span of a call. It is at debug level, so it costs nothing until a log filter or a collector wants it.

use std::collections::HashMap;
use std::time::Instant;

use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::Code;
use tracing::Span;
use tracing::field::Empty;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::codes::code_name;
use crate::server::methods::Method;

pub(crate) fn call_span(method: &Method, headers: &HeaderMap) -> Span {
    let span = tracing::debug_span!(
        "call",
        otel.name = format!("{}/{}", method.service, method.name),
        otel.kind = "server",
        otel.status_code = Empty,
        rpc.system = "grpc",
        rpc.service = method.service,
        rpc.method = method.name,
        rpc.grpc.status_code = Empty,
    );
    if !span.is_disabled() {
        let header = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
        let carrier: HashMap<_, _> = ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
        // This fails when spans are logged but not exported.
        let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
    span
}

pub(crate) fn close_span(span: &Span, code: Code, reason: Option<&str>, start: Instant) {
    span.record("rpc.grpc.status_code", i32::from(code));
    // As OpenTelemetry has it, a refusal that is the caller's fault is no error of the server's span.
    if matches!(code, Code::Internal | Code::Unavailable | Code::DeadlineExceeded | Code::Unimplemented) {
        span.record("otel.status_code", "error");
    }
    tracing::debug!(parent: span, code = code_name(code), reason, elapsed = ?start.elapsed(), "finished");
}
