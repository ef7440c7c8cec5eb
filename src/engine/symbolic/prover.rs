//! What can be said of sizes and conditions over a scope. Every claim is sound; none need be found.

use super::condition::{Condition, Truth};
use super::interval::Bounds;
use super::refute::refutes;
use super::region::{Point, Region};
use super::scope::Scope;
use super::search::{Outcome, search};
use super::sign::Signs;
use super::size::{Atom, Function, Name, Size};
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::limits::MAX_PROOF_STEPS;

/// Asks questions over a scope, and charges them to a request. It fails only if the request runs out.
#[derive(Clone, Copy)]
pub(crate) struct Prover<'a> {
    pub scope: &'a Scope,
    pub budget: &'a Budget,
}

/// Whether the condition holds somewhere, cheapest means first: a few points, the rules, then a search.
pub(super) fn satisfy(condition: &Condition, region: &Region, fuel: &Budget) -> Outcome {
    let cost = condition.parts() + region.0.len() as u64;
    if !fuel.spend(cost) {
        return Outcome::Unknown;
    }
    if region.decides(condition) == Some(false) {
        return Outcome::Nowhere;
    }
    for pick in [Region::low_corner, Region::typical_point, Region::high_corner] {
        let point = pick(region);
        if fuel.spend(cost) && point.decides(condition) == Some(true) {
            return Outcome::Found(point.into());
        }
    }
    let share = Budget::new(fuel.left() * 2 / 3);
    let is_refuted = refutes(condition, region, &share);
    fuel.spend(share.used());
    if is_refuted { Outcome::Nowhere } else { search(condition, region, fuel) }
}

impl Prover<'_> {
    /// Runs one proof on fuel of its own, so that its outcome does not hang on what came before.
    pub(super) fn fuelled<T>(self, proof: impl FnOnce(&Budget) -> T) -> Result<T> {
        let fuel = Budget::new(MAX_PROOF_STEPS.min(self.budget.left()));
        let outcome = proof(&fuel);
        // With less than its due, a proof might have ended otherwise, unless even its smallest share sufficed.
        let is_starved = self.budget.left() < MAX_PROOF_STEPS && fuel.used() > self.budget.left() / 32;
        self.budget.charge(if is_starved { MAX_PROOF_STEPS } else { fuel.used() + 1 })?;
        Ok(outcome)
    }

    fn with_signs<'s, T>(self, sizes: impl IntoIterator<Item = &'s Size>, work: impl FnOnce(&Signs) -> T) -> Result<T> {
        let region = Region::of_sizes(self.scope, sizes);
        self.fuelled(|fuel| work(&Signs { region: &region, fuel }))
    }

    /// Whether the condition is proved to hold for no value.
    #[inline]
    pub(crate) fn refutes(self, condition: &Condition) -> Result<bool> {
        match condition {
            Condition::Constant(holds) => Ok(!holds),
            _ => self.satisfy(condition).map(|outcome| matches!(outcome, Outcome::Nowhere)),
        }
    }

    fn satisfy(self, condition: &Condition) -> Result<Outcome> {
        self.budget.charge(condition.parts())?;
        self.fuelled(|fuel| satisfy(condition, &Region::of_condition(self.scope, condition), fuel))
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

    /// Values that meet the condition, small ones where possible.
    pub(crate) fn example(self, condition: &Condition) -> Result<Option<Point>> {
        let Outcome::Found(any) = self.satisfy(condition)? else { return Ok(None) };
        let region = Region::of_condition(self.scope, condition);
        Ok(match self.fuelled(|fuel| search(condition, &region, fuel))? {
            Outcome::Found(small) => small.to_point(),
            _ => any.to_point(),
        })
    }

    #[inline]
    pub(crate) fn bounds(self, size: &Size) -> Result<Bounds> {
        if let Some(value) = size.as_int() {
            return Ok(Bounds { lower: Some(value), upper: Some(value) });
        }
        self.budget.charge(4 * size.parts())?;
        self.with_signs([size], |signs| {
            // Any bounds are true, so tightening them gets far fewer steps than a proof.
            let share = Budget::new(signs.fuel.left() / 4);
            let interval = Signs { fuel: &share, ..*signs }.tight_interval(size);
            signs.fuel.spend(share.used());
            interval.into()
        })
    }

    /// The sizes' values at one point in range. That is a guess, for the caller to prove or to put in a condition.
    pub(crate) fn sample<'s>(self, sizes: impl Iterator<Item = &'s Size> + Clone) -> impl Fn(&Size) -> i128 {
        let point = Region::of_sizes(self.scope, sizes).typical_point();
        move |size| point.interval(size).low
    }

    pub(crate) fn extremum(self, function: Function, arguments: &[Size]) -> Result<Size> {
        if arguments.iter().all(|argument| argument.as_wide().is_some()) {
            let numbers = arguments.iter().map(Size::constant);
            return Ok(Size::wide(if function == Function::Min { numbers.min() } else { numbers.max() }.unwrap_or(0)));
        }
        self.budget.charge(arguments.iter().map(Size::parts).sum())?;
        self.with_signs(arguments, |signs| signs.extremum(function, arguments.to_vec()))?
    }

    pub(crate) fn floor_div(self, dividend: &Size, divisor: &Size) -> Result<Size> {
        if dividend.as_wide().is_some() && divisor.as_wide().is_some() {
            return dividend.floor_div(divisor, self.budget);
        }
        self.budget.charge(4 * (dividend.parts() + divisor.parts()))?;
        self.with_signs([dividend, divisor], |signs| signs.floor_div(dividend, divisor, self.budget))?
    }

    /// The size in normal form for this scope, so with numbers in place of the symbols that have values.
    #[inline]
    pub(crate) fn settled(self, size: &Size) -> Result<Size> {
        if size.as_int().is_some() {
            return Ok(size.clone());
        }
        self.budget.charge(size.parts())?;
        let value_of = |name: &str| self.scope.get(name)?.value();
        if let Some(value) = size.evaluate(&value_of) {
            return Ok(Size::wide(value));
        }
        let mut may_change = false;
        size.visit_atoms(&mut |atom| may_change |= !matches!(atom, Atom::Symbol(name) if value_of(name).is_none()));
        if !may_change {
            return Ok(size.clone());
        }
        self.with_signs([size], |signs| signs.rewritten(size, self.budget, &|_| None))?
    }
}

