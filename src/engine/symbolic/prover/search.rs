//! Looks for a small example by bisecting ranges. A search that covers the whole region and finds none is a refutation.

use super::region::{FARTHEST, Region};
use crate::engine::budget::Budget;
use crate::engine::symbolic::condition::Condition;
use crate::engine::symbolic::interval::Interval;

/// How far above their minimums the symbols are tried, round after round.
const REACHES: [i128; 6] = [3, 15, 255, 1 << 16, 1 << 32, FARTHEST];

pub(super) enum Outcome {
    /// The low corner of this region meets the condition.
    Found(Box<Region>),
    Nowhere,
    Unknown,
}

#[cfg(test)]
thread_local!(static ENUMERATES: std::cell::Cell<bool> = const { std::cell::Cell::new(true) });

/// Runs `test` with exhaustive search unable to refute anything, as happens on ranges that are too large to enumerate.
#[cfg(test)]
pub(crate) fn without_enumeration<T>(test: impl FnOnce() -> T) -> T {
    ENUMERATES.set(false);
    let outcome = test();
    ENUMERATES.set(true);
    outcome
}

pub(super) fn search(condition: &Condition, region: &Region, fuel: &Budget) -> Outcome {
    let outcome = search_in_rounds(condition, region, fuel);
    #[cfg(test)]
    if matches!(outcome, Outcome::Nowhere) && !ENUMERATES.get() {
        return Outcome::Unknown;
    }
    outcome
}

fn search_in_rounds(condition: &Condition, region: &Region, fuel: &Budget) -> Outcome {
    let Some(region) = region.narrowed(condition, fuel) else { return Outcome::Nowhere };
    let near = |reach: &dyn Fn(usize) -> i128| {
        let mut near = region.clone();
        for (index, (_, range)) in near.0.iter_mut().enumerate() {
            range.high = range.high.min((range.low + reach(index)).min(FARTHEST).max(range.low));
        }
        near
    };
    let (small, large) = REACHES.split_at(2);
    let boxes = |reaches: &'static [i128]| reaches.iter().map(|&reach| near(&|_| reach));
    // Also try one large symbol with the others at their minimums. Such examples are common, and easy to read.
    let axes = (0..region.0.len().min(8)).map(|axis| near(&|index| if index == axis { FARTHEST } else { 0 }));
    for near in boxes(small).chain(axes.filter(|_| region.0.len() > 1)).chain(boxes(large)) {
        let is_whole = near.0 == region.0;
        let share = Budget::new(if is_whole { fuel.left() } else { fuel.left() / 4 });
        let outcome = by_halves(condition, near, &share);
        fuel.spend(share.used());
        if is_whole || matches!(outcome, Outcome::Found(_)) {
            return outcome;
        }
    }
    Outcome::Unknown
}

fn by_halves(condition: &Condition, region: Region, fuel: &Budget) -> Outcome {
    let cost = condition.complexity() + region.0.len() as u64;
    let mut waiting = vec![region];
    let mut outcome = Outcome::Nowhere;
    while let Some(region) = waiting.pop() {
        if !fuel.spend(cost) {
            return Outcome::Unknown;
        }
        let widest = region.0.iter().map(|(_, range)| *range).enumerate().rev().max_by_key(|(_, range)| range.width());
        match (region.decides(condition), widest) {
            (Some(true), _) => return Outcome::Found(region.into()),
            (Some(false), _) => {}
            (None, Some((index, Interval { low, high }))) if low < high => {
                let middle = low + (high - low) / 2;
                waiting.push(region.with(index, Interval::new(middle + 1, high)));
                waiting.push(region.with(index, Interval::new(low, middle)));
            }
            // A point where the value is too large to compute, or divides by zero.
            (None, _) => outcome = Outcome::Unknown,
        }
    }
    outcome
}
