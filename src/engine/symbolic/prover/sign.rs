//! Proves that an expression is never negative in a region.

use super::region::Region;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Function, Size, Term};
use crate::engine::symbolic::arithmetic::coefficient;
use crate::engine::symbolic::division::monomial_quotient;
use crate::engine::symbolic::interval::{INFINITY, Interval};

/// How many estimates one proof may chain, which also bounds its recursion.
const MOST_ESTIMATES: u32 = 12;

/// How many facts one proof may chain.
pub(super) const MOST_FACTS: u32 = 3;

pub(super) struct Signs<'a> {
    pub region: &'a Region,
    /// The steps that are left. Once they run out, proofs fail and simplifications are skipped.
    pub fuel: &'a Budget,
    /// Sizes that the facts say are never negative. `region` must contain their symbols.
    pub known: &'a [Size],
}

impl<'a> Signs<'a> {
    pub fn new(region: &'a Region, fuel: &'a Budget) -> Self {
        Self { region, fuel, known: &[] }
    }

    pub fn is_nonnegative(&self, size: &Size) -> bool {
        self.follows_from_facts(size, MOST_FACTS)
    }

    fn follows_from_facts(&self, size: &Size, facts: u32) -> bool {
        self.nonnegative(size, MOST_ESTIMATES)
            || (facts > 0
                && !self.known.is_empty()
                && !self.is_negative_somewhere(size)
                && self.lower_estimates(size).any(|(lower, _)| self.follows_from_facts(&lower, facts - 1)))
    }

    /// Whether a sample point meets the facts and makes the size negative. If so, no proof exists and none need be
    /// sought.
    fn is_negative_somewhere(&self, size: &Size) -> bool {
        self.fuel.spend(size.complexity() + self.known.iter().map(Size::complexity).sum::<u64>());
        [Region::low_corner, Region::typical_point, Region::high_corner].into_iter().any(|pick| {
            let point = pick(self.region);
            point.interval(size).high < 0 && self.known.iter().all(|fact| point.interval(fact).low >= 0)
        })
    }

    /// Pairs `(lower, scale)` with `scale*size >= lower`. Each subtracts a multiple of one fact from the size so that a
    /// term cancels, as in Fourier-Motzkin elimination.
    pub fn lower_estimates(&self, size: &Size) -> impl Iterator<Item = (Size, i128)> {
        let pivots = self.known.iter().flat_map(|fact| fact.terms().iter().map(move |pivot| (fact, pivot)));
        pivots.take_while(|_| self.fuel.spend(size.terms().len() as u64)).filter_map(move |(fact, pivot)| {
            let alike = size.terms().iter().filter(|term| term.coefficient.signum() == pivot.coefficient.signum());
            let times = Size::from_terms(alike.filter_map(|term| {
                let factors = monomial_quotient(&term.factors, &pivot.factors)?;
                Some(Term { factors, coefficient: term.coefficient.abs() })
            }));
            let times = times.ok().filter(|times| *times != Size::ZERO && self.region.interval(times).low >= 0)?;
            self.fuel.spend(times.product_cost(fact) + size.complexity()).then_some(())?;
            let scale = pivot.coefficient.abs();
            Some((size.mul(&Size::wide(scale)).ok()?.sub(&times.mul(fact).ok()?).ok()?, scale))
        })
    }

    pub fn at_least(&self, larger: &Size, smaller: &Size) -> bool {
        self.fuel.spend(larger.complexity() + smaller.complexity())
            && larger.sub(smaller).is_ok_and(|difference| self.is_nonnegative(&difference))
    }

    fn nonnegative(&self, size: &Size, depth: u32) -> bool {
        if self.region.interval(size).low >= 0 {
            return true;
        }
        if depth == 0 || size.terms().is_empty() || !self.fuel.spend(4 * size.complexity() + self.region.0.len() as u64)
        {
            return false;
        }
        let is_negative_at = |point: Region| point.interval(size).high < 0;
        if is_negative_at(self.region.low_corner()) || is_negative_at(self.region.high_corner()) {
            return false;
        }
        // A failed proof about nested calls is expensive, and the corners seldom make each argument of a `min` or `max`
        // win. So try more points first.
        if size.depth() >= 2 && self.fuel.spend(size.complexity()) && self.region.scattered_points().any(is_negative_at)
        {
            return false;
        }
        // Estimate calls before symbols: replacing a symbol by a bound would lose its link to the calls that contain
        // it.
        size.atoms().into_iter().rev().any(|atom| self.by_estimating(size, atom, depth - 1).unwrap_or(false))
    }

