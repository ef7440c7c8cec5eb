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
    /// Known from the first call.
    client: OnceLock<Client>,
    is_old: AtomicBool,
}

#[derive(PartialEq)]
enum Client {
    /// Holds no calls back, and can be asked only in a response.
    Http1,
    /// One of gRPC's own libraries, which send the calls that they held back again.
    Grpc,
    /// May fail the calls that it is holding back.
    OtherHttp2,
}

impl Client {
    fn of<B>(request: &Request<B>) -> Self {
        let agent = request.headers().get(USER_AGENT).and_then(|agent| agent.to_str().ok());
        match request.version() {
            Version::HTTP_2 if agent.is_some_and(|agent| agent.contains("grpc-")) => Self::Grpc,
            Version::HTTP_2 => Self::OtherHttp2,
            _ => Self::Http1,
        }
    }
}

impl Traffic {
    /// Gives whether the response is to close an HTTP/1 connection.
    pub(super) fn note_call<B>(&self, request: &Request<B>) -> bool {
        self.new_calls.fetch_add(1, Relaxed);
        *self.client.get_or_init(|| Client::of(request)) == Client::Http1 && self.is_old.load(Relaxed)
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
        while matches!(self.client.get(), None | Some(Client::OtherHttp2))
            && last_crowd.elapsed() < age.max(SHORTEST_LULL)
        {
            let open = open_calls.len();
            sleep(CROWD_CHECK).await;
            if open + self.new_calls.swap(0, Relaxed) >= CROWD {
                last_crowd = Instant::now();
            }
        }
        sleep_until(start + age).await;
        self.is_old.store(true, Relaxed);
        // Closing between two calls would lose a request that is on its way.
        if self.client.get() == Some(&Client::Http1) {
            std::future::pending().await
        }
    }
}
