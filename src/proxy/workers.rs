//! Threads for checks that would hold up a connection's other requests.

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::intake::MODEST_BYTES;
use super::refusal::internal_fault;
use crate::wire::Failure;

/// Large bodies queue apart, so that they cannot hold up modest ones. The limits on bodies and calls bound the queues.
pub(super) struct Workers {
    for_modest_bodies: Semaphore,
    for_large_bodies: Semaphore,
    runtime: Handle,
}

impl Workers {
    /// The threads come from the blocking pool of `runtime`, and end when idle.
    pub(super) fn new(runtime: Handle) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { for_modest_bodies: Semaphore::new(cores.max(2)), for_large_bodies: Semaphore::new(cores), runtime }
    }

    pub(super) async fn run<T: Send + 'static>(
        &'static self,
        body_bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let threads = if body_bytes <= MODEST_BYTES { &self.for_modest_bodies } else { &self.for_large_bodies };
        let turn = threads.acquire().await.map_err(|_closed| internal_fault())?;
        let running = self.runtime.spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        running.await.map_err(|_panic| internal_fault())
    }
}
