//! Shortens a condition for people, without changing where in its scope it holds.

use super::condition::Condition;
use super::interval::Interval;
use super::prover::{Prover, satisfy};
use super::region::Region;
use super::search::Outcome;
use super::sign::Signs;
use super::size::{Atom, Function, Size};
use crate::engine::budget::Budget;
use crate::engine::error::Result;

impl Prover<'_> {
    pub(crate) fn readable(self, condition: &Condition) -> Result<Condition> {
        let mut divisions = Vec::new();
        condition.visit_sizes(&mut |size| divisions.push(size.is_defined()));
        if !self.proves(&Condition::try_all(divisions)?)? {
            // A guard against dividing by zero can look needless, but Python needs it.
            return Ok(condition.clone());
        }
        let region = Region::of_condition(self.scope, condition);
        let reduced = self.fuelled(|fuel| Signs { region: &region, fuel }.reduced(condition))?;
        let reduced = reduced.unwrap_or_else(|_| condition.clone());
        self.fuelled(|fuel| Shortener { region: &region, fuel }.shortened(&reduced, &true.into()))
    }
}

struct Shortener<'a> {
    region: &'a Region,
    fuel: &'a Budget,
}

impl Shortener<'_> {
    fn is_impossible(&self, condition: &Condition, region: &Region) -> bool {
        // One hard question must leave fuel for the others.
        let share = Budget::new(self.fuel.left() / 2);
        let outcome = satisfy(condition, region, &share);
        self.fuel.spend(share.used());
        matches!(outcome, Outcome::Nowhere)
    }

    /// A condition that agrees with this one wherever `given` holds.
    fn shortened(&self, condition: &Condition, given: &Condition) -> Condition {
        if !self.fuel.spend(condition.parts() + given.parts()) {
            return condition.clone();
        }
        let shorter = match condition {
            Condition::Constant(_) => return condition.clone(),
            _ if self.is_impossible(&given.clone().and(condition.clone()), self.region) => return false.into(),
            _ if self.is_impossible(&given.clone().and(!condition.clone()), self.region) => return true.into(),
            Condition::Compare(size, _) => {
                self.without_calls(condition, size, given).unwrap_or_else(|| condition.clone())
            }
            Condition::All(members) => self.shortened_members(true, members.to_vec(), given),
            Condition::Any(members) => self.shortened_members(false, members.to_vec(), given),
        };
        let as_ranges = self.as_ranges(&shorter, true).or_else(|| self.as_ranges(&shorter, false));
        as_ranges.filter(|ranges| ranges.parts() <= shorter.parts() + 2).unwrap_or(shorter)
    }

    /// A shorter form of a comparison with one `min` or `max`, or with several `//`.
    fn without_calls(&self, comparison: &Condition, size: &Size, given: &Condition) -> Option<Condition> {
        let calls: Vec<_> = size.atoms().into_iter().filter(|atom| matches!(atom, Atom::Call(..))).collect();
        let other = match calls.as_slice() {
            [atom @ Atom::Call(function @ (Function::Min | Function::Max), arguments)] => {
                let signs = Signs { region: self.region, fuel: self.fuel };
                let cases =
                    arguments.iter().map(|winner| signs.where_winning(comparison, atom, *function, arguments, winner));
                self.shortened(&Condition::try_any(cases).ok()?, given)
            }
            [_, _, ..] => {
                // `h*w == 256*(h // 16)*(w // 16)` says that both divide evenly.
                let divides = |atom: &Atom| {
                    let (dividend, divisor) = atom.as_floor()?;
                    Condition::equal(dividend, &Size::from(atom.clone()).mul(&Size::wide(divisor)).ok()?).ok()
                };
                let even = Condition::all(calls.into_iter().map(divides).collect::<Option<Vec<_>>>()?);
                let uneven = even.conjuncts().iter().map(|divides| comparison.clone().and(!divides.clone()));
                let mut differences = uneven.chain([even.clone().and(!comparison.clone())]);
                return differences
                    .all(|difference| self.is_impossible(&difference, self.region))
                    .then(|| even.clone());
            }
            _ => return None,
        };
        (other.parts() < comparison.parts()).then_some(other)
    }

    /// A member matters only where the others have not settled the outcome.
    fn shortened_members(&self, is_all: bool, mut members: Vec<Condition>, given: &Condition) -> Condition {
        for index in (0..members.len()).rev() {
            if !self.fuel.spend(members.len() as u64) {
                break;
            }
            let member = std::mem::replace(&mut members[index], is_all.into());
            let others = Condition::join(is_all, members.iter().cloned());
            members[index] = self.shortened(&member, &given.clone().and(if is_all { others } else { !others }));
        }
        Condition::join(is_all, members)
    }

    /// The condition as plain limits on symbols, if the values where it is `outcome` form a box.
    fn as_ranges(&self, condition: &Condition, outcome: bool) -> Option<Condition> {
        let inside = if outcome { condition.clone() } else { !condition.clone() };
        let narrow = self.tight_box(&inside)?;
        if narrow.0 == self.region.0 || !self.is_impossible(&!inside, &narrow) {
            return None;
        }
        let limits = narrow.0.iter().zip(&self.region.0).map(|((name, new), (_, old))| {
            let (symbol, low, high) = (Size::symbol(name.clone()), Size::wide(new.low), Size::wide(new.high));
            // `b == 1` reads better than `b <= 1` where 1 is the minimum.
            let from = match new.low - old.low {
                0 => true.into(),
                1 if !outcome => !Condition::equal(&symbol, &Size::wide(old.low))?,
                _ => Condition::at_least(&symbol, &low)?,
            };
            let to = if new.high < old.high { Condition::at_least(&high, &symbol)? } else { true.into() };
            if low == high && new != old { Condition::equal(&symbol, &low) } else { Ok(from.and(to)) }
        });
        let ranges = Condition::try_all(limits).ok()?;
        Some(if outcome { ranges } else { !ranges })
    }

    /// A box around the values that meet the condition. Intervals can be too coarse to find its end, as in
    /// `min(s, 512) == s`, so the numbers in the condition are tried as ends too.
    fn tight_box(&self, condition: &Condition) -> Option<Region> {
        let mut narrow = self.region.narrowed(condition, self.fuel)?;
        let mut ends = std::collections::BTreeSet::from([1]);
        condition.visit_sizes(&mut |size| {
            size.visit_atoms(&mut |atom| {
                if let Atom::Call(_, arguments) = atom {
                    ends.extend(arguments.iter().filter_map(|argument| i64::try_from(argument.constant().abs()).ok()));
                }
            });
        });
        for index in 0..narrow.0.len() {
            for end in ends.iter().map(|&end| i128::from(end)) {
                let Interval { low, high } = narrow.0[index].1;
                let is_empty = |low, high| self.is_impossible(condition, &narrow.with(index, Interval::new(low, high)));
                if !self.fuel.spend(narrow.0.len() as u64) {
                    return None;
                } else if (low..high).contains(&end) && is_empty(end + 1, high) {
                    narrow.0[index].1.high = end;
                } else if low < end && end <= high && is_empty(low, end - 1) {
                    narrow.0[index].1.low = end;
                }
            }
        }
        Some(narrow)
    }
}
