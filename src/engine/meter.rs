//! The memory that long work on a server holds, and whether the server lets the work go on.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::error::{Error, Reason, Result};

/// The supervisor is asked again each time that the work has taken this much more memory.
const CHECK_EVERY_BYTES: usize = 1 << 20;

/// Counts the memory of one piece of work. Only one thread uses it: it is `Sync` so that a `Budget` can move between
/// threads.
pub(super) struct Meter {
    limit: usize,
    /// An estimate of the bytes held. It never falls.
    held: AtomicUsize,
    /// The supervisor, which `Allowance::new` describes.
    may_go_on: Box<dyn Fn(usize) -> bool + Send + Sync>,
}

impl Meter {
    pub fn new(limit: usize, may_go_on: impl Fn(usize) -> bool + Send + Sync + 'static) -> Self {
        Self { limit, held: AtomicUsize::new(0), may_go_on: Box::new(may_go_on) }
    }

    /// Accounts for memory that is kept until the work ends. Once the limit is passed, every later call fails too.
    pub fn hold(&self, bytes: usize) -> Result<()> {
        let before = self.held.load(Relaxed);
        let after = before.saturating_add(bytes);
        self.held.store(after, Relaxed);
        if self.is_full() {
            let mut error = Error::limit("bytes of memory for a graph on a server", self.limit);
            error.0.message += "; `tensormeta analyze FILE` has no such limit";
            return Err(error);
        }
        if after / CHECK_EVERY_BYTES > before / CHECK_EVERY_BYTES {
            self.check_wanted()?;
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.held.load(Relaxed) > self.limit
    }

    pub fn is_unwanted(&self) -> bool {
        !(self.may_go_on)(self.held.load(Relaxed))
    }

    pub fn check_wanted(&self) -> Result<()> {
        if self.is_unwanted() { Err(Error::new(Reason::LimitExceeded, "the deadline has passed")) } else { Ok(()) }
    }
}
