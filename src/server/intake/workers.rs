//! Threads for work that would hold up a connection's other calls.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tracing::{Instrument, Span};

use crate::server::limits::{MAX_QUEUE_WAIT, MAX_QUEUED_CALLS};
use crate::server::quota::Quota;
use crate::server::stack::internal_fault;
use crate::server::telemetry::Metrics;
use crate::wire::Failure;

/// Runs jobs in the order of their arrival, as many at once as fit in its capacity.
pub(super) struct Workers {
    capacity: usize,
    free: Arc<Semaphore>,
    queue: Quota,
    runtime: Handle,
}

impl Workers {
    /// The threads come from the blocking pool of the current runtime, and end when idle.
    pub(super) fn new(queue: &'static str, capacity: usize, metrics: &Metrics) -> Self {
        let queue = Quota::new(queue, MAX_QUEUED_CALLS, metrics);
        Self { capacity, free: Arc::new(Semaphore::new(capacity)), queue, runtime: Handle::current() }
    }

    /// If the caller leaves, the job is dropped at its next `await`. A job heavier than the capacity runs alone.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        weight: usize,
        job: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let place = self.queue.take(1)?;
        let turn = self.free.clone().acquire_many_owned(weight.min(self.capacity) as u32);
        let Ok(Ok(permit)) = tokio::time::timeout(MAX_QUEUE_WAIT, turn).await else {
            return Err(self.queue.overload.refuse(format_args!("this one waited {MAX_QUEUE_WAIT:?}")));
        };
        drop(place);
        let (mut sender, outcome) = oneshot::channel();
        let work = async move {
            let _permit = permit;
            tokio::select! {
                biased;
                () = sender.closed() => {}
                result = job => drop(sender.send(result)),
            }
        };
        let work = work.instrument(Span::current());
        self.runtime.spawn_blocking(move || Handle::current().block_on(work));
        outcome.await.unwrap_or_else(|_| Err(internal_fault()))
    }
}
