//! Work is counted in steps rather than time, so that answers repeat.

use std::cell::Cell;

use super::error::{Error, Result};
use super::limits::MAX_STEPS;

/// The steps that a request has left. Once overdrawn, it stays spent.
#[derive(Debug)]
pub(crate) struct Budget {
    granted: u64,
    used: Cell<u64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(MAX_STEPS)
    }
}

impl Budget {
    pub(crate) fn new(steps: u64) -> Self {
        Self { granted: steps, used: Cell::new(0) }
    }

    /// Whether there were steps left for this work.
    #[inline]
    pub(crate) fn spend(&self, steps: u64) -> bool {
        self.used.set(self.used.get().saturating_add(steps));
        !self.is_spent()
    }

    #[inline]
    pub(crate) fn charge(&self, steps: u64) -> Result<()> {
        if self.spend(steps) { Ok(()) } else { Err(self.refusal()) }
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.used.get() > self.granted
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.get()
    }

    pub(crate) fn left(&self) -> u64 {
        self.granted.saturating_sub(self.used.get())
    }

    #[cold]
    fn refusal(&self) -> Error {
        Error::limit("steps of work in one request", self.granted)
    }
}
