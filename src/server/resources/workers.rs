//! Threads for work that would hold up a connection's other calls, and which work goes where.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::Instrument;

use super::quota::Quota;
use crate::server::error::internal_fault;
use crate::server::limits::{MAX_QUEUE_WAIT, MAX_QUEUED_CALLS, MIB, MODEST_BYTES};
use crate::server::methods::Work;
use crate::server::telemetry::Metrics;
use crate::wire::Failure;

/// A larger message is not even looked at on a connection's thread.
pub(crate) const QUICK_BYTES: usize = 128 * 1024;
/// Nor is a larger one inflated there: some gzip data is slow to read however little it yields.
pub(crate) const QUICK_GZIP_BYTES: usize = 4 * 1024;
/// Memory for the heavy questions that run at once, and what one needs besides its request.
const QUESTION_POOL_BYTES: usize = 112 * MIB;
const QUESTION_WORK_BYTES: usize = 32 * MIB;
/// A question that decodes to more takes its turn with the batches: memory allows one of those at a time.
const BULK_BYTES: usize = 16 * MIB;
/// Catalog calls mostly wait for the store. One counts once more for each so many bytes, since those mean work.
const CATALOG_THREADS: usize = 32;
const CATALOG_WEIGHT_BYTES: usize = 16 * 1024;

/// A pool's name in metrics, and its capacity. Work that waits for different things queues apart: a slow write holds
/// up no question, and neither a large batch nor a crowd of summaries holds up a small write.
type Pool = (&'static str, usize);
const UNPACKING: Pool = ("queued_messages", 2);
const QUESTIONS: Pool = ("queued_questions", QUESTION_POOL_BYTES);
const CHANGES: Pool = ("queued_catalog_calls", CATALOG_THREADS);
const LISTINGS: Pool = ("queued_listings", CATALOG_THREADS);
const SUMMARIES: Pool = ("queued_summaries", CATALOG_THREADS);
const BULK_CALLS: Pool = ("queued_bulk_calls", 1);

/// A claim on part of a pool's capacity.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Job {
    pool: Pool,
    weight: usize,
}

impl Job {
    /// Inflating or measuring a message.
    pub(crate) const UNPACK: Self = Self { pool: UNPACKING, weight: 1 };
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
    /// The capacity that is free, and the places in the queue.
    pools: HashMap<Pool, (Semaphore, Quota)>,
    runtime: Handle,
}

impl Workers {
    /// The threads come from the blocking pool of the current runtime, and end when idle.
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let pools = [UNPACKING, QUESTIONS, CHANGES, LISTINGS, SUMMARIES, BULK_CALLS]
            .map(|pool| (pool, (Semaphore::new(pool.1), Quota::new(pool.0, MAX_QUEUED_CALLS, metrics))));
        Self { pools: pools.into(), runtime: Handle::current() }
    }

    /// Waits for the job's turn. A job that is heavier than its whole pool runs alone.
    pub(crate) async fn claim(&'static self, job: Job) -> Result<Claim, Failure> {
        let (_, capacity) = job.pool;
        let (free, waiting) = &self.pools[&job.pool];
        let _place_in_queue = waiting.take(1)?;
        let turn = free.acquire_many(job.weight.min(capacity) as u32);
        match tokio::time::timeout(MAX_QUEUE_WAIT, turn).await {
            Ok(Ok(claim)) => Ok(claim),
            _ => Err(waiting.refuse(format_args!("this one waited {MAX_QUEUE_WAIT:?}"))),
        }
    }

    /// Runs `work` on a thread of its own, once it is the job's turn.
    pub(crate) async fn run<T: Send + 'static>(
        &'static self,
        job: Job,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Failure> {
        let claim = self.claim(job).await?;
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
