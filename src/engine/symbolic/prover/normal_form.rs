//! Builds and simplifies sizes under the ranges and the facts.

use super::queries::Prover;
use crate::engine::error::Result;
use crate::engine::limits::MAX_PROOF_STEPS;
use crate::engine::size::{Atom, Function, Name, Size};
use crate::engine::symbolic::condition::Condition;
use crate::engine::symbolic::facts::Facts;
use crate::engine::symbolic::scope::Scope;

/// Simplifying one part can let another simplify, so it repeats. One or two rounds are nearly always enough.
const MOST_ROUNDS: usize = 8;
/// From this depth, simplifying an atom takes long enough that the result is worth caching.
const NESTED_DEPTH: u32 = 3;

impl Prover<'_> {
    pub(crate) fn extremum(self, function: Function, arguments: &[Size]) -> Result<Size> {
        if arguments.iter().all(|argument| argument.as_wide().is_some()) {
            let numbers = arguments.iter().map(Size::constant);
            return Ok(Size::wide(if function == Function::Min { numbers.min() } else { numbers.max() }.unwrap_or(0)));
        }
        let call = (function, arguments.to_vec());
        let complexity = arguments.iter().map(Size::complexity).sum();
        self.remembered(
            |memo| &memo.extrema,
            &call,
            complexity,
            || {
                let sizes: Vec<_> = arguments.iter().collect();
                self.rewritten(self.with_signs(&sizes, |signs| signs.extremum(function, arguments.to_vec()))??)
            },
        )
    }

    pub(crate) fn floor_div(self, dividend: &Size, divisor: &Size) -> Result<Size> {
        if dividend.as_wide().is_some() && divisor.as_wide().is_some() {
            return dividend.floor_div(divisor, self.budget);
        }
        self.budget.charge(4 * (dividend.complexity() + divisor.complexity()))?;
        self.rewritten(self.with_signs(&[dividend, divisor], |signs| signs.floor_div(dividend, divisor, self.budget))??)
    }

    /// Applies the facts to a size that is already in normal form for the ranges.
    fn rewritten(self, size: Size) -> Result<Size> {
        if self.relations().is_some() { self.simplify(&size) } else { Ok(size) }
    }

    /// The size in normal form under the ranges and the facts. A symbol with only one possible value becomes a number.
    /// Simplifying the result again changes nothing.
    #[inline]
    pub(crate) fn simplify(self, size: &Size) -> Result<Size> {
        if size.as_int().is_some() {
            return Ok(size.clone());
        }
        let value_of = |name: &str| self.scope.get(name)?.value();
        if let Some(value) = size.evaluate(&value_of) {
            return self.budget.charge(size.complexity()).map(|()| Size::wide(value));
        }
        let mut may_change = self.relations().is_some_and(|known| known.joint.has_rewrites());
        let is_solved = |name: &Name| self.relations().is_some_and(|known| known.solved.contains_key(name));
        let is_free = |name: &Name| value_of(name).is_none() && !is_solved(name);
        size.visit_atoms(&mut |atom| may_change |= !matches!(atom, Atom::Symbol(name) if is_free(name)));
        if !may_change {
            return self.budget.charge(size.complexity()).map(|()| size.clone());
        }
        self.remembered(
            |memo| &memo.simplified,
            size,
            size.complexity(),
            || {
                let mut size = size.clone();
                for _ in 0..MOST_ROUNDS {
                    let simpler = self.simplify_once(&size)?;
                    if std::mem::replace(&mut size, simpler) == size {
                        break;
                    }
                }
                Ok(size)
            },
        )
    }

    /// Like `simplify`, but printing the result and parsing it gives the same size back. The parser simplifies without
    /// ranges, and sometimes applies a rule that narrower ranges would block, so this repeats both steps until they
    /// agree.
    pub(crate) fn normal_form(self, size: &Size) -> Result<Size> {
        static NO_RANGES: Scope = Scope::new();
        let mut size = self.simplify(size)?;
        if size.depth() == 0 {
            return Ok(size);
        }
        let without_ranges = Prover { scope: &NO_RANGES, facts: self.facts.map(Facts::without_ranges), ..self };
        for _ in 0..MOST_ROUNDS {
            let reread = without_ranges.simplify_once(&size)?;
            if reread == size {
                break;
            }
            size = self.simplify(&reread)?;
        }
        Ok(size)
    }

    /// The size with solved symbols replaced, and simplified for the ranges. `known` maps the atoms that are already
    /// simplified to their results.
    fn substituted(self, size: &Size, known: &[(Atom, Size)]) -> Result<Size> {
        let solution = |atom: &Atom| match atom {
            Atom::Symbol(name) => self.relations()?.solved.get(name).cloned(),
            Atom::Call(..) => known.iter().find(|(done, _)| done == atom).map(|(_, simpler)| simpler.clone()),
        };
        let mut solutions = Vec::new();
        size.visit_symbols(&mut |name| solutions.extend(self.relations().and_then(|known| known.solved.get(name))));
        let sizes = [&[size], solutions.as_slice()].concat();
        self.with_signs(&sizes, |signs| signs.rewritten(size, self.budget, &solution))?
    }

    /// The deeply nested factors of a size, each with its simplified form. They are cached, because a size that was
    /// sliced several times recurs in strides, counts and conditions.
    fn nested_atoms(self, size: &Size) -> Result<Vec<(Atom, Size)>> {
        let mut known: Vec<(Atom, Size)> = Vec::new();
        if size.depth() < NESTED_DEPTH || self.facts.is_none() {
            return Ok(known);
        }
        let last_step = self.budget.used() + MAX_PROOF_STEPS;
        for (atom, _) in size.all_terms().flat_map(|term| term.factors).take_while(|_| self.budget.used() < last_step) {
            let alone = Size::from(atom.clone());
            if alone.depth() >= NESTED_DEPTH && known.iter().all(|(done, _)| *done != atom) {
                let simplify = || self.substituted(&alone, &[]);
                known.push((atom, self.remembered(|memo| &memo.nested, &alone, alone.complexity(), simplify)?));
            }
        }
        Ok(known)
    }

    fn simplify_once(self, size: &Size) -> Result<Size> {
        let size = self.substituted(size, &self.nested_atoms(size)?)?;
        let Some(relations) = self.relations() else { return Ok(size) };
        let rewrites = relations.joint.rewrites_within(&size.symbols(), self.budget)?;
        if rewrites.is_empty() {
            return Ok(size);
        }
        let rewritten = self.with_signs(&[&size], |signs| signs.apply(&rewrites, &size, self.budget))?;
        Ok(self.budget.unless_too_long(rewritten)?.unwrap_or(size))
    }

    /// The condition with its sizes simplified. It stays as it is if simplifying divides by zero or passes a limit.
    pub(crate) fn simplify_condition(self, condition: &Condition) -> Result<Condition> {
        let simplified = condition.map_sizes(|size| self.simplify(size));
        self.budget.charge(1).map(|()| simplified.unwrap_or_else(|_| condition.clone()))
    }
}
