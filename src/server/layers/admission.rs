//! Bounds the calls and streams that are open, and ends streams when the server stops.

use std::sync::Arc;

use super::middleware::{HttpService, cut_short, from_fn, map_frames};
use crate::server::limits::{MAX_CALLS, MAX_STREAMS};
use crate::server::methods::{Method, Permission};
use crate::server::resources::{Quota, Shutdown};
use crate::server::telemetry::Metrics;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(crate) struct CallQuotas {
    calls: Quota,
    streams: Quota,
    watches: Quota,
    shutdown: Shutdown,
}

impl CallQuotas {
    pub(crate) fn new(shutdown: Shutdown, metrics: &Metrics) -> Self {
        Self {
            calls: Quota::new("calls", MAX_CALLS, metrics),
            streams: Quota::new("streams", MAX_STREAMS, metrics),
            watches: Quota::new("health_watches", MAX_STREAMS, metrics),
            shutdown,
        }
    }
}

pub(crate) fn admit(inner: impl HttpService, quotas: Arc<CallQuotas>) -> impl HttpService {
    from_fn(inner, move |request, inner| {
        let (method, CallQuotas { calls, streams, watches, shutdown }) = (Method::of(&request), &*quotas);
        let quota = match (method.is_unary(), method.permission) {
            // A busy server must not fail its liveness probe.
            (true, Permission::Public) => None,
            (true, _) => Some(calls),
            (false, Permission::Public) => Some(watches),
            (false, _) => Some(streams),
        };
        let permit = quota.map(|quota| quota.take(1)).transpose();
        // A stream that only the server sends on would never finish by itself, so it gets no time to drain.
        let stop = if method.streams_requests { &shutdown.closing } else { &shutdown.draining };
        let stop = method.streams_responses.then(|| stop.clone());
        let responding = inner.call(request);
        async move {
            let permit = permit?;
            let response = responding.await?;
            let Some(stop) = stop else { return Ok(response) };
            let end = async move {
                let _permit = permit;
                stop.cancelled().await;
                // One more look at the stream, which may have a last word on the shutdown.
                tokio::task::yield_now().await;
                Failure::new(Reason::Overloaded, "the server is shutting down; open the stream again").into()
            };
            Ok(map_frames(response, |frames| cut_short(frames, end)))
        }
    })
}
