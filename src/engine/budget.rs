//! Limits on work. Work is counted in steps rather than time, so that a request always gets the same answer.

use std::cell::Cell;
use std::sync::Arc;

use super::error::{Error, Reason, Result};
use super::limits::MAX_QUESTION_STEPS;
use super::meter::Meter;

/// The steps that a request, a question or a proof has left.
pub(crate) struct Budget {
    granted: u64,
    /// The most that `used` may reach during the current question.
    ceiling: Cell<u64>,
    share: Cell<u64>,
    used: Cell<u64>,
    meter: Option<Arc<Meter>>,
}

impl Default for Budget {
    /// A budget for a single question.
    fn default() -> Self {
        Self::new(MAX_QUESTION_STEPS)
    }
}

impl Budget {
    pub(crate) fn new(steps: u64) -> Self {
        Self { granted: steps, ceiling: Cell::new(steps), share: Cell::new(steps), used: Cell::new(0), meter: None }
    }

    /// Attaches a meter, for long work. The whole budget is spent once the meter is full or its supervisor stops the
    /// work.
    pub(super) fn metered(self, meter: Arc<Meter>) -> Self {
        Self { meter: Some(meter), ..self }
    }

    /// Accounts for memory that is kept until the work ends. Without a meter, only the limit on steps bounds memory.
    pub(crate) fn hold(&self, bytes: usize) -> Result<()> {
        self.meter.as_ref().map_or(Ok(()), |meter| meter.hold(bytes).inspect_err(|_| self.spend_all()))
    }

    fn spend_all(&self) {
        self.ceiling.set(self.granted);
        self.used.set(self.granted + 1);
    }

    /// Starts a question, which may spend up to `MAX_QUESTION_STEPS` of the steps that are left.
    #[inline]
    pub(crate) fn start_question(&self) {
        self.start_share(MAX_QUESTION_STEPS);
    }

    /// Like `start_question`, with a limit of `steps`.
    #[inline]
    pub(crate) fn start_share(&self, steps: u64) {
        if self.meter.as_ref().is_some_and(|meter| meter.is_full() || meter.is_unwanted()) {
            self.spend_all();
        }
        self.share.set(steps);
        self.ceiling.set(self.granted.min(self.used() + steps));
    }

    /// Spends steps, and returns whether there were enough. After a false, every call fails until the next share
    /// starts.
    #[inline]
    pub(crate) fn spend(&self, steps: u64) -> bool {
        self.used.set(self.used().saturating_add(steps).min(self.ceiling.get().saturating_add(1)));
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

    /// Whether the whole budget is spent, and not only the current question's share.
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

    /// Turns the error for an expression that grew too long into `None`, for optional work. Running out of steps is
    /// still an error.
    pub(crate) fn unless_too_long<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.reason() == Reason::LimitExceeded && !self.is_spent() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Like `unless_too_long`, but running out of the current share gives `None` too, and a new share starts. Running
    /// out of the whole budget is still an error.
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
