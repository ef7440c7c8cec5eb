//! Whether anyone still waits for an answer.

use std::sync::Arc;
use std::time::Instant;

use crate::api::error::{Error, FaultKind};

pub(crate) trait Caller: Send + Sync {
    /// Whether it has cancelled its call, or closed its connection.
    fn has_left(&self) -> bool;
}

#[derive(Clone)]
pub(crate) struct Patience {
    pub(crate) deadline: Option<Instant>,
    pub(crate) caller: Arc<dyn Caller>,
}

impl Patience {
    #[inline]
    pub(crate) fn has_run_out(&self) -> bool {
        self.caller.has_left() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.has_run_out() {
            // A caller that has cancelled reads no answer, so the message need only fit a passed deadline.
            return Err(Error::failed(FaultKind::DeadlineExceeded, "the deadline passed before the work was done"));
        }
        Ok(())
    }
}
