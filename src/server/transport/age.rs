//! When a client is asked to reconnect, so that new replicas get traffic.

use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use http::header::USER_AGENT;
use http::{Request, Version};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::TaskTracker;

use crate::server::limits::MAX_CALLS_PER_CONNECTION;

/// A client that holds calls back refills its connection in bursts, which we may answer as fast as we read them.
/// So it is known by this many calls, open or new, between two checks.
const CROWD: usize = MAX_CALLS_PER_CONNECTION as usize / 2;
const CROWD_CHECK: Duration = Duration::from_millis(250);
/// A shorter lull may be a client that is too busy to send what it holds.
const SHORTEST_LULL: Duration = Duration::from_secs(5);

/// What a connection's calls tell of whether its client can reconnect without loss.
#[derive(Default)]
pub(super) struct Traffic {
    /// Since the last check.
    new_calls: AtomicUsize,
    /// Whether the client fails the calls that it is holding back when it is told to reconnect.
    loses_queued_calls: OnceLock<bool>,
    is_http1: AtomicBool,
    is_old: AtomicBool,
}

impl Traffic {
    /// Gives whether the response is to close an HTTP/1 connection.
    pub(super) fn note_call<B>(&self, request: &Request<B>) -> bool {
        let is_http1 = request.version() != Version::HTTP_2;
        self.is_http1.store(is_http1, Relaxed);
        self.new_calls.fetch_add(1, Relaxed);
        // gRPC's own libraries send them again, and an HTTP/1 client holds none.
        self.loses_queued_calls.get_or_init(|| {
            let agent = request.headers().get(USER_AGENT).and_then(|agent| agent.to_str().ok());
            !is_http1 && !agent.is_some_and(|agent| agent.contains("grpc-"))
        });
        is_http1 && self.is_old.load(Relaxed)
    }

    /// Returns when an HTTP/2 client should be asked, and never if `max_age` is zero.
    pub(super) async fn old_age(&self, max_age: Duration, open_calls: &TaskTracker) {
        if max_age.is_zero() {
            return std::future::pending().await;
        }
        // Within a tenth either way, so that clients that connected together do not reconnect together.
        let age = max_age * (900 + (RandomState::new().hash_one(()) % 200) as u32) / 1000;
        let start = Instant::now();
        let mut last_crowd = start;
        while self.loses_queued_calls.get() != Some(&false) && last_crowd.elapsed() < age.max(SHORTEST_LULL) {
            let open = open_calls.len();
            sleep(CROWD_CHECK).await;
            if open + self.new_calls.swap(0, Relaxed) >= CROWD {
                last_crowd = Instant::now();
            }
        }
        sleep_until(start + age).await;
        self.is_old.store(true, Relaxed);
        // HTTP/1 can ask only in a response. Closing between two calls would lose a request that is on its way.
        if self.is_http1.load(Relaxed) {
            std::future::pending().await
        }
    }
}
