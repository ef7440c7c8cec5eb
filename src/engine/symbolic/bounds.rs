//! Bounds that always hold, as tight as proofs can make them.

use super::condition::Condition;
use super::interval::Interval;
use super::prover::satisfy;
use super::region::{FARTHEST, longest_run};
use super::search::Outcome;
use super::sign::Signs;
use super::size::Size;
use crate::engine::budget::Budget;

/// Tightening is a courtesy, so it gets far fewer steps than a proof that an answer needs.
const MOST_STEPS: u64 = 3000;

impl Signs<'_> {
    pub fn tight_interval(&self, size: &Size) -> Interval {
        if size.is_plain() {
            return self.region.interval(size);
        }
        Interval::new(self.tight_low(size), -self.tight_low(&size.neg()))
    }

    fn tight_low(&self, size: &Size) -> i128 {
        let known = self.region.interval(size).low;
        let corners = [self.region.low_corner(), self.region.high_corner()];
        let reached = corners.iter().map(|corner| corner.interval(size).high).fold(FARTHEST, i128::min);
        let holds = |low: i128| self.at_least(size, &Size::wide(low));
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
