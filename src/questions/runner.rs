//! Opens the sessions of a served call, so that its deadline and the profiler cover every op.

use std::sync::Arc;

use super::patience::Patience;
use super::question::Question;
use super::session::Session;
use crate::engine::limits::MAX_STEPS;
use crate::store::Snapshot;
use crate::wire::{Failure, pb};

/// Steps that a connection's own thread can afford: a few milliseconds, and room for one whole proof.
const QUICK_STEPS: u64 = 80_000;

/// Where the profiler's events go.
pub(crate) trait EventSink: Send + Sync {
    fn is_on(&self) -> bool;

    /// `dropped` counts the events after these that the request itself had no room for.
    fn publish(&self, events: Vec<pb::OpEvent>, dropped: u64);
}

pub(crate) struct Runner {
    pub(crate) patience: Patience,
    pub(crate) events: Arc<dyn EventSink>,
}

impl Runner {
    /// Runs `work` with all the steps that a request may take.
    pub(crate) fn run<T>(&self, stored: Result<&Snapshot, &Failure>, work: impl FnOnce(&mut Session) -> T) -> T {
        self.run_within(MAX_STEPS, stored, work)
    }

    /// Answers with all the steps that the question may take.
    pub(crate) fn answer<Q: Question>(
        &self,
        stored: Result<&Snapshot, &Failure>,
        question: &Q,
    ) -> Result<Q::Answer, Failure> {
        self.run_within(question.max_steps(), stored, |session| question.answer(session))
    }

    fn run_within<T>(
        &self,
        steps: u64,
        stored: Result<&Snapshot, &Failure>,
        work: impl FnOnce(&mut Session) -> T,
    ) -> T {
        let mut session = self.session(stored, steps);
        let outcome = work(&mut session);
        self.publish(&mut session);
        outcome
    }

    /// Like `run`, or `None` if `work` needs more than a few milliseconds. It then leaves no trace, so it can be
    /// run again elsewhere.
    pub(crate) fn try_quickly<T>(
        &self,
        stored: Result<&Snapshot, &Failure>,
        work: impl FnOnce(&mut Session) -> T,
    ) -> Option<T> {
        let mut session = self.session(stored, QUICK_STEPS);
        let outcome = work(&mut session);
        if session.is_spent() {
            return None;
        }
        self.publish(&mut session);
        Some(outcome)
    }

    fn session<'a>(&'a self, stored: Result<&'a Snapshot, &'a Failure>, steps: u64) -> Session<'a> {
        Session::new(stored, steps).within(&self.patience).recording(self.events.is_on())
    }

    fn publish(&self, session: &mut Session) {
        if session.observer().is_some() {
            self.events.publish(session.take_events(), session.dropped_events());
        }
    }
}
