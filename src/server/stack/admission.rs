//! Bounds the calls and streams that are open, and ends streams when the server stops.

use super::{Call, Next, Reply, Scope, cut_short};
use crate::server::limits::{MAX_CALLS, MAX_STREAMS};
use crate::server::methods::Flow;
use crate::server::quota::Quota;
use crate::server::telemetry::Metrics;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(in crate::server) struct Admission {
    calls: Quota,
    streams: Quota,
    watches: Quota,
}

impl Admission {
    pub(in crate::server) fn new(metrics: &Metrics) -> Self {
        Self {
            calls: Quota::new("calls", MAX_CALLS, metrics),
            streams: Quota::new("streams", MAX_STREAMS, metrics),
            watches: Quota::new("health_watches", MAX_STREAMS, metrics),
        }
    }
}

pub(super) async fn admit(call: Call, mut next: impl Next) -> Result<Reply, Failure> {
    let server = &call.peer.server;
    let (quota, stop) = match (call.method.flow, call.method.scope) {
        // A busy server must not fail its liveness probe.
        (Flow::Unary, Scope::Public) => (None, None),
        (Flow::Unary | Flow::Unknown, _) => (Some(&server.admission.calls), None),
        // A feed would never finish by itself, so it gets no time to drain.
        (Flow::Feed, Scope::Public) => (Some(&server.admission.watches), Some(server.draining.clone())),
        (Flow::Feed, _) => (Some(&server.admission.streams), Some(server.draining.clone())),
        (Flow::Dialogue, _) => (Some(&server.admission.streams), Some(server.closing.clone())),
    };
    let share = quota.map(|quota| quota.take(1)).transpose()?;
    Ok(match (next.call(call).await?, stop) {
        (Reply::Many(replies), Some(stop)) => Reply::Many(cut_short(replies, async move {
            let _share = share;
            stop.cancelled().await;
            // One more look at the replies, for the NOT_SERVING that another thread has just sent.
            tokio::task::yield_now().await;
            Failure::new(Reason::Overloaded, "the server is shutting down; open the stream again")
        })),
        (reply, _) => reply,
    })
}
