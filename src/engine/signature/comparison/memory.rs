//! How the memory that a request takes has changed, at the largest requests that both models accept.

use super::evidence::Evidence;
use super::example::{Example, Verdict};
use super::matching::Absent;
use super::proof::has_elements;
use super::region::Region;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::signature::definition::Signature;
use crate::engine::symbolic::{Condition, Name, Size};

/// A bound past this, such as the one below which floats hold a size exactly, is no size that a request reaches.
const MOST_REACHED: i64 = 1 << 20;
/// A size with no limit is tried at its least, and at this.
const LARGE: i64 = 1024;
/// Where sizes share a limit, as `past + seq <= 1024` is shared, each of the first few gets all of it in turn.
const MOST_ORDERS: usize = 4;
/// How far below its bound a size is tried, for conditions such as `height % 32 == 0`.
const MOST_STEPS_DOWN: i64 = 64;

pub(crate) struct MemoryChange {
    pub old_nbytes: i64,
    pub new_nbytes: i64,
    /// Whether the bytes are the peak of activations, since a model does not say what its runtime adds.
    pub is_peak: bool,
    pub example: Example,
}

pub(super) struct MemoryProbe<'p> {
    pub old: &'p Signature,
    pub new: &'p Signature,
    pub evidence: &'p Evidence<'p>,
    pub budget: &'p Budget,
}

impl MemoryProbe<'_> {
    /// The change at whichever of the largest requests has grown most. `None` if none has a figure in both models.
    pub fn worst_change(&self, common: &Region) -> Result<Option<MemoryChange>> {
        let mut region = common.fork()?;
        for port in &self.old.inputs {
            region.narrow(&has_elements(port)?)?;
        }
        let symbols = self.old.input_symbols();
        let mut order = Vec::from_iter(symbols.iter().cloned());
        let mut worst: Option<MemoryChange> = None;
        for without_limit in [None, Some(LARGE)] {
            for _ in 0..order.len().clamp(1, MOST_ORDERS) {
                let point = largest(&region, &order, without_limit)?.point(&symbols)?;
                let example = point.and_then(|point| self.evidence.example_without(&Absent::new(), &point, None));
                if let Some(change) = example.map(|example| self.change_at(example)).transpose()?.flatten()
                    && worst.as_ref().is_none_or(|worst| change.has_grown_more_than(worst))
                {
                    worst = Some(change);
                }
                let first = order.len().min(1);
                order.rotate_left(first);
            }
        }
        Ok(worst)
    }

    fn change_at(&self, example: Example) -> Result<Option<MemoryChange>> {
        let (Verdict::Accepted(old), Verdict::Accepted(new)) =
            (example.verdict(self.old, self.budget)?, example.verdict(self.new, self.budget)?)
        else {
            return Ok(None);
        };
        let is_peak = self.old.working_nbytes.is_empty() || self.new.working_nbytes.is_empty();
        let figures = match is_peak {
            true => old.most_peak_nbytes.zip(new.most_peak_nbytes),
            false => old.most_working_nbytes.zip(new.most_working_nbytes),
        };
        Ok(figures.map(|(old_nbytes, new_nbytes)| MemoryChange { old_nbytes, new_nbytes, is_peak, example }))
    }
}

impl MemoryChange {
    fn has_grown_more_than(&self, other: &Self) -> bool {
        i128::from(self.new_nbytes) * i128::from(other.old_nbytes)
            > i128::from(other.new_nbytes) * i128::from(self.old_nbytes)
    }
}

/// The part of a region in which each symbol in turn is as large as it can be.
fn largest<'a>(region: &Region<'a>, order: &[Name], without_limit: Option<i64>) -> Result<Region<'a>> {
    let mut region = region.fork()?;
    for name in order {
        let limit = region.upper_bound(name)?.filter(|&limit| limit <= MOST_REACHED);
        let Some(target) = limit.or(without_limit) else { continue };
        for value in (target - MOST_STEPS_DOWN..=target).rev().filter(|&value| value >= region.range(name).min) {
            if let Some(part) = region.part(&Condition::is(&Size::symbol(name.clone()), value)?)? {
                region = part;
                break;
            }
        }
    }
    Ok(region)
}
