//! The largest value of a symbol at which a condition holds, whatever the other symbols are.

use super::queries::Prover;
use super::region::{FARTHEST, Region};
use super::satisfy::satisfy;
use super::search::Outcome;
use super::sign::Signs;
use crate::engine::error::Result;
use crate::engine::limits::MAX_PROOF_STEPS;
use crate::engine::size::{Name, Size};
use crate::engine::symbolic::condition::Condition;
use crate::engine::symbolic::interval::{INFINITY, Interval};

/// The steps after which the search for the value gives up.
const MOST_STEPS: u64 = 8 * MAX_PROOF_STEPS;

#[derive(Debug, PartialEq)]
pub(crate) enum Largest {
    Value(i64),
    /// The condition holds at no value of the symbol.
    NoValue,
    /// The symbol has no maximum, and the condition sets no limit on it that fits in 63 bits.
    Unbounded,
    NotProved,
}

impl Prover<'_> {
    /// The largest value of `name` at which the condition holds for all values of the other symbols. Only values that
    /// meet the facts count.
    pub(crate) fn largest(self, name: &Name, condition: &Condition) -> Result<Largest> {
        let facts = self.facts_about(|| condition.symbols().into_iter().chain([name.clone()]).collect())?;
        if facts == true.into() {
            return self.largest_in_ranges(name, condition);
        }
        let is_own = |fact: &Condition| fact.symbols().iter().all(|other| other == name);
        let (own, joint): (Vec<_>, Vec<_>) = facts.conjuncts().iter().cloned().partition(is_own);
        let wanted = Condition::all(own).and((!Condition::all(joint)).or(condition.clone()));
        Ok(match self.largest_in_ranges(name, &wanted)? {
            // `wanted` is vacuously true where the other symbols cannot meet the facts, so check that some point with
            // this value does meet them.
            Largest::Value(value) if self.example(&Condition::is(&Size::symbol(name.clone()), value)?)?.is_some() => {
                Largest::Value(value)
            }
            Largest::NoValue => Largest::NoValue,
            _ => Largest::NotProved,
        })
    }

    /// A counterexample-guided search that ignores the facts. Each counterexample fixes the other symbols, and so gives
    /// a condition on `name` alone that the answer must meet. The next candidate is the largest value that meets all
    /// such conditions.
    fn largest_in_ranges(self, name: &Name, condition: &Condition) -> Result<Largest> {
        let symbol = Size::symbol(name.clone());
        let mut sizes = vec![&symbol];
        condition.visit_sizes(&mut |size| sizes.push(size));
        let region = Region::of_sizes(self.scope, sizes);
        let Some(index) = region.position(name) else { return Ok(Largest::NotProved) };
        let range = region.0[index].1;
        let at = |others: Region| {
            let region = others.with(index, range);
            self.fuelled(|fuel| Signs::new(&region, fuel).reduced(condition).unwrap_or(true.into()))
        };
        let far = region.stepped(|other| if region.0[other].1.high == INFINITY { 1 << 60 } else { INFINITY });
        let mut necessary = Condition::all([at(far)?, at(region.high_corner())?, at(region.low_corner())?]);
        let mut top = range.high.min(FARTHEST);
        let last_step = self.budget.used() + MOST_STEPS;
        while self.budget.used() < last_step {
            let line = Region(smallvec::smallvec![(name.clone(), Interval::new(range.low, top))]);
            let candidate = match self.highest(&necessary, line, last_step)? {
                Largest::Value(candidate) => candidate,
                other => return Ok(other),
            };
            top = candidate.into();
            let fixed = region.with(index, Interval::point(top));
            match self.fuelled(|fuel| satisfy(&!condition.clone(), &fixed, fuel))? {
                Outcome::Nowhere if range.high != INFINITY => return Ok(Largest::Value(candidate)),
                Outcome::Nowhere => {
                    // The search covered only 63 bits, but the range has no maximum, so larger values must be ruled out
                    // too.
                    let beyond = region.with(index, Interval::new(FARTHEST + 1, INFINITY));
                    return Ok(match self.fuelled(|fuel| satisfy(&necessary, &beyond, fuel))? {
                        Outcome::Nowhere => Largest::Value(candidate),
                        _ if top > FARTHEST / 2 => Largest::Unbounded,
                        _ => Largest::NotProved,
                    });
                }
                Outcome::Found(counterexample) => necessary = necessary.and(at(counterexample.low_corner())?),
                Outcome::Unknown => break,
            }
        }
        Ok(Largest::NotProved)
    }

    /// The highest value that meets the condition in `line`, a region of one symbol, found by bisection.
    fn highest(self, condition: &Condition, line: Region, last_step: u64) -> Result<Largest> {
        let Interval { mut low, mut high } = line.0[0].1;
        let mut best = Largest::NoValue;
        while low <= high {
            let middle = low + (high - low + 1) / 2;
            let upper_half = line.with(0, Interval::new(middle, high));
            match self.fuelled(|fuel| satisfy(condition, &upper_half, fuel))? {
                _ if self.budget.used() >= last_step => return Ok(Largest::NotProved),
                Outcome::Found(found) => {
                    low = found.0[0].1.low + 1;
                    best = i64::try_from(low - 1).map_or(Largest::NotProved, Largest::Value);
                }
                Outcome::Nowhere => high = middle - 1,
                Outcome::Unknown => return Ok(Largest::NotProved),
            }
        }
        Ok(best)
    }
}
