//! The span of a call. It is at debug level, so it costs nothing until a log filter or a collector wants it.

use std::time::Instant;

use http::HeaderMap;
use tonic::Code;
use tracing::Span;
use tracing::field::Empty;

use crate::server::methods::Method;
use crate::serving::telemetry::{code_name, join_trace};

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
    join_trace(&span, headers);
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
