//! Opens the sessions of a served call, so that its deadline and the profiler cover every op.

use std::sync::Arc;

use super::limits::MAX_GRAPH_BYTES;
use super::patience::Patience;
use super::recorder::{OpEvent, Recorder};
use super::state::Session;
use crate::api::error::Error;
use crate::engine::limits::MAX_STEPS;
use crate::engine::onnx::Allowance;
use crate::store::Snapshot;

/// Steps that a connection's own thread can afford: a few milliseconds, and room for one whole proof.
const QUICK_STEPS: u64 = 80_000;

/// Where the profiler's events go.
pub(crate) trait EventSink: Send + Sync {
    fn is_on(&self) -> bool;

    /// `dropped` counts the later events that the request itself had no room for.
    fn publish(&self, events: Vec<OpEvent>, dropped: u64);
}

pub(crate) struct Runner {
    pub(crate) patience: Patience,
    pub(crate) events: Arc<dyn EventSink>,
}

impl Runner {
    /// Runs `work` with all the steps that a request may take.
    pub(crate) fn run<T>(&self, stored: Result<&Snapshot, &Error>, work: impl FnOnce(&Session) -> T) -> T {
        self.run_within(MAX_STEPS, stored, work)
    }

    pub(crate) fn run_within<T>(
        &self,
        steps: u64,
        stored: Result<&Snapshot, &Error>,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let session = self.session(stored, steps);
        let outcome = work(&session);
        self.publish(&session);
        outcome
    }

    /// Like `run`, or `None` if `work` needs more than a few milliseconds. It then leaves no trace, so it can be
    /// run again elsewhere.
    pub(crate) fn try_quickly<T>(
        &self,
        stored: Result<&Snapshot, &Error>,
        work: impl FnOnce(&Session) -> T,
    ) -> Option<T> {
        let session = self.session(stored, QUICK_STEPS);
        let outcome = work(&session);
        if session.is_spent() {
            return None;
        }
        self.publish(&session);
        Some(outcome)
    }

    /// What one graph's analysis may take. `has_room` is given the bytes that the analysis holds as it grows. It may
    /// block, or stop the analysis.
    pub(crate) fn graph_allowance(&self, has_room: impl Fn(usize) -> bool + Send + Sync + 'static) -> Allowance {
        let patience = self.patience.clone();
        Allowance::new(MAX_GRAPH_BYTES, move |held_bytes| !patience.has_run_out() && has_room(held_bytes))
    }

    fn session<'a>(&'a self, stored: Result<&'a Snapshot, &'a Error>, steps: u64) -> Session<'a> {
        let mut session = Session::new(stored, steps);
        session.patience = Some(&self.patience);
        if self.events.is_on() {
            session.recorder = Some(Recorder::new());
        }
        session
    }

    fn publish(&self, session: &Session) {
        if let Some(recorder) = &session.recorder {
            self.events.publish(recorder.take(), recorder.dropped());
        }
    }
}
