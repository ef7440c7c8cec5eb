//! Work is counted in steps rather than time, so that answers repeat.

use std::cell::Cell;
use std::sync::Arc;

use super::error::{Error, Reason, Result};
use super::limits::MAX_QUESTION_STEPS;
use super::meter::Meter;

/// The steps that a request, a question or a proof has left.
pub(crate) struct Budget {
    granted: u64,
    /// How far the question at hand may take `used`.
    ceiling: Cell<u64>,
    share: Cell<u64>,
    used: Cell<u64>,
    meter: Option<Arc<Meter>>,
}

impl Default for Budget {
    /// For one question on its own.
    fn default() -> Self {
        Self::new(MAX_QUESTION_STEPS)
    }
}

impl Budget {
    pub(crate) fn new(steps: u64) -> Self {
        Self { granted: steps, ceiling: Cell::new(steps), share: Cell::new(steps), used: Cell::new(0), meter: None }
    }

    /// For long work. All the steps are gone once the meter is full, or nobody waits.
    pub(super) fn metered(self, meter: Arc<Meter>) -> Self {
        Self { meter: Some(meter), ..self }
    }

    /// Pays for memory that is kept until the work ends. Without a meter, steps are what bounds that.
    pub(crate) fn hold(&self, bytes: usize) -> Result<()> {
        self.meter.as_ref().map_or(Ok(()), |meter| meter.hold(bytes).inspect_err(|_| self.spend_all()))
    }

    fn spend_all(&self) {
        self.ceiling.set(self.granted);
        self.used.set(self.granted + 1);
    }

    /// Limits what is spent from here to the next call to one question's share.
    #[inline]
    pub(crate) fn start_question(&self) {
        self.start_share(MAX_QUESTION_STEPS);
    }

    /// Likewise, for a share of another size.
    #[inline]
    pub(crate) fn start_share(&self, steps: u64) {
        if self.meter.as_ref().is_some_and(|meter| meter.is_full() || meter.is_unwanted()) {
            self.spend_all();
        }
        self.share.set(steps);
        self.ceiling.set(self.granted.min(self.used() + steps));
    }

    /// Whether there were steps left for this work. If not, there are none left for any other.
    #[inline]
    pub(crate) fn spend(&self, steps: u64) -> bool {
        self.used.set(self.used().saturating_add(steps).min(self.ceiling.get() + 1));
        !self.is_spent()
    }

    #[inline]
    pub(crate) fn charge(&self, steps: u64) -> Result<()> {
        if self.spend(steps) { Ok(()) } else { Err(self.refusal()) }
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.used() > self.ceiling.get()
    }

    /// Whether later questions get no steps either.
    pub(crate) fn is_spent_for_good(&self) -> bool {
        self.used() > self.granted
    }

    #[inline]
    pub(crate) fn used(&self) -> u64 {
        self.used.get()
    }

    pub(crate) fn left(&self) -> u64 {
        self.ceiling.get().saturating_sub(self.used())
    }

    /// `None` if an expression grew too long on the way, for work that the answer can do without.
    pub(crate) fn unless_too_long<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.reason() == Reason::LimitExceeded && !self.is_spent() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// `None` if the work ran out of its share, or grew too long, and later work can still have steps of its own.
    pub(crate) fn unless_too_hard<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.reason() == Reason::LimitExceeded && !self.is_spent_for_good() => {
                self.start_question();
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    #[cold]
    fn refusal(&self) -> Error {
        if self.is_spent_for_good() {
            Error::limit("steps of work in one request", self.granted)
        } else {
            Error::limit("steps of work in one question", self.share.get())
        }
    }
}
