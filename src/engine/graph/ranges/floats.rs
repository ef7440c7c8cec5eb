//! The range of a float tensor's elements. Some indices pass through floats, as T5's position buckets do.

use std::ops::Range;

use super::span::Span;
use crate::engine::context::Context;
use crate::engine::error::Result;

/// Far more than one float32 operation rounds by, as a share of its result.
const ROUNDING_ERROR: f64 = 1e-5;
/// Outside these magnitudes, a float32 may overflow or vanish.
const SAFE_MAGNITUDES: Range<f64> = 1e-30..1e30;

/// Bounds on elements that are all finite. An operation gives `None` if its result may not be.
#[derive(Clone, Copy)]
pub(crate) struct FloatRange {
    least: f64,
    greatest: f64,
}

impl FloatRange {
    pub fn of_constant(value: f64) -> Option<Self> {
        value.is_finite().then_some(Self { least: value, greatest: value })
    }

    /// The range of integers in this span, which their dtype keeps within `limits`.
    pub fn of_integers(cx: &Context, span: &Span, limits: (i64, i64)) -> Result<Self> {
        let least = cx.prover().bounds(&span.least)?.lower.unwrap_or(limits.0);
        let greatest = cx.prover().bounds(&span.greatest)?.upper.unwrap_or(limits.1);
        // The ends of a span with no elements may have crossed.
        Ok(Self { least: least as f64, greatest: greatest.max(least) as f64 })
    }

    /// The span after a cast to an integer, if every element's magnitude is below `2**bits`.
    pub fn truncated(self, bits: i32) -> Option<Span> {
        let fits = self.least.abs().max(self.greatest.abs()) < 2_f64.powi(bits);
        fits.then(|| Span::between((self.least as i64).into(), (self.greatest as i64).into()))
    }

    /// The range of elements that are each within one of the two.
    pub fn hull(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    /// The range after a cast to a float type.
    pub fn converted(self) -> Option<Self> {
        Self::around([self.least, self.greatest])
    }

    pub fn negated(self) -> Option<Self> {
        Self::around([-self.least, -self.greatest])
    }

    pub fn absolute(self) -> Option<Self> {
        let nearest_to_zero = self.least.max(-self.greatest).max(0.0);
        Self::around([nearest_to_zero, self.least.abs(), self.greatest.abs()])
    }

    /// The range after rounding up, down or to the nearest integer.
    pub fn rounded(self) -> Option<Self> {
        Self::around([self.least.floor(), self.greatest.ceil()])
    }

    pub fn logarithm(self) -> Option<Self> {
        Self::around([self.least.ln(), self.greatest.ln()])
    }

    pub fn square_root(self) -> Option<Self> {
        Self::around([self.least.sqrt(), self.greatest.sqrt()])
    }

    /// The range after a function whose extremes are at the corners: a sum, difference, product, minimum or maximum.
    pub fn combined(self, other: Self, function: fn(f64, f64) -> f64) -> Option<Self> {
        Self::around([
            function(self.least, other.least),
            function(self.least, other.greatest),
            function(self.greatest, other.least),
            function(self.greatest, other.greatest),
        ])
    }

    pub fn divided_by(self, divisor: Self) -> Option<Self> {
        if divisor.least <= 0.0 && divisor.greatest >= 0.0 {
            return None;
        }
        self.combined(divisor, |a, b| a / b)
    }

    /// The range that holds these exact results, however a kernel rounds them.
    fn around<const COUNT: usize>(results: [f64; COUNT]) -> Option<Self> {
        if !results.iter().all(|result| *result == 0.0 || SAFE_MAGNITUDES.contains(&result.abs())) {
            return None;
        }
        let least = results.into_iter().reduce(f64::min)?;
        let greatest = results.into_iter().reduce(f64::max)?;
        Some(Self { least: least - least.abs() * ROUNDING_ERROR, greatest: greatest + greatest.abs() * ROUNDING_ERROR })
    }
}
