//! Adds a condition to what is known. It narrows the symbols' ranges, and whatever ranges cannot express becomes a
//! fact.

use std::collections::{BTreeSet, VecDeque};

use super::queries::Prover;
use super::region::Region;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Name, Size, Term};
use crate::engine::symbolic::condition::{Condition, Relation};
use crate::engine::symbolic::facts::Facts;
use crate::engine::symbolic::joints::Rewrite;
use crate::engine::symbolic::scope::{Range, Scope, is_anonymous};

/// How many times narrowed ranges are propagated through the other facts. Without a limit, `a < b` and `b < a` would
/// raise each other's minimum for ever.
const MOST_NARROWINGS: usize = 16;
/// The most complex equation that is solved for a symbol. Substituting a longer value would bloat every size that has
/// the symbol.
const MOST_SOLUTION_COMPLEXITY: u64 = 64;

/// Takes the condition as known. Returns false if it is found to contradict what is known. After false or an error, the
/// scope and the facts are unchanged.
pub(crate) fn learn(scope: &mut Scope, facts: &mut Facts, condition: &Condition, budget: &Budget) -> Result<bool> {
    facts.set_checkpoint();
    let outcome = Learner { scope, facts, budget, waiting: [condition.clone()].into(), narrowings: 0 }.take_in_all();
    if matches!(outcome, Ok(true)) {
        facts.keep_changes()
    } else {
        facts.roll_back(scope)
    }
    outcome
}

struct Learner<'a> {
    scope: &'a mut Scope,
    facts: &'a mut Facts,
    budget: &'a Budget,
    waiting: VecDeque<Condition>,
    narrowings: usize,
}

