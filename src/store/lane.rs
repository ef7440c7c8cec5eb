//! A queue for blocking calls to a store.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::error::{Result, StoreError};

/// Runs a fixed number of calls at once, each on a blocking thread. The rest wait without a thread.
pub(super) struct Lane {
    turns: Arc<Semaphore>,
    /// When a call last found the store unavailable, and its error.
    last_outage: Arc<Mutex<Option<(Instant, StoreError)>>>,
}

impl Lane {
    pub(super) fn new(width: usize) -> Self {
        Self { turns: Arc::new(Semaphore::new(width)), last_outage: Arc::default() }
    }

    /// A call that has started runs to its end even if this future is dropped.
    pub(super) async fn run<T: Send + 'static>(&self, call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let arrived = Instant::now();
        let turn = Arc::clone(&self.turns).acquire_owned().await.map_err(|_| stopping())?;
        // A call that was waiting during an outage fails with the same error. Otherwise each call in the queue would
        // wait for a timeout of its own.
        if let Some((failed_at, error)) = &*self.last_outage.lock()
            && *failed_at > arrived
        {
            return Err(error.clone());
        }
        let last_outage = Arc::clone(&self.last_outage);
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            call().inspect_err(|error| match error {
                StoreError::Unavailable(_) => {
                    tracing::warn!(%error);
                    *last_outage.lock() = Some((Instant::now(), error.clone()));
                }
                StoreError::Full(_) | StoreError::Internal(_) => tracing::error!(%error),
                _ => {}
            })
        });
        match task.await {
            Ok(outcome) => outcome,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_cancelled) => Err(stopping()),
        }
    }
}

fn stopping() -> StoreError {
    StoreError::Unavailable("the server is stopping".into())
}