impl Size {
    /// The size with some symbols under other names.
    pub(crate) fn renamed(&self, new_name: &dyn Fn(&Name) -> Option<Name>, budget: &Budget) -> Result<Self> {
        let replace = |atom: &Atom| if let Atom::Symbol(name) = atom { new_name(name).map(Self::symbol) } else { None };
        // An empty region knows no ranges, so only the order of terms changes.
        Signs { region: &Region(Default::default()), fuel: budget }.rewritten(self, budget, &replace)
    }

    /// The number, if every symbol has a value and nothing overflows or divides by zero.
    pub(crate) fn evaluate(&self, value_of: &impl Fn(&str) -> Option<i64>) -> Option<i128> {
        let atom_value = |atom: &Atom| match atom {
            Atom::Symbol(name) => value_of(name).map(i128::from),
            Atom::Call(function, arguments) => {
                let mut values = arguments.iter().map(|argument| argument.evaluate(value_of));
                let first = values.next()??;
                values.try_fold(first, |a, b| match (function, b?) {
                    (Function::Floor, b @ ..0) => (-a).checked_div_euclid(-b),
                    (Function::Floor, b) => a.checked_div_euclid(b),
                    (Function::Min, b) => Some(a.min(b)),
                    (Function::Max, b) => Some(a.max(b)),
                })
            }
        };
        let sum = self.terms().iter().try_fold(self.constant(), |sum, term| {
            let product = term.factors.iter().try_fold(term.coefficient, |product, (atom, power)| {
                product.checked_mul(atom_value(atom)?.checked_pow(*power)?)
            });
            sum.checked_add(product?)
        });
        sum.filter(|&sum| sum != i128::MIN)
    }
}
