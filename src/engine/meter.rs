//! The memory that long work on a server holds, and whether anyone still waits for it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::error::{Error, Result};

/// One thread uses it. It is `Sync` only so that a `Budget` can move between threads.
pub(super) struct Meter {
    limit: usize,
    /// An estimate, which never falls.
    held: AtomicUsize,
    is_unwanted: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Meter {
    pub fn new(limit: usize, is_unwanted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { limit, held: AtomicUsize::new(0), is_unwanted: Box::new(is_unwanted) }
    }

    /// Pays for memory that is kept until the work ends. After one failure, every later call fails too.
    pub fn hold(&self, bytes: usize) -> Result<()> {
        self.held.store(self.held.load(Relaxed).saturating_add(bytes), Relaxed);
        if self.is_full() {
            let mut error = Error::limit("bytes of memory for a graph on a server", self.limit);
            error.0.message += "; `tensormeta analyze FILE` has no such limit";
            return Err(error);
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.held.load(Relaxed) > self.limit
    }

    pub fn is_unwanted(&self) -> bool {
        (self.is_unwanted)()
    }
}
