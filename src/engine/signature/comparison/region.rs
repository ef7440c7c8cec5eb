//! A set of requests to the old model, as what is known of its symbols.

use std::collections::{BTreeSet, HashSet};

use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Name, Point, Range, Scope, Size};

const LARGE_VALUES: [i64; 4] = [1 << 9, 1 << 12, 1 << 16, 1 << 20];

/// A condition that is too hard to learn is left out. The region is then larger, so what is proved of it still holds.
pub(super) struct Region<'a> {
    cx: Context<'a>,
    /// The conditions as they were given. Two versions of a model share most of theirs, which then need no proof.
    given: HashSet<Condition>,
}

impl<'a> Region<'a> {
    pub fn over(scope: Scope, budget: &'a Budget) -> Self {
        Self { cx: Context::over(scope, budget), given: HashSet::new() }
    }

    pub fn range(&self, name: &str) -> Range {
        self.cx.scope.get(name).copied().unwrap_or(Range::ANY)
    }

    /// Adds a symbol that may have any value in its range.
    pub fn declare(&mut self, name: &Name, range: Range) -> Size {
        self.cx.set_range(name, range);
        Size::symbol(name.clone())
    }

    pub fn fork(&self) -> Result<Self> {
        self.cx.budget.start_question();
        self.cx.budget.charge(self.given.len() as u64)?;
        Ok(Self { cx: self.cx.fork()?, given: self.given.clone() })
    }

    /// Keeps to the requests that meet the condition. False, with nothing changed, if it is found that there are none.
    pub fn narrow(&mut self, condition: &Condition) -> Result<bool> {
        if self.is_given(&!condition.clone()) {
            return Ok(false);
        }
        let budget = self.cx.budget;
        budget.start_question();
        let is_possible = budget.unless_too_hard(self.cx.try_learn(condition))?.unwrap_or(true);
        if is_possible {
            self.given.extend(condition.conjuncts().iter().cloned());
        }
        Ok(is_possible)
    }

    /// The part that meets the condition. `None` if it is found to be empty.
    pub fn part(&self, condition: &Condition) -> Result<Option<Self>> {
        let mut part = self.fork()?;
        Ok(part.narrow(condition)?.then_some(part))
    }

    /// The part for which the condition is not proved. `None` if it is proved throughout.
    pub fn exception_to(&self, condition: &Condition) -> Result<Option<Self>> {
        if self.proves(condition)? { Ok(None) } else { self.part(&!condition.clone()) }
    }

    pub fn proves(&self, condition: &Condition) -> Result<bool> {
        if self.is_given(condition) {
            return Ok(true);
        }
        self.cx.budget.start_question();
        Ok(self.cx.budget.unless_too_hard(self.cx.proves(condition))?.unwrap_or(false))
    }

    fn is_given(&self, condition: &Condition) -> bool {
        *condition == true.into() || condition.conjuncts().iter().all(|part| self.given.contains(part))
    }

    /// Small values for these symbols that lie in the region, if any are found.
    pub fn point(&self, symbols: &BTreeSet<Name>) -> Result<Option<Point>> {
        let mut rest = self.fork()?;
        let mut point = Point::new();
        for name in symbols {
            let Some(value) = rest.value_of(name)? else { return Ok(None) };
            if !rest.narrow(&Condition::is(&Size::symbol(name.clone()), value)?)? {
                return Ok(None);
            }
            point.insert(name.to_string(), value);
        }
        Ok(Some(point))
    }

    /// A small value for the symbol, with which the symbols that are tied to it can have values too.
    fn value_of(&self, name: &Name) -> Result<Option<i64>> {
        if let Some(only) = self.range(name).value() {
            return Ok(Some(only));
        }
        let has_a_value = Condition::is_nonnegative(&Size::symbol(name.clone()))?;
        self.cx.budget.start_question();
        let found = self.cx.budget.unless_too_hard(self.cx.prover().example(&has_a_value))?;
        if let Some(point) = found.flatten() {
            return Ok(point.get(&**name).copied());
        }
        // The search seldom finds two symbols that must both be large. Once one has a value, the other's follows.
        for value in LARGE_VALUES {
            if self.part(&Condition::is(&Size::symbol(name.clone()), value)?)?.is_some() {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// A number that the symbol is proved not to pass.
    pub fn upper_bound(&self, name: &Name) -> Result<Option<i64>> {
        self.cx.budget.start_question();
        let bounds = self.cx.budget.unless_too_hard(self.cx.prover().bounds(&Size::symbol(name.clone())))?;
        Ok(bounds.and_then(|bounds| bounds.upper).into_iter().chain(self.range(name).max).min())
    }
}
