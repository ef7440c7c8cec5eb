//! How an op handles a condition that is open, which means neither proved nor refuted. An op first checks its arguments
//! with `require`, and only then chooses its result's form with `assume`.

use super::state::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Point, Prover, Truth};
use crate::engine::wording::joined;

const FORM_VARIES: &str = "the result's rank, number of pieces or layout varies; it has one form if";

impl Context<'_> {
    /// States that the op is valid only where the condition holds. If the condition is open, the op goes on as though
    /// it held, so that the caller learns all of the op's conditions at once. The op's result must be right where they
    /// all hold.
    #[inline]
    pub(crate) fn require(&mut self, condition: Condition, otherwise: impl FnOnce() -> Error) -> Result<()> {
        if matches!(condition, Condition::Constant(true)) {
            return Ok(());
        }
        match self.prover().truth(&condition)? {
            Truth::Always => Ok(()),
            Truth::Never => Err(otherwise()),
            Truth::Depends if self.finds_conditions() => {
                self.find(&condition, true)?.then_some(()).ok_or_else(otherwise)
            }
            Truth::Depends => {
                let error = otherwise();
                self.budget.charge(error.0.message.len() as u64)?;
                self.history_mut().required.push((condition, error));
                Ok(())
            }
        }
    }

    /// Decides a condition on which the result's rank, number of pieces or layout depends. An open condition is taken
    /// as true. It becomes an assumed finding if findings are collected, and otherwise the op ends in
    /// `DEPENDS_ON_SYMBOLS`.
    pub(crate) fn assume(&mut self, condition: Condition) -> Result<bool> {
        if let Condition::Constant(holds) = condition {
            return Ok(holds);
        }
        let so_far = Condition::all(self.history().into_iter().flat_map(|history| history.assumed.iter().cloned()));
        if self.prover().refutes(&so_far.and(condition.clone()))? {
            return Ok(false);
        }
        if self.proves(&condition)? {
            return Ok(true);
        }
        if self.finds_conditions() {
            return self.find(&condition, false);
        }
        self.history_mut().assumed.push(condition);
        Ok(true)
    }

    /// Like `assume`, for an op that has no result for the other case. A condition that cannot be assumed is an error.
    pub(crate) fn assume_form(&mut self, condition: Condition) -> Result<()> {
        if self.assume(condition.clone())? { Ok(()) } else { Err(self.depends(FORM_VARIES, &condition)?) }
    }

    /// Runs an op, and returns its result only if the op left no requirement or assumption open.
    #[inline]
    pub(crate) fn run_checked<T>(&mut self, op: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut outcome = op(self);
        if self.history().is_some_and(|history| !(history.required.is_empty() && history.assumed.is_empty())) {
            let history = self.history_mut();
            let required = std::mem::take(&mut history.required);
            let assumed = std::mem::take(&mut history.assumed);
            outcome = match outcome {
                Ok(value) => self.conclude(required, assumed).map(|()| value),
                Err(error) => Err(self.first_failure(required, error)),
            };
        }
        outcome
    }

    /// Chooses the error for an op that went on past open requirements and then failed with `last`. If no values meet
    /// all the requirements, the op never gets that far, so the first requirement's error is the right one.
    #[cold]
    fn first_failure(&self, required: Vec<(Condition, Error)>, last: Error) -> Error {
        let (conditions, errors): (Vec<_>, Vec<_>) = required.into_iter().unzip();
        let is_unreached = self.prover().refutes(&Condition::all(conditions)).unwrap_or(false);
        errors.into_iter().next().filter(|_| is_unreached).unwrap_or(last)
    }

    #[cold]
    fn conclude(&self, required: Vec<(Condition, Error)>, assumed: Vec<Condition>) -> Result<()> {
        let (conditions, errors): (Vec<_>, Vec<_>) = required.into_iter().unzip();
        match (self.prover().readable(&Condition::all(conditions))?, errors.into_iter().next()) {
            (Condition::Constant(true), _) | (_, None) => {}
            (Condition::Constant(false), Some(error)) => return Err(error),
            (valid, Some(Error(cause))) => {
                let error = self.depends("this is valid only if", &valid)?;
                return Err(error.shapes(&cause.shape, &cause.target_shape));
            }
        }
        let assumed = Condition::all(assumed);
        match self.prover().readable(&assumed)? {
            Condition::Constant(true) => Ok(()),
            Condition::Constant(false) => Err(self.depends(FORM_VARIES, &assumed)?),
            readable => Err(self.depends(FORM_VARIES, &readable)?),
        }
    }

    /// Builds a `DEPENDS_ON_SYMBOLS` error, with examples. Inside a branch the error states "the branch is not reached,
    /// or the condition holds", so that it is true of the whole question.
    pub(crate) fn depends(&self, lead: &str, condition: &Condition) -> Result<Error> {
        let outside;
        let (prover, condition) = if self.history().is_none_or(|history| history.branches.is_empty()) {
            (self.prover(), condition.clone())
        } else {
            self.budget.charge((self.scope.len() + self.facts.count()) as u64)?;
            outside = self.facts.outside_branches(&self.scope);
            let prover = Prover { scope: &outside.0, facts: Some(&outside.1), budget: self.budget };
            (prover, prover.readable(&(!self.reached()).or(condition.clone()))?)
        };
        let holds_at = prover.example(&condition)?.unwrap_or_default();
        let fails_at = prover.example(&!condition.clone())?.unwrap_or_default();
        self.budget.charge(8 * condition.complexity())?;
        let text = condition.to_string();
        let sides = [("holds", &holds_at), ("fails", &fails_at)].into_iter().filter(|(_, point)| !point.is_empty());
        let sides: Vec<_> = sides.map(|(verb, point)| format!("{verb} at {}", assignments(point))).collect();
        let examples = if sides.is_empty() { "neither proved nor refuted".to_owned() } else { sides.join("; ") };
        let mut error = Error::new(Reason::DependsOnSymbols, format!("{lead} {text} ({examples})"));
        (error.0.condition, error.0.holds_at, error.0.fails_at) = (text, holds_at, fails_at);
        Ok(error)
    }
}

/// A point as text, such as `b=1, s=4`.
pub(crate) fn assignments(point: &Point) -> String {
    joined(point.iter().map(|(name, value)| format!("{name}={value}"))).to_string()
}
