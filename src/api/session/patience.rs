//! Whether anyone still waits for an answer.

use std::sync::Arc;
use std::time::Instant;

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
    pub(super) fn has_run_out(&self) -> bool {
        self.caller.has_left() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
