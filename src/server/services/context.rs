//! The one place where the server opens a session, so that deadlines and the profiler cover every op.

use std::sync::Arc;
use std::time::Instant;

use super::{Effort, Recordings, Refusal};
use crate::engine::limits::MAX_STEPS;
use crate::server::questions::{QUICK_STEPS, Session};
use crate::store::{Snapshot, Store};
use crate::wire::Failure;

/// What a call of the catalog works with.
pub(crate) struct Context {
    pub(crate) store: Store,
    pub(crate) deadline: Option<Instant>,
    pub(super) recordings: Arc<Recordings>,
}

impl Context {
    pub(crate) fn answer<T>(
        &self,
        stored: Result<&Snapshot, &Failure>,
        work: impl FnOnce(&mut Session) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        Ok(run(&self.recordings, Effort { is_full: true, deadline: self.deadline }, stored, work)?)
    }
}

pub(super) fn run<T>(
    recordings: &Recordings,
    effort: Effort,
    stored: Result<&Snapshot, &Failure>,
    work: impl FnOnce(&mut Session) -> Result<T, Failure>,
) -> Result<T, Refusal> {
    let is_recording = recordings.is_on();
    let steps = if effort.is_full { MAX_STEPS } else { QUICK_STEPS };
    let mut session = Session::new(stored, steps).with_deadline(effort.deadline).recording(is_recording);
    let outcome = work(&mut session);
    // The outcome and the events are dropped: a worker starts again, so the answer is the same on either thread.
    if session.is_spent() && !effort.is_full {
        return Err(Refusal::TooHeavy);
    }
    if is_recording {
        recordings.publish(session.take_events(), session.dropped_events());
    }
    Ok(outcome?)
}
