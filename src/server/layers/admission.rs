//! Bounds the calls and streams that are open, and ends streams when the server stops.

use super::middleware::{HttpRequest, HttpResult, Next, cut_short};
use crate::server::limits::{MAX_CALLS, MAX_STREAMS};
use crate::server::methods::{Method, Permission};
use crate::server::resources::{Quota, Shutdown};
use crate::server::telemetry::Metrics;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(crate) struct Admission {
    calls: Quota,
    streams: Quota,
    watches: Quota,
    shutdown: Shutdown,
}

impl Admission {
    pub(crate) fn new(shutdown: Shutdown, metrics: &Metrics) -> Self {
        Self {
            calls: Quota::new("calls", MAX_CALLS, metrics),
            streams: Quota::new("streams", MAX_STREAMS, metrics),
            watches: Quota::new("health_watches", MAX_STREAMS, metrics),
            shutdown,
        }
    }
}

pub(crate) async fn admit(admission: &'static Admission, request: HttpRequest, next: Next) -> HttpResult {
    let method = Method::of(&request);
    let permit = match (method.is_unary(), method.permission) {
        // A busy server must not fail its liveness probe.
        (true, Permission::Public) => None,
        (true, _) => Some(admission.calls.take(1)?),
        (false, Permission::Public) => Some(admission.watches.take(1)?),
        (false, _) => Some(admission.streams.take(1)?),
    };
    let response = next.run(request).await?;
    if !method.streams_responses {
        return Ok(response);
    }
    // A stream that only the server sends on would never finish by itself, so it gets no time to drain.
    let stop = if method.streams_requests { &admission.shutdown.closing } else { &admission.shutdown.draining };
    let end = async move {
        // The response's body owns this future, so the stream counts as open until the body is dropped.
        let _permit = permit;
        stop.cancelled().await;
        // The stream is polled once more first, so that a health watch can say NOT_SERVING.
        tokio::task::yield_now().await;
        Failure::new(Reason::Overloaded, "the server is shutting down; open the stream again").into()
    };
    Ok(cut_short(response, end))
}
