//! The one question that every proof asks: does a condition hold anywhere in a region?

use super::refute::refutes;
use super::region::Region;
use super::search::{Outcome, search};
use crate::engine::budget::Budget;
use crate::engine::symbolic::condition::Condition;

/// In a region this small, trying the points costs less than a proof that fails.
const MOST_POINTS_TRIED_FIRST: i128 = 32;

/// Whether the condition holds somewhere. The cheapest methods go first: sample points, refutation rules, then a
/// search.
pub(super) fn satisfy(condition: &Condition, region: &Region, fuel: &Budget) -> Outcome {
    let cost = condition.complexity() + region.0.len() as u64;
    if !fuel.spend(cost) {
        return Outcome::Unknown;
    }
    if region.decides(condition) == Some(false) {
        return Outcome::Nowhere;
    }
    if let Some(point) = sample_point(condition, region, fuel) {
        return Outcome::Found(point.into());
    }
    let points =
        region.0.iter().fold(1_i128, |points, (_, range)| points.saturating_mul(range.width().saturating_add(1)));
    if points <= MOST_POINTS_TRIED_FIRST {
        match search(condition, region, fuel) {
            Outcome::Unknown => {}
            outcome => return outcome,
        }
    }
    let share = Budget::new(fuel.left() * 2 / 3);
    let is_refuted = refutes(condition, region, &share);
    fuel.spend(share.used());
    if is_refuted { Outcome::Nowhere } else { search(condition, region, fuel) }
}

/// The first of the low corner, the typical point and the high corner at which the condition holds.
pub(super) fn sample_point(condition: &Condition, region: &Region, fuel: &Budget) -> Option<Region> {
    let cost = condition.complexity() + region.0.len() as u64;
    let picks = [Region::low_corner, Region::typical_point, Region::high_corner];
    picks.into_iter().map(|pick| pick(region)).find(|point| fuel.spend(cost) && point.decides(condition) == Some(true))
}
