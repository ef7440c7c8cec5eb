//! Code that runs for some values only: a branch, or the right side of `and` and `or`.

use std::mem::{replace, take};

use super::history::{Event, Finding};
use super::state::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};

impl Context<'_> {
    /// The condition under which the running code is reached, which joins the conditions of all enclosing branches.
    pub(crate) fn reached(&self) -> Condition {
        let branches = self.history().into_iter().flat_map(|history| &history.branches);
        Condition::all(branches.cloned())
    }

    /// Runs code as a branch, with the condition as a fact. What the branch learns is forgotten afterwards, and its
    /// requirements apply only where the condition holds.
    ///
    /// Returns `None` if the branch is never reached. It also returns `None` if the branch always fails, and then
    /// requires the condition to be false.
    pub(crate) fn under<T>(
        &mut self,
        condition: Condition,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if condition == true.into() {
            return run(self).map(Some);
        }
        let Some(entered) = self.enter(condition)? else { return Ok(None) };
        let outcome = run(self);
        self.leave(entered, outcome)
    }

    /// Runs code that may never be reached, for a reason that no condition can state. Its requirements are returned
    /// instead of becoming findings, and what it learns is forgotten. Its assumptions do become findings, because its
    /// result depends on them.
    pub(crate) fn without_requiring<T>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> (Result<T>, Vec<Finding>) {
        let entered = match self.enter(true.into()) {
            Ok(Some(entered)) => entered,
            Ok(None) => return (run(self), Vec::new()),
            Err(error) => return (Err(error), Vec::new()),
        };
        let outcome = run(self);
        let is_kept = |event: &Event| outcome.is_ok() && matches!(event, Event::Found(found) if !found.is_required);
        let dropped = self.history_mut().events.extract_if(entered.events.., |event| !is_kept(event));
        let required = dropped.filter_map(|event| if let Event::Found(found) = event { Some(found) } else { None });
        let required = required.filter(|finding| finding.is_required).collect();
        let left = self.leave(entered, Ok(()));
        (outcome.and_then(|value| left.map(|_| value)), required)
    }

    /// The first half of `under`, for a caller that owns the context and so cannot pass a closure. If this returns
    /// `Some`, the caller must call `leave`.
    pub(crate) fn enter(&mut self, condition: Condition) -> Result<Option<Entered>> {
        if self.prover().refutes(&condition)? {
            return Ok(None);
        }
        self.facts.begin_branch();
        let is_possible = self.try_learn(&condition);
        if !matches!(is_possible, Ok(true)) {
            self.facts.roll_back(&mut self.scope);
            return is_possible.map(|_| None);
        }
        let history = self.history_mut();
        history.branches.push(condition);
        let required = take(&mut history.required);
        let assumed = take(&mut history.assumed);
        Ok(Some(Entered { required, assumed, events: history.events.len(), names: take(&mut history.names) }))
    }

    pub(crate) fn leave<T>(&mut self, entered: Entered, outcome: Result<T>) -> Result<Option<T>> {
        let history = self.history_mut();
        let Some(condition) = history.branches.pop() else { return outcome.map(Some) };
        let unless_skipped = |needed: Condition| (!condition.clone()).or(needed);
        let required = replace(&mut history.required, entered.required);
        let assumed = replace(&mut history.assumed, entered.assumed);
        if outcome.is_ok() {
            history.required.extend(required.into_iter().map(|(needed, error)| (unless_skipped(needed), error)));
            history.assumed.extend(assumed.into_iter().map(unless_skipped));
        }
        let events = history.events.split_off(entered.events);
        (history.names, history.version) = (entered.names, history.version + 1);
        self.facts.roll_back(&mut self.scope);

        let outcome = match outcome {
            Err(error) if !error.is_failure_of_the_program() => return Err(error),
            outcome => outcome,
        };
        for event in events {
            match event {
                Event::Related(relation) => self.relate(unless_skipped(relation))?,
                Event::Found(finding) => self.find_again(unless_skipped(finding.condition.clone()), finding)?,
            }
        }
        outcome.map(Some).or_else(|error| self.require(!condition, || error).map(|()| None))
    }
}

/// The state of the enclosing code, which `enter` saves and `leave` restores.
pub(crate) struct Entered {
    required: Vec<(Condition, Error)>,
    assumed: Vec<Condition>,
    events: usize,
    names: foldhash::HashMap<Size, Size>,
}
