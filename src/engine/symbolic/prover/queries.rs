//! The questions that the prover answers about sizes and conditions. It is sound but incomplete: whatever it claims is
//! true, but it may fail to prove something that is true.

use std::collections::BTreeSet;
use std::hash::Hash;

use super::region::{Point, Region};
use super::satisfy::{sample_point, satisfy};
use super::search::{Outcome, search};
use super::sign::Signs;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::limits::MAX_PROOF_STEPS;
use crate::engine::size::{Bounds, Name, Size};
use crate::engine::symbolic::condition::{Condition, Relation, Truth};
use crate::engine::symbolic::facts::{Facts, Relations};
use crate::engine::symbolic::interval::Interval;
use crate::engine::symbolic::joints::Joint;
use crate::engine::symbolic::memo::{Memo, Table};
use crate::engine::symbolic::scope::Scope;

/// The most facts that one proof takes as premises.
const MOST_JOINED: usize = 12;
/// The steps for a quick search for an example. Finding an example is much cheaper than attempting a proof that must
/// fail.
const GLANCE_STEPS: u64 = 2000;

/// Answers questions under a scope and its facts, and charges the work to the request's budget. A proof that is not
/// found is not an error, but running out of budget is.
#[derive(Clone, Copy)]
pub(crate) struct Prover<'a> {
    pub scope: &'a Scope,
    pub facts: Option<&'a Facts>,
    pub budget: &'a Budget,
}

impl<'a> Prover<'a> {
    /// A prover that knows only the ranges, and caches nothing.
    pub(crate) fn over(scope: &'a Scope, budget: &'a Budget) -> Self {
        Self { scope, facts: None, budget }
    }

    /// Runs one proof on its own allowance of steps (its fuel), so that its outcome does not depend on earlier work.
    pub(super) fn fuelled<T>(self, proof: impl FnOnce(&Budget) -> T) -> Result<T> {
        let fuel = Budget::new(MAX_PROOF_STEPS.min(self.budget.left()));
        let outcome = proof(&fuel);
        // If the request had less than a full allowance left, more fuel might have changed the answer, so the request
        // fails. A proof that used under 1/32 of its fuel is safe: none of its stages can have exhausted its share.
        let is_starved = self.budget.left() < MAX_PROOF_STEPS && fuel.used() > self.budget.left() / 32;
        self.budget.charge(if is_starved { MAX_PROOF_STEPS } else { fuel.used() + 1 })?;
        Ok(outcome)
    }

    pub(super) fn remembered<K: Clone + Eq + Hash, V: Clone>(
        self,
        table: fn(&Memo) -> &Table<K, V>,
        key: &K,
        complexity: u64,
        compute: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        self.budget.charge(complexity)?;
        match self.facts {
            Some(facts) => table(facts.memo()).get_or_compute(key, complexity, compute),
            None => compute(),
        }
    }