    /// Tries a proof by writing the size as `atom*slope + rest`. If the slope is never negative, the atom may be
    /// replaced by a lower bound, and if it is never positive, by an upper bound.
    fn by_estimating(&self, size: &Size, atom: &Atom, depth: u32) -> Result<bool> {
        self.fuel.charge(3 * size.complexity())?;
        let (slope, rest) = size.split_by(atom)?;
        let holds = |times: &Size, estimate: &Size, rest: &Size| {
            self.fuel.spend(times.product_cost(estimate) + rest.complexity())
                && times.mul(estimate).and_then(|size| size.add(rest)).is_ok_and(|size| self.nonnegative(&size, depth))
        };
        let range = self.region.atom_interval(atom);
        let holds_at = |end: i128| end.abs() != INFINITY && holds(&slope, &Size::wide(end), &rest);
        if slope.atoms().contains(atom) && self.by_monotony(size, atom, range, depth)? {
            return Ok(true);
        }
        let rises = self.nonnegative(&slope, depth);
        let falls = !rises && self.nonnegative(&slope.neg(), depth);
        let by_structure = match atom {
            Atom::Symbol(_) => false,
            Atom::Call(Function::Floor, operands) => {
                let top = &operands[0];
                let bottom = &operands[1];
                // top - bottom + 1 <= bottom*atom <= top, and both sides of the goal scale by `bottom`.
                (rises || falls) && self.region.interval(bottom).low >= 1 && {
                    let estimate = if rises { top.sub(bottom)?.add(&Size::ONE)? } else { top.clone() };
                    self.fuel.charge(rest.product_cost(bottom))?;
                    // For an integer, x >= 0 is the same as (x + 1)*bottom - 1 >= 0. The slack makes up for the
                    // rounding.
                    holds(&slope, &estimate, &rest.add(&Size::ONE)?.mul(bottom)?.sub(&Size::ONE)?)
                }
            }
            Atom::Call(function, arguments) => {
                let mut outcomes = arguments.iter().map(|argument| holds(&slope, argument, &rest));
                let is_safe_side = if *function == Function::Min { falls } else { rises };
                if is_safe_side { outcomes.any(|holds| holds) } else { outcomes.all(|holds| holds) }
            }
        };
        Ok(by_structure || ((falls || holds_at(range.low)) && (rises || holds_at(range.high))))
    }

    /// Tries a proof for a symbol with a power, such as the `s` of `s**2 - 2*s + 1`. If the derivative keeps one sign,
    /// the minimum is at one end of the range. The derivative treats calls as constants, so no call may contain the
    /// symbol.
    fn by_monotony(&self, size: &Size, atom: &Atom, range: Interval, depth: u32) -> Result<bool> {
        let Atom::Symbol(name) = atom else { return Ok(false) };
        let is_inside =
            |other: &Atom| matches!(other, Atom::Call(..)) && Size::from(other.clone()).symbols().contains(name);
        if size.atoms().into_iter().any(is_inside) {
            return Ok(false);
        }
        let mut scaled = Vec::new();
        for term in size.terms() {
            let power = term.factors.iter().find(|(other, _)| other == atom).map_or(0, |(_, power)| *power);
            scaled.push(Term { coefficient: coefficient(term.coefficient.checked_mul(power.into()))?, ..term.clone() });
        }
        let (derivative, _) = Size::from_terms(scaled)?.split_by(atom)?;
        let lowest_at = if self.nonnegative(&derivative, depth) {
            range.low
        } else if range.high != INFINITY && self.nonnegative(&derivative.neg(), depth) {
            range.high
        } else {
            return Ok(false);
        };
        let fixed = self.rewritten(size, self.fuel, &|other| (other == atom).then(|| Size::wide(lowest_at)))?;
        Ok(self.nonnegative(&fixed, depth))
    }
}
