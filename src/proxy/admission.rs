//! Lets requests through to the server, in order, while their memory fits.

use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::config::Limits;
use super::intake::UNCOUNTED_BYTES;
use super::refusal::overloaded;
use crate::serving::telemetry::Registry;
use crate::serving::{Permit, Quota};
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// What a request is charged beyond its working memory, for the gaps that requests of other sizes leave in an arena
/// that they share. The gaps build up over minutes, and an allowance of 50% was not enough for them.
/// `conformance/proxy/arena.py` measures them.
const ARENA_ALLOWANCE_PERCENT: u64 = 100;
/// The least time for which a model is taken to run on after the server has given up on its answer.
const SHORTEST_RUN: Duration = Duration::from_secs(2);
/// How long a slow answer is remembered.
const RECENT: Duration = Duration::from_mins(5);

pub(super) struct Admission {
    pub(super) memory: usize,
    in_flight: Quota,
    /// The bodies of the requests that wait.
    queued: Quota,
    queue_time: Duration,
    /// Held by the request whose turn it is. tokio's mutex is fair, so this is the queue.
    turn: Mutex<()>,
    freed: Notify,
    /// Cancelled when the time to drain is up.
    closing: CancellationToken,
    /// How long the slowest recent answer took, and when it came.
    slowest: parking_lot::Mutex<(Duration, Instant)>,
}

/// A request's part of the server's memory, which is given back on drop.
pub(super) struct Lease {
    permit: Option<Permit>,
    admission: &'static Admission,
    start: Instant,
}

impl Admission {
    pub(super) fn new(
        memory: usize,
        limits: Limits,
        registry: &impl AsRef<Registry>,
        closing: CancellationToken,
    ) -> Self {
        Self {
            memory,
            in_flight: Quota::new("working_bytes", memory, registry),
            queued: Quota::new("queued_bytes", limits.queue_bytes, registry),
            queue_time: limits.queue_time,
            turn: Mutex::default(),
            freed: Notify::new(),
            closing,
            slowest: parking_lot::Mutex::new((Duration::ZERO, Instant::now())),
        }
    }

    /// What a request counts as while it runs. All of the memory means that it runs alone, as one with no bound does.
    pub(super) fn charge_for(&self, nbytes: Option<u64>) -> usize {
        let with_gaps = |nbytes: u64| u128::from(nbytes) * u128::from(100 + ARENA_ALLOWANCE_PERCENT) / 100;
        let charge = nbytes.and_then(|nbytes| usize::try_from(with_gaps(nbytes)).ok());
        charge.unwrap_or(self.memory).clamp(1, self.memory)
    }

    /// Waits until all earlier requests have gone and this one fits. Dropping the future leaves the queue.
    pub(super) async fn wait(
        &'static self,
        charge: usize,
        body_bytes: usize,
        deadline: Option<Instant>,
    ) -> Result<Lease, Failure> {
        if self.queued.is_unused()
            && let Some(permit) = self.in_flight.try_take(charge, 0)
        {
            return Ok(self.lease(permit));
        }
        let Some(_place) = self.queued.try_take(body_bytes.max(UNCOUNTED_BYTES), 0) else {
            self.queued.count_refusal();
            return Err(overloaded("the server's memory is in use, and the queue for it is full"));
        };
        let in_turn = async {
            let _turn = self.turn.lock().await;
            loop {
                match self.in_flight.try_take(charge, 0) {
                    Some(permit) => return self.lease(permit),
                    None => self.freed.notified().await,
                }
            }
        };
        let time_left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        match timeout(self.queue_time.min(time_left), self.closing.run_until_cancelled(in_turn)).await {
            Ok(Some(lease)) => Ok(lease),
            Ok(None) => Err(overloaded("the proxy is shutting down, and has not sent the request")),
            Err(_) if time_left < self.queue_time => {
                Err(Failure::new(Reason::DeadlineExceeded, "the deadline passed while the request waited for memory"))
            }
            Err(_) => {
                self.in_flight.count_refusal();
                Err(overloaded(format_args!("the request waited {:?} for the server's memory", self.queue_time)))
            }
        }
    }

    /// Counts a request that must not wait, even past the limit. Others then wait until there is room again.
    pub(super) fn overdraw(&'static self, charge: usize) -> Lease {
        self.lease(self.in_flight.overdraw(charge))
    }

    /// Whether a model might run for so long, to judge by the recent answers.
    pub(super) fn may_run_for(&self, time: Duration) -> bool {
        time <= SHORTEST_RUN.max(2 * self.slowest.lock().0)
    }

    /// Notes how long a call took, and returns the longest of the recent ones.
    fn time_call(&self, start: Instant) -> Duration {
        let now = Instant::now();
        let mut slowest = self.slowest.lock();
        if now - start > slowest.0 || now - slowest.1 > RECENT {
            *slowest = (now - start, now);
        }
        slowest.0
    }

    fn lease(&'static self, permit: Permit) -> Lease {
        Lease { permit: Some(permit), admission: self, start: Instant::now() }
    }
}

impl Lease {
    /// The server has answered.
    pub(super) fn release(self) {
        self.admission.time_call(self.start);
    }

    /// The server has ended the call with no answer, as it does at a deadline. It cannot stop a model that is running,
    /// and will not say when that ends. So the memory is held for as long as the slowest recent answer took. This call
    /// counts as one, so that the server is not told the deadline of its retry.
    pub(super) fn release_later(self) {
        let run = self.admission.time_call(self.start).max(SHORTEST_RUN);
        tokio::spawn(async move {
            sleep(run).await;
            drop(self);
        });
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.permit = None;
        // If the first in the queue is not waiting yet, this is kept for it.
        self.admission.freed.notify_one();
    }
}
