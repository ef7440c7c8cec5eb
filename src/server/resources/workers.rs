//! Threads for work that would hold up a connection's other calls, and which work goes where.
//!
//! A graph over 2 MiB is a bulk call. A smaller one starts as a question does, and becomes a bulk call once it has
//! taken 24 MiB or a second. It then pauses behind any other bulk call, and its memory counts as buffered bytes.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::Instrument;

use crate::server::error::internal_fault;
use crate::server::limits::{MAX_QUEUE_WAIT, MAX_QUEUED_CALLS, MAX_SOURCE_READS, MIB, MODEST_BYTES};
use crate::server::methods::Work;
use crate::server::telemetry::Metrics;
use crate::serving::Quota;
use crate::wire::Failure;

/// A larger message is not even measured on a connection's thread.
pub(crate) const QUICK_BYTES: usize = 128 * 1024;
/// A larger gzip message is not inflated on a connection's thread: some data is slow to read however little it yields.
pub(crate) const QUICK_GZIP_BYTES: usize = 4 * 1024;
/// Memory for all the heavy questions that run at once.
const QUESTION_POOL_BYTES: usize = 112 * MIB;
/// Memory that one heavy question needs besides its request.
const QUESTION_WORK_BYTES: usize = 32 * MIB;
/// A question that decodes to more than this is a bulk call. Memory allows only one bulk call at a time.
const BULK_BYTES: usize = 16 * MIB;
/// Calls to the store mostly wait, so many may run at once.
const CATALOG_THREADS: usize = 32;
/// A larger request to the store also computes, so it counts as one more call for each so many bytes.
const CATALOG_WEIGHT_BYTES: usize = 16 * 1024;

/// Work that waits for different things queues apart: a slow write holds up no question, and neither a large batch nor
/// a crowd of summaries holds up a small write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pool {
    /// What the metrics call the pool's queue.
    queue_name: &'static str,
    /// The sum of the weights of the jobs that run at once.
    capacity: usize,
}

const UNPACKING: Pool = Pool { queue_name: "queued_messages", capacity: 2 };
const QUESTIONS: Pool = Pool { queue_name: "queued_questions", capacity: QUESTION_POOL_BYTES };
const CHANGES: Pool = Pool { queue_name: "queued_catalog_calls", capacity: CATALOG_THREADS };
const LISTINGS: Pool = Pool { queue_name: "queued_listings", capacity: CATALOG_THREADS };
const SUMMARIES: Pool = Pool { queue_name: "queued_summaries", capacity: CATALOG_THREADS };
const READS: Pool = Pool { queue_name: "queued_model_reads", capacity: MAX_SOURCE_READS };
const LARGE_READS: Pool = Pool { queue_name: "queued_large_model_reads", capacity: 1 };
const BULK_CALLS: Pool = Pool { queue_name: "queued_bulk_calls", capacity: 1 };

/// A piece of work: its pool, and how much of the pool's capacity it needs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Job {
    pool: Pool,
    weight: usize,
}

impl Job {
    /// Inflating or measuring a message.
    pub(crate) const UNPACK: Self = Self { pool: UNPACKING, weight: 1 };
    /// Reading a model, which mostly waits for its host.
    pub(crate) const READ: Self = Self { pool: READS, weight: 1 };
    /// The same for a model whose headers take so much memory that it is read alone.
    pub(crate) const LARGE_READ: Self = Self { pool: LARGE_READS, weight: 1 };
    /// Work that takes so much memory that it runs alone.
    pub(crate) const BULK: Self = Self { pool: BULK_CALLS, weight: 1 };

    /// Work that computes, on an input that takes this much memory.
    pub(crate) fn computing(input_bytes: usize) -> Self {
        Self { pool: QUESTIONS, weight: QUESTION_WORK_BYTES.saturating_add(input_bytes) }
    }

