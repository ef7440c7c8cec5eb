//! A queue for blocking calls to a store.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tokio::sync::Semaphore;

use super::error::{Result, StoreError};

/// Runs a fixed number of calls at once, each on a blocking thread. The rest wait without a thread.
pub(super) struct Lane {
    turns: Arc<Semaphore>,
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
        // Those who queued behind a timeout share its failure. Otherwise each would wait out one of its own.
        if let Some((at, error)) = &*self.last_outage.lock().unwrap_or_else(PoisonError::into_inner)
            && *at > arrived
        {
            return Err(error.clone());
        }
        let last_outage = Arc::clone(&self.last_outage);
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            call().inspect_err(|error| match error {
                StoreError::Unavailable(_) => {
                    tracing::warn!(%error);
                    *last_outage.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), error.clone()));
                }
                StoreError::Full(_) | StoreError::Internal(_) => tracing::error!(%error),
                _ => {}
            })
        });
        task.await.map_err(|error| {
            error.try_into_panic().map_or_else(|_| stopping(), |panic| std::panic::resume_unwind(panic))
        })?
    }
}

fn stopping() -> StoreError {
    StoreError::Unavailable("the server is stopping".into())
}
