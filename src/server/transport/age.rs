//! When a client is asked to reconnect, so that new replicas get traffic.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::header::USER_AGENT;
use http::{Request, Version};
use tokio::time::{Instant, sleep, sleep_until};

use crate::server::limits::MAX_CALLS_PER_CONNECTION;
use crate::server::resources::ConnectionState;

/// A client that holds calls back refills its connection in bursts, which we may answer as fast as we read them.
/// So it is known by this many calls, open or new, between two checks.
const CROWD: usize = MAX_CALLS_PER_CONNECTION as usize / 2;
const CROWD_CHECK: Duration = Duration::from_millis(250);
/// A shorter lull may be a client that is too busy to send what it holds.
const SHORTEST_LULL: Duration = Duration::from_secs(5);

pub(super) fn note_call<B>(state: &ConnectionState, request: &Request<B>) {
    state.new_calls.fetch_add(1, Relaxed);
    // gRPC's own libraries send the calls that they held back again, and an HTTP/1 client holds none.
    state.loses_queued_calls.get_or_init(|| {
        let agent = request.headers().get(USER_AGENT).and_then(|agent| agent.to_str().ok());
        request.version() == Version::HTTP_2 && !agent.is_some_and(|agent| agent.contains("grpc-"))
    });
}

/// Never returns if `max_age` is zero.
pub(super) async fn old_age(max_age: Duration, state: &ConnectionState) {
    if max_age.is_zero() {
        return std::future::pending().await;
    }
    // Within a tenth either way, so that clients that connected together do not reconnect together.
    let age = max_age * (900 + (RandomState::new().hash_one(()) % 200) as u32) / 1000;
    let start = Instant::now();
    let mut last_crowd = start;
    while state.loses_queued_calls.get() != Some(&false) && last_crowd.elapsed() < age.max(SHORTEST_LULL) {
        let open = state.open.len();
        sleep(CROWD_CHECK).await;
        if open + state.new_calls.swap(0, Relaxed) >= CROWD {
            last_crowd = Instant::now();
        }
    }
    sleep_until(start + age).await;
}
