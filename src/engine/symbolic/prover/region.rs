//! A box of symbol values, and what intervals say about expressions inside it.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::engine::budget::Budget;
use crate::engine::size::{Atom, Function, Name, Size};
use crate::engine::symbolic::condition::{Condition, Relation};
use crate::engine::symbolic::interval::{INFINITY, Interval};
use crate::engine::symbolic::scope::{Range, Scope};

/// A value for each symbol of a condition.
pub(crate) type Point = BTreeMap<String, i64>;

/// The largest value that is tried as an example.
pub(super) const FARTHEST: i128 = i64::MAX as i128;

/// Up to this many symbols, a linear scan is quicker than a binary search.
const FEW_SYMBOLS: usize = 8;

/// An interval for each symbol, sorted by name. Every interval has a finite low end.
#[derive(Clone)]
pub(super) struct Region(pub SmallVec<[(Name, Interval); 4]>);

impl Region {
    pub fn of_sizes<'a>(scope: &Scope, sizes: impl IntoIterator<Item = &'a Size>) -> Self {
        let mut names: SmallVec<[&Name; 8]> = SmallVec::new();
        sizes.into_iter().for_each(|size| size.visit_symbols(&mut |name| names.push(name)));
        names.sort_unstable();
        names.dedup();
        let ranges = names.into_iter().map(|name| {
            let Range { min, max } = scope.get(name).copied().unwrap_or(Range::ANY);
            (name.clone(), Interval::new(min.into(), max.map_or(INFINITY, i128::from)))
        });
        Self(ranges.collect())
    }

    pub fn of_condition(scope: &Scope, condition: &Condition) -> Self {
        let mut sizes: SmallVec<[&Size; 8]> = SmallVec::new();
        condition.visit_sizes(&mut |size| sizes.push(size));
        Self::of_sizes(scope, sizes)
    }

    pub fn position(&self, name: &Name) -> Option<usize> {
        // The names in a region are nearly always clones of those in its sizes, and comparing their text is slow.
        let same_allocation = self.0.iter().take(FEW_SYMBOLS).position(|(other, _)| Name::ptr_eq(other, name));
        same_allocation.or_else(|| self.0.binary_search_by(|(other, _)| other.cmp(name)).ok())
    }

    pub fn with(&self, index: usize, interval: Interval) -> Self {
        let mut changed = self.clone();
        changed.0[index].1 = interval;
        changed
    }

    /// A one-point region that puts each symbol `step(index)` above its minimum, but not past its maximum.
    pub fn stepped(&self, step: impl Fn(usize) -> i128) -> Self {
        let value = |index, range: &Interval| {
            range.low.saturating_add(step(index)).min(range.high).min(FARTHEST).max(range.low)
        };
        Self(
            self.0
                .iter()
                .enumerate()
                .map(|(i, (name, range))| (name.clone(), Interval::point(value(i, range))))
                .collect(),
        )
    }

    /// The part of the region from a point in it upwards.
    pub fn above(&self, point: &Self) -> Self {
        let mut above = self.clone();
        above.0.iter_mut().zip(&point.0).for_each(|((_, range), (_, start))| range.low = start.low);
        above
    }

    pub fn low_corner(&self) -> Self {
        self.stepped(|_| 0)
    }

    /// Every symbol at its maximum, or very large if it has none.
    pub fn high_corner(&self) -> Self {
        self.stepped(|index| if self.0[index].1.high == INFINITY { 1 << 20 } else { INFINITY })
    }

    /// A point with no coincidences: sizes are not 0 or 1 and differ, as far as the ranges allow.
    pub fn typical_point(&self) -> Self {
        self.stepped(|index| 6 + 4 * index as i128)
    }

    /// A few points at which the symbols stand in different orders and ratios.
    pub fn scattered_points(&self) -> impl Iterator<Item = Self> {
        const STEPS: [i128; 7] = [2, 37, 10, 61, 23, 5, 97];
        (1..STEPS.len()).map(|point| self.stepped(|symbol| STEPS[(point * symbol + point) % STEPS.len()]))
    }

    /// The low corner as a `Point`, if its values fit in an `i64`.
    pub fn to_point(&self) -> Option<Point> {
        self.0.iter().map(|(name, range)| Some((name.to_string(), range.low.try_into().ok()?))).collect()
    }

    pub fn atom_interval(&self, atom: &Atom) -> Interval {
        match atom {
            Atom::Symbol(name) => self.position(name).map_or(Interval::EVERYTHING, |index| self.0[index].1),
            Atom::Call(function, arguments) => {
                let combine = match function {
                    Function::Floor => Interval::floor_div,
                    Function::Min => Interval::min,
                    Function::Max => Interval::max,
                };
                arguments.iter().map(|argument| self.interval(argument)).reduce(combine).unwrap_or(Interval::EVERYTHING)
            }
        }
    }

    /// An interval that contains every value of the size in this region. It is exact in a region of one point.
    pub fn interval(&self, size: &Size) -> Interval {
        size.terms().iter().fold(Interval::point(size.constant()), |sum, term| {
            let factors = term.factors.iter().map(|(atom, power)| self.atom_interval(atom).pow(*power));
            sum.add(factors.fold(Interval::point(term.coefficient), Interval::mul))
        })
    }

    /// Whether the condition is true throughout the region or false throughout it, if interval arithmetic can tell.
    pub fn decides(&self, condition: &Condition) -> Option<bool> {
        match condition {
            Condition::Constant(holds) => Some(*holds),
            Condition::Compare(size, relation) => {
                let Interval { low, high } = self.interval(size);
                match relation {
                    Relation::NonNegative => (low >= 0 || high < 0).then_some(low >= 0),
                    _ if low > 0 || high < 0 => Some(*relation == Relation::NonZero),
                    _ => (low == high).then_some(*relation == Relation::Zero),
                }
            }
            Condition::All(members) | Condition::Any(members) => {
                let decisive = matches!(condition, Condition::Any(_));
                let mut outcome = Some(!decisive);
                for member in members.iter() {
                    match self.decides(member) {
                        Some(holds) if holds == decisive => return Some(decisive),
                        Some(_) => {}
                        None => outcome = None,
                    }
                }
                outcome
            }
        }
    }

    /// The region with the ends of each range trimmed where the condition is false. `None` if it is false everywhere.
    pub fn narrowed(&self, condition: &Condition, fuel: &Budget) -> Option<Self> {
        if self.decides(condition) == Some(false) {
            return None;
        }
        let mut region = self.clone();
        let cost = condition.complexity();
        for index in 0..region.0.len() {
            let Interval { mut low, mut high } = region.0[index].1;
            if low == high || low > FARTHEST {
                continue;
            }
            let mut is_false = |low, high| {
                region.0[index].1 = Interval::new(low, high);
                fuel.spend(cost) && region.decides(condition) == Some(false)
            };
            let top = high.min(FARTHEST);
            low += longest_run(top - low + 1, |length| is_false(low, low + length - 1));
            if low > high {
                return None;
            }
            let cut = longest_run(top - low + 1, |length| is_false(top - length + 1, high));
            if cut > 0 {
                high = top - cut;
            }
            if low > high {
                return None;
            }
            region.0[index].1 = Interval::new(low, high);
        }
        Some(region)
    }
}

/// A length up to `most` that passes the test, or 0. It is the longest such length if the test is monotonic.
pub(super) fn longest_run(most: i128, mut passes: impl FnMut(i128) -> bool) -> i128 {
    let mut good = 0;
    let mut bad = 1;
    // Most runs are empty or short, so search upwards from 1 before bisecting.
    while bad <= most && passes(bad) {
        (good, bad) = (bad, (bad + 1).saturating_mul(bad));
    }
    bad = bad.min(most + 1);
    while bad - good > 1 {
        let middle = good + (bad - good) / 2;
        if passes(middle) { good = middle } else { bad = middle }
    }
    good
}
