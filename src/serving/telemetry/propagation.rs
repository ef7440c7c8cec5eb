//! W3C's trace context, in a request's headers.

use std::collections::HashMap;

use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Makes the span a child of the caller's.
pub(crate) fn join_trace(span: &Span, headers: &HeaderMap) {
    if span.is_disabled() {
        return;
    }
    let header = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
    let carrier: HashMap<_, _> = ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
    // This fails when spans are logged but not exported.
    let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
}

/// Makes the next server's span a child of this one, if this one is exported.
pub(crate) fn continue_trace(span: &Span, headers: &mut HeaderMap) {
    if span.is_disabled() {
        return;
    }
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    if let Some(parent) = carrier.get("traceparent").and_then(|parent| parent.parse().ok()) {
        headers.insert("traceparent", parent);
    }
}
