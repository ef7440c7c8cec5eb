//! Shortens a condition for people, without changing where it holds among the values that meet the facts.

use super::queries::Prover;
use super::region::Region;
use super::satisfy::satisfy;
use super::search::{Outcome, search};
use super::sign::Signs;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Function, Size};
use crate::engine::symbolic::condition::{Condition, Relation};
use crate::engine::symbolic::interval::Interval;

const GLANCE_STEPS: u64 = 1200;

impl Prover<'_> {
    pub(crate) fn readable(self, condition: &Condition) -> Result<Condition> {
        if !self.proves(&condition.is_defined()?)? {
            // The condition may guard against dividing by zero. Shortening could drop the guard, which Python needs to
            // evaluate the text.
            return Ok(condition.clone());
        }
        let has_facts = self.facts.is_some_and(|facts| facts.count() > 0);
        let condition = if has_facts { &self.simplify_condition(condition)? } else { condition };
        let given = self.facts_about(|| condition.symbols())?;
        let region = Region::of_condition(self.scope, &given.clone().and(condition.clone()));
        let reduced = self.reduced(condition)?;
        self.fuelled(|fuel| Shortener { region: &region, fuel }.shortened(&reduced, &given))
    }
}

struct Shortener<'a> {
    region: &'a Region,
    fuel: &'a Budget,
}

impl Shortener<'_> {
    fn is_impossible(&self, condition: &Condition, region: &Region) -> bool {
        // Most of these conditions have an example at small values, and a quick search costs far less than a failed
        // proof.
        let glance = Budget::new(GLANCE_STEPS.min(self.fuel.left() / 8));
        let is_possible = matches!(search(condition, region, &glance), Outcome::Found(_));
        self.fuel.spend(glance.used());
        if is_possible {
            return false;
        }
        // One hard question must leave fuel for the others.
        let share = Budget::new(self.fuel.left() / 2);
        let outcome = satisfy(condition, region, &share);
        self.fuel.spend(share.used());
        matches!(outcome, Outcome::Nowhere)
    }

    /// A shorter condition that agrees with `condition` wherever `given` holds.
    fn shortened(&self, condition: &Condition, given: &Condition) -> Condition {
        if !self.fuel.spend(condition.complexity() + given.complexity()) {
            return condition.clone();
        }
        let shorter = match condition {
            Condition::Constant(_) => return condition.clone(),
            _ if self.is_impossible(&given.clone().and(condition.clone()), self.region) => return false.into(),
            _ if self.is_impossible(&given.clone().and(!condition.clone()), self.region) => return true.into(),
            Condition::Compare(size, relation) => as_divisibility(size, *relation, self.fuel)
                .or_else(|| self.without_calls(condition, size, given))
                .unwrap_or_else(|| condition.clone()),
            Condition::All(members) => self.shortened_members(true, members.to_vec(), given),
            Condition::Any(members) => self.shortened_members(false, members.to_vec(), given),
        };
        let as_ranges = self.as_ranges(&shorter, true).or_else(|| self.as_ranges(&shorter, false));
        as_ranges.filter(|ranges| ranges.complexity() <= shorter.complexity() + 2).unwrap_or(shorter)
    }

    /// A shorter form of a comparison with one `min` or `max`, or with several `//`.
    fn without_calls(&self, comparison: &Condition, size: &Size, given: &Condition) -> Option<Condition> {
        let calls: Vec<_> = size.atoms().into_iter().filter(|atom| matches!(atom, Atom::Call(..))).collect();
        let other = match calls.as_slice() {
            [atom @ Atom::Call(function @ (Function::Min | Function::Max), arguments)] => {
                let signs = Signs::new(self.region, self.fuel);
                let cases =
                    arguments.iter().map(|winner| signs.where_winning(comparison, atom, *function, arguments, winner));
                self.shortened(&Condition::try_any(cases).ok()?, given)
            }
            [_, _, ..] => {
                // Try "every division is exact", which is what `h*w == 256*(h // 16)*(w // 16)` means.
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
        (other.complexity() < comparison.complexity()).then_some(other)
    }

    /// Shortens each member of an `and` or `or`, on the premise that the other members have not decided the outcome.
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
            let symbol = Size::symbol(name.clone());
            let low = Size::wide(new.low);
            let high = Size::wide(new.high);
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

    /// A box around the values that meet the condition. Interval arithmetic can be too coarse to find the box's edges,
    /// as in `min(s, 512) == s`, so the constants in the condition are tried as edges too.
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

/// Rewrites a comparison that only tests divisibility by a number into the form that prints as `h % 4 == 0`.
fn as_divisibility(size: &Size, relation: Relation, fuel: &Budget) -> Option<Condition> {
    (relation != Relation::NonNegative).then_some(())?;
    let (whole, divisor) = rounded_to_itself(size, fuel).or_else(|| rounded_both_ways(size, fuel))?;
    let rounded = whole.floor_div(&Size::wide(divisor), fuel).ok()?.mul(&Size::wide(divisor)).ok()?;
    Condition::compare(whole.sub(&rounded).ok()?, relation).ok()
}

/// Matches a value minus its rounding to a multiple: `4*((h + 3) // 4) - h` gives `(h, 4)`. The difference is 0 exactly
/// when `h` is a multiple of 4, whichever way it is rounded.
fn rounded_to_itself(size: &Size, fuel: &Budget) -> Option<(Size, i128)> {
    size.atoms().into_iter().find_map(|atom| {
        let (dividend, divisor) = atom.as_floor().filter(|_| fuel.spend(4 * size.complexity()))?;
        let (slope, rest) = size.split_by(atom).ok()?;
        let slope = slope.as_wide().filter(|slope| slope.abs() > 1)?;
        let whole = if slope < 0 { rest } else { rest.neg() };
        let step = slope.abs();
        // If `h` is a quotient itself, the normal form has merged the two divisions.
        let is_rounded = match dividend.sub(&whole).ok()?.as_wide() {
            Some(shift) => step == divisor && (1..step).contains(&shift),
            None => whole.add(&Size::wide(step - 1)).ok()?.floor_div(&Size::wide(step), fuel).ok()?.as_atom()? == atom,
        };
        is_rounded.then_some((whole, step))
    })
}

/// Matches the difference between a quotient rounded up and rounded down, which is 0 exactly when the division is
/// exact. `(h + 1) // 2 - h // 2` gives `(h, 2)`, and `(h + 4) // 8 - h // 8` gives `(h // 4, 2)`.
fn rounded_both_ways(size: &Size, fuel: &Budget) -> Option<(Size, i128)> {
    let [first, second] = size.terms() else { return None };
    let (plus, minus) = if first.coefficient > 0 { (first, second) } else { (second, first) };
    let ([(a, 1)], [(b, 1)]) = (plus.factors.as_slice(), minus.factors.as_slice()) else { return None };
    let (a, divisor) = a.as_floor()?;
    let (b, other) = b.as_floor()?;
    (divisor == other && (plus.coefficient, minus.coefficient) == (1, -1)).then_some(())?;
    let a = a.add(&Size::wide(size.constant().checked_mul(divisor)?)).ok()?;
    let gap = a.sub(b).ok()?.as_wide()?;
    let unit = divisor.checked_sub(gap.checked_abs()?).filter(|&unit| gap != 0 && unit > 0 && divisor % unit == 0)?;
    Some((if gap > 0 { b } else { &a }.floor_div(&Size::wide(unit), fuel).ok()?, divisor / unit))
}