impl Learner<'_> {
    fn prover(&self) -> Prover<'_> {
        Prover { scope: self.scope, facts: Some(self.facts), budget: self.budget }
    }

    fn take_in_all(&mut self) -> Result<bool> {
        while let Some(next) = self.waiting.pop_front() {
            if !self.take_in(&next)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn take_in(&mut self, stated: &Condition) -> Result<bool> {
        let condition = self.prover().simplify_condition(stated)?;
        match &condition {
            Condition::Constant(holds) => return Ok(*holds),
            Condition::All(members) => {
                members.iter().rev().for_each(|member| self.waiting.push_front(member.clone()));
                return Ok(true);
            }
            _ => {}
        }
        let region = Region::of_condition(self.scope, &condition);
        let Some(narrow) = self.prover().fuelled(|fuel| region.narrowed(&condition, fuel))? else { return Ok(false) };
        let narrowed = self.set_ranges(&region, &narrow);
        let has_new_value = narrowed.iter().any(|name| self.scope[name].value().is_some());
        if has_new_value || (!narrowed.is_empty() && self.narrowings < MOST_NARROWINGS) {
            self.narrowings += 1;
            self.revisit(&narrowed)?;
        }
        if narrow.decides(&condition) == Some(true) {
            return Ok(true);
        }
        if has_new_value {
            self.waiting.push_front(condition);
            return Ok(true);
        }
        let mut rewrite = None;
        if let Condition::Compare(size, Relation::Zero) = &condition {
            if let Some((name, value)) = self.solution(size)? {
                return self.solve(name, value).map(|()| true);
            }
            rewrite = as_multiple(size, self.budget)?.or_else(|| as_product(size));
        }
        if !self.facts.relations().map_or(Ok(false), |known| known.joint.has(&condition, self.budget))? {
            self.facts.relations_mut().joint.add(condition, rewrite);
        }
        Ok(true)
    }

    /// Writes the ranges of `new` to the scope, and returns the symbols whose ranges changed.
    fn set_ranges(&mut self, old: &Region, new: &Region) -> BTreeSet<Name> {
        let mut changed = BTreeSet::new();
        for ((name, interval), _) in new.0.iter().zip(&old.0).filter(|(new, old)| new.1 != old.1) {
            let range = Range { min: interval.low.try_into().unwrap_or(i64::MAX), max: interval.high.try_into().ok() };
            if self.scope.get(name) != Some(&range) {
                self.facts.set_range(self.scope, name, range);
                changed.insert(name.clone());
            }
        }
        changed
    }

    /// Brings what is known about these symbols up to date with their new ranges or values.
    fn revisit(&mut self, symbols: &BTreeSet<Name>) -> Result<()> {
        let Some(known) = self.prover().relations() else { return Ok(()) };
        let joints: BTreeSet<_> = symbols.iter().flat_map(|name| known.joint.numbers_with(name)).collect();
        let solved: BTreeSet<_> = symbols.iter().flat_map(|name| known.solved_with(name)).collect();
        self.budget.charge(2 * (joints.len() + solved.len()) as u64)?;
        let solutions: Vec<_> = solved.into_iter().map(|name| (name.clone(), known.solved[name].clone())).collect();
        self.waiting.extend(joints.into_iter().filter_map(|number| self.facts.take_joint(number)));
        for (name, value) in solutions {
            let value = self.prover().simplify(&value)?;
            if value.as_wide().is_some() {
                self.facts.set_solution(&name, None);
                self.waiting.push_back(Condition::equal(&Size::symbol(name), &value)?);
            } else {
                self.facts.set_solution(&name, Some(value));
            }
        }
        Ok(())
    }

    /// The best symbol to solve `size == 0` for, and its value. A derived symbol is preferred, and then a symbol whose
    /// value subtracts nothing: `total = past + s` rather than `past = total - s`.
    fn solution(&self, size: &Size) -> Result<Option<(Name, Size)>> {
        let mut best = None;
        for atom in size.atoms().into_iter().filter(|_| size.complexity() <= MOST_SOLUTION_COMPLEXITY) {
            let Atom::Symbol(name) = atom else { continue };
            self.budget.charge(3 * size.complexity())?;
            let (slope, rest) = size.split_by(atom)?;
            let others = rest.symbols();
            let is_derived = self.facts.is_derived(name);
            let hides_an_input = !is_derived && others.iter().any(|other| self.facts.is_derived(other));
            let is_total = rest.is_defined()? == true.into();
            if !matches!(slope.as_int(), Some(1 | -1)) || others.contains(name) || hides_an_input || !is_total {
                continue;
            }
            let value = rest.mul(&slope)?.neg();
            let only_adds = value.terms().iter().all(|term| term.coefficient > 0);
            let merit = (is_derived, only_adds, value.constant() >= 0, is_anonymous(name));
            if best.as_ref().is_none_or(|(other, _)| merit >= *other) {
                best = Some((merit, (name.clone(), value)));
            }
        }
        Ok(best.map(|(_, solution)| solution))
    }

    fn solve(&mut self, name: Name, value: Size) -> Result<()> {
        let Range { min, max } = self.scope.get(&name).copied().unwrap_or(Range::ANY);
        self.waiting.push_back(Condition::at_least(&value, &min.into())?);
        self.waiting.extend(max.map(|max| Condition::at_least(&max.into(), &value)).transpose()?);
        self.facts.set_solution(&name, Some(value));
        self.revisit(&[name].into())
    }
}

/// Recognises `size == 0` as a statement of divisibility. In normal form, `s % 4 == 0` is `s - 4*(s // 4) == 0`.
fn as_multiple(size: &Size, budget: &Budget) -> Result<Option<Rewrite>> {
    for quotient in size.atoms().into_iter().filter(|atom| atom.as_floor().is_some()) {
        budget.charge(4 * size.complexity())?;
        let (slope, rest) = size.split_by(quotient)?;
        let Some(slope) = slope.as_wide().filter(|slope| slope.abs() > 1) else { continue };
        let dividend = if slope < 0 { rest } else { rest.neg() };
        let divisor = slope.abs();
        if dividend.floor_div(&Size::wide(divisor), budget)?.as_atom() == Some(quotient) {
            return Ok(Some(Rewrite::Multiple { dividend, divisor, quotient: quotient.clone() }));
        }
    }
    Ok(None)
}

fn as_product(size: &Size) -> Option<Rewrite> {
    let [Term { factors, coefficient: 1 }] = size.terms() else { return None };
    Some(Rewrite::Product { factors: factors.clone(), value: Size::wide(-size.constant()) })
}