    /// `None` if the message may start on its connection's thread.
    pub(crate) fn for_message(work: Work, bytes: usize, decoded_bytes: usize) -> Option<Self> {
        let is_modest = bytes <= QUICK_BYTES && decoded_bytes <= MODEST_BYTES;
        let catalog = |pool| Some(Self { pool, weight: 1 + bytes / CATALOG_WEIGHT_BYTES });
        match work {
            Work::Analysis if bytes.max(decoded_bytes) <= MODEST_BYTES => Some(Self::computing(decoded_bytes)),
            Work::Question if is_modest => None,
            Work::Question if decoded_bytes <= BULK_BYTES => Some(Self::computing(bytes + decoded_bytes)),
            Work::Change if is_modest => catalog(CHANGES),
            Work::Listing if is_modest => catalog(LISTINGS),
            Work::Summary if is_modest => catalog(SUMMARIES),
            _ => Some(Self::BULK),
        }
    }
}

/// Each pool runs its jobs in the order of their arrival, as many at once as fit in its capacity.
pub(crate) struct Workers {
    queues: HashMap<Pool, Queue>,
    runtime: Handle,
}

struct Queue {
    free_capacity: Semaphore,
    waiting_jobs: Quota,
}

impl Workers {
    /// The threads come from the blocking pool of the current runtime, and end when idle.
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let queues = [UNPACKING, QUESTIONS, CHANGES, LISTINGS, SUMMARIES, READS, LARGE_READS, BULK_CALLS].map(|pool| {
            let free_capacity = Semaphore::new(pool.capacity);
            let waiting_jobs = Quota::new(pool.queue_name, MAX_QUEUED_CALLS, metrics);
            (pool, Queue { free_capacity, waiting_jobs })
        });
        Self { queues: queues.into(), runtime: Handle::current() }
    }

    /// Waits for the job's turn. A job that is heavier than its whole pool runs alone.
    pub(crate) async fn claim(&'static self, job: Job) -> Result<Claim, Failure> {
        let queue = &self.queues[&job.pool];
        let _place_in_queue = queue.waiting_jobs.take(1)?;
        match tokio::time::timeout(MAX_QUEUE_WAIT, self.wait_for_turn(job)).await {
            Ok(claim) => claim,
            Err(_elapsed) => Err(queue.waiting_jobs.refuse(format_args!("this one waited {MAX_QUEUE_WAIT:?}"))),
        }
    }

    /// Waits however long the queue is, for work that must not be refused. The wait ends, since later jobs queue behind.
    pub(crate) async fn wait_for_turn(&'static self, job: Job) -> Result<Claim, Failure> {
        let weight = job.weight.min(job.pool.capacity) as u32;
        self.queues[&job.pool].free_capacity.acquire_many(weight).await.map_err(|_closed| internal_fault())
    }

    /// Runs `work` on a thread of its own, once it is the job's turn.
    pub(crate) async fn run<T: Send + 'static>(
        &'static self,
        job: Job,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.run_with(self.claim(job).await?, work).await
    }

    /// Runs `work` on a thread of its own, and gives the claim back when it ends.
    pub(crate) async fn run_with<T: Send + 'static>(
        &self,
        claim: Claim,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.on_thread(async move {
            let _claim = claim;
            work.await
        })
        .await
    }

    /// Runs `work`, which must hold a `Claim`. If the caller leaves, `work` is dropped at its next `await`.
    pub(crate) async fn on_thread<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (task, outcome) = work.in_current_span().remote_handle();
        self.runtime.spawn_blocking(move || Handle::current().block_on(task));
        AssertUnwindSafe(outcome).catch_unwind().await.map_err(|_panic| internal_fault())
    }
}

/// A job's part of its pool, which is given back on drop.
pub(crate) type Claim = SemaphorePermit<'static>;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_that_must_not_be_refused_waits_even_if_the_queue_is_full() {
        let workers: &Workers = Box::leak(Box::new(Workers::new(&Metrics::new(false))));
        let running = workers.claim(Job::BULK).await.ok().unwrap();
        let _queued = workers.queues[&BULK_CALLS].waiting_jobs.take(MAX_QUEUED_CALLS).ok().unwrap();
        assert!(workers.claim(Job::BULK).await.is_err());

        let mut turn = Box::pin(workers.wait_for_turn(Job::BULK));
        assert!(turn.as_mut().now_or_never().is_none());
        drop(running);
        assert!(turn.await.is_ok());
    }
}