    pub(super) fn relations(self) -> Option<&'a Relations> {
        self.facts.filter(|facts| facts.count() > 0)?.relations()
    }

    fn related(self, symbols: impl FnOnce() -> BTreeSet<Name>, most: usize) -> Result<Vec<&'a Joint>> {
        self.relations().map_or(Ok(Vec::new()), |relations| relations.joint.related(symbols(), most, self.budget))
    }

    /// The nearest facts that may help to refute the goal. Others are left out, because each extra symbol makes a proof
    /// much more expensive.
    fn bearing_on(self, goal: &Condition) -> Result<Vec<&'a Joint>> {
        let goal_symbols = goal.symbols();
        let mut facts = self.related(|| goal_symbols.clone(), MOST_JOINED)?;
        // Dropping one fact can leave another with an unshared symbol, so repeat until no fact can be dropped.
        while let Some(index) = (0..facts.len()).find(|&index| self.is_idle(index, &facts, &goal_symbols)) {
            self.budget.charge(facts.len() as u64 + facts[index].condition.complexity())?;
            facts.remove(index);
        }
        Ok(facts)
    }

    /// Whether a fact is irrelevant to the goal, because it has a symbol of its own whose minimum always satisfies it.
    /// For example, `count <= batch*seq` is irrelevant unless the goal or another fact contains `count`.
    fn is_idle(self, index: usize, facts: &[&Joint], goal_symbols: &BTreeSet<Name>) -> bool {
        let fact = facts[index];
        let is_shared = |name: &Name| {
            goal_symbols.contains(name) || facts.iter().filter(|other| other.symbols.contains(name)).count() > 1
        };
        let Some(own_symbol) = fact.symbols.iter().find(|name| !is_shared(name)) else { return false };
        let region = Region::of_condition(self.scope, &fact.condition);
        region.position(own_symbol).is_some_and(|position| {
            let least = Interval::point(region.0[position].1.low);
            region.with(position, least).decides(&fact.condition) == Some(true)
        })
    }

    /// All the facts that bear on these symbols, as one condition.
    pub(super) fn facts_about(self, symbols: impl FnOnce() -> BTreeSet<Name>) -> Result<Condition> {
        Ok(together(&self.related(symbols, usize::MAX)?))
    }

    pub(super) fn with_signs<T>(self, sizes: &[&Size], work: impl FnOnce(&Signs) -> T) -> Result<T> {
        let mut known = Vec::new();
        for joint in self.related(|| sizes.iter().flat_map(|size| size.symbols()).collect(), MOST_JOINED)? {
            match (&joint.condition, &joint.rewrite) {
                (Condition::Compare(size, Relation::NonNegative), _) => known.push(size.clone()),
                (Condition::Compare(size, Relation::Zero), None) => known.extend([size.clone(), size.neg()]),
                _ => {}
            }
        }
        let region = Region::of_sizes(self.scope, sizes.iter().copied().chain(&known));
        self.fuelled(|fuel| work(&Signs { region: &region, fuel, known: &known }))
    }

    /// Whether the condition is proved to hold for no value.
    #[inline]
    pub(crate) fn refutes(self, condition: &Condition) -> Result<bool> {
        match condition {
            Condition::Constant(holds) => Ok(!holds),
            _ => self.remembered(|memo| &memo.refuted, condition, condition.complexity(), || self.refute(condition)),
        }
    }

    fn refute(self, condition: &Condition) -> Result<bool> {
        let is_nowhere = |condition: &Condition| {
            let region = Region::of_condition(self.scope, condition);
            self.fuelled(|fuel| matches!(satisfy(condition, &region, fuel), Outcome::Nowhere))
        };
        if self.relations().is_none() {
            return is_nowhere(condition);
        }
        let goal = self.simplify_condition(condition)?;
        let facts = together(&self.bearing_on(&goal)?);
        if facts == true.into() {
            return is_nowhere(&goal);
        }
        let negation = !goal.clone();
        let joined = facts.clone().and(goal.clone());
        if negation.conjuncts().iter().all(|member| facts.conjuncts().contains(member)) {
            return Ok(true);
        }
        let region = Region::of_condition(self.scope, &joined);
        if self.fuelled(|fuel| sample_point(&joined, &region, fuel).is_some())? {
            return Ok(false);
        }
        if is_nowhere(&goal)? || self.reduced(&goal)? == false.into() {
            return Ok(true);
        }
        let glance = Budget::new(GLANCE_STEPS);
        let outcome = search(&joined, &region, &glance);
        self.budget.charge(glance.used())?;
        match outcome {
            Outcome::Unknown => is_nowhere(&joined),
            outcome => Ok(matches!(outcome, Outcome::Nowhere)),
        }
    }

    /// The condition with each comparison that sign analysis decides replaced by true or false.
    pub(super) fn reduced(self, condition: &Condition) -> Result<Condition> {
        let mut sizes = Vec::new();
        condition.visit_sizes(&mut |size| sizes.push(size));
        self.with_signs(&sizes, |signs| signs.reduced(condition).unwrap_or_else(|_| condition.clone()))
    }

    /// Whether the condition is proved to hold for every value.
    #[inline]
    pub(crate) fn proves(self, condition: &Condition) -> Result<bool> {
        self.refutes(&!condition.clone())
    }

    #[inline]
    pub(crate) fn truth(self, condition: &Condition) -> Result<Truth> {
        Ok(if self.proves(condition)? {
            Truth::Always
        } else if self.refutes(condition)? {
            Truth::Never
        } else {
            Truth::Depends
        })
    }

    pub(crate) fn has_example(self, condition: &Condition) -> Result<bool> {
        let find = || Ok(self.example(condition)?.is_some());
        self.remembered(|memo| &memo.exemplified, condition, condition.complexity(), find)
    }

    /// Values that meet the condition and the facts, small ones where possible.
    pub(crate) fn example(self, condition: &Condition) -> Result<Option<Point>> {
        let solutions = self.relations().into_iter().flat_map(|relations| {
            condition.symbols().into_iter().filter_map(|name| relations.solved.get_key_value(&name))
        });
        let equalities = solutions.map(|(name, value)| Condition::equal(&Size::symbol(name.clone()), value));
        let goal = Condition::try_all(equalities)?.and(condition.clone());
        let goal = self.facts_about(|| goal.symbols())?.and(goal);
        self.budget.charge(goal.complexity())?;
        let region = Region::of_condition(self.scope, &goal);
        let Outcome::Found(any) = self.fuelled(|fuel| satisfy(&goal, &region, fuel))? else { return Ok(None) };
        Ok(match self.fuelled(|fuel| search(&goal, &region, fuel))? {
            Outcome::Found(small) => small.to_point(),
            _ => any.to_point(),
        })
    }

    #[inline]
    pub(crate) fn bounds(self, size: &Size) -> Result<Bounds> {
        if let Some(value) = size.as_int() {
            return Ok(Bounds { lower: Some(value), upper: Some(value) });
        }
        self.remembered(
            |memo| &memo.bounds,
            size,
            4 * size.complexity(),
            || {
                let size = if self.relations().is_some() { &self.simplify(size)? } else { size };
                self.with_signs(&[size], |signs| {
                    // Loose bounds are still sound, so tightening them gets only a share of a proof's steps.
                    let share = Budget::new(signs.fuel.left() / 4);
                    let interval = Signs { fuel: &share, ..*signs }.tight_interval(size);
                    signs.fuel.spend(share.used());
                    interval.into()
                })
            },
        )
    }

    /// Picks a typical point in the ranges, and returns a function that evaluates a size there. The values are only a
    /// guess: the caller must prove what it concludes from them, or state it as a condition.
    pub(crate) fn sample<'s>(self, sizes: impl Iterator<Item = &'s Size> + Clone) -> Result<impl Fn(&Size) -> i128> {
        let facts = self.facts_about(|| sizes.clone().flat_map(Size::symbols).collect())?;
        let mut all: Vec<&Size> = sizes.map(|size| size as _).collect();
        facts.visit_sizes(&mut |size| all.push(size));
        let region = Region::of_sizes(self.scope, all);
        let mut point = region.typical_point();
        if point.decides(&facts) != Some(true) {
            // The typical point may break the facts, so look for a nearby point that meets them.
            for start in [point.clone(), region.stepped(|_| 2), region.low_corner()] {
                let above = region.above(&start);
                if let Outcome::Found(found) = self.fuelled(|fuel| search(&facts, &above, fuel))? {
                    point = found.low_corner();
                    break;
                }
            }
        }
        Ok(move |size: &Size| point.interval(size).low)
    }
}

fn together(joints: &[&Joint]) -> Condition {
    // Reversing gives roughly the order in which the facts were learned, so that a guard precedes its division.
    Condition::all(joints.iter().rev().map(|joint| joint.condition.clone()))
}
