//! Bounds that always hold, as tight as proofs can make them.

use super::region::{FARTHEST, longest_run};
use super::satisfy::satisfy;
use super::search::Outcome;
use super::sign::{MOST_FACTS, Signs};
use crate::engine::budget::Budget;
use crate::engine::size::Size;
use crate::engine::symbolic::condition::Condition;
use crate::engine::symbolic::interval::{INFINITY, Interval};

/// Any bound is sound, and tightening is optional. So it gets far fewer steps than a proof that an answer needs.
const MOST_STEPS: u64 = 3000;

impl Signs<'_> {
    pub fn tight_interval(&self, size: &Size) -> Interval {
        let by_ranges = match size.is_plain() {
            true => self.region.interval(size),
            false => Interval::new(self.tight_low(size), -self.tight_low(&size.neg())),
        };
        if self.known.is_empty() {
            return by_ranges;
        }
        let low = self.low_by_facts(size, MOST_FACTS);
        let high = -self.low_by_facts(&size.neg(), MOST_FACTS);
        Interval::new(by_ranges.low.max(low), by_ranges.high.min(high))
    }

    fn low_by_facts(&self, size: &Size, facts: u32) -> i128 {
        let estimates = self.lower_estimates(size).take_while(|_| facts > 0).map(|(lower, scale)| {
            match self.low_by_facts(&lower, facts - 1) {
                low if low == -INFINITY => low,
                low => -(-low).div_euclid(scale),
            }
        });
        estimates.fold(self.region.interval(size).low, i128::max)
    }

    fn tight_low(&self, size: &Size) -> i128 {
        let known = self.region.interval(size).low;
        let corners = [self.region.low_corner(), self.region.high_corner()];
        let reached = corners.iter().map(|corner| corner.interval(size).high).fold(FARTHEST, i128::min);
        let holds = |low: i128| Signs::new(self.region, self.fuel).at_least(size, &Size::wide(low));
        let start = known.max(-FARTHEST);
        if start >= reached || (start != known && !holds(start)) {
            known
        } else if holds(reached) || self.never_falls_below(size, reached) {
            reached
        } else {
            start + longest_run(reached - start, |gain| holds(start + gain))
        }
    }

    fn never_falls_below(&self, size: &Size, low: i128) -> bool {
        let share = Budget::new(MOST_STEPS);
        let falls = Condition::greater(&Size::wide(low), size).map(|falls| satisfy(&falls, self.region, &share));
        self.fuel.spend(share.used());
        matches!(falls, Ok(Outcome::Nowhere))
    }
}
