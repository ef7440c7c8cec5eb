//! The span of an elementwise op's result, from the spans of its operands.
//!
//! The arithmetic is exact. The caller checks that the result fits its dtype, since a kernel's integers wrap.

use super::span::Span;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Function, Size};

impl Span {
    /// The span after a function that never falls, and that cannot wrap. A side with no bound still has none.
    pub fn mapped(&self, mut rising: impl FnMut(&Size) -> Result<Size>) -> Result<Self> {
        let mut mapped = Self { step: None, ..self.clone() };
        if let Some(least) = self.known_least() {
            mapped.least = rising(least)?;
        }
        if let Some(greatest) = self.known_greatest() {
            mapped.greatest = rising(greatest)?;
        }
        Ok(mapped)
    }

    pub fn negated(&self) -> Self {
        // The least integer is its own opposite.
        let Some(least) = self.known_least() else { return Self::unbounded() };
        Self {
            least: self.known_greatest().map_or(i64::MIN.into(), Size::neg),
            greatest: least.neg(),
            reaches_least: self.reaches_greatest,
            reaches_greatest: self.reaches_least,
            axes: self.axes,
            step: self.step.and_then(i64::checked_neg),
        }
    }

    pub fn absolute(&self, cx: &Context) -> Result<Self> {
        if self.is_nonnegative(cx)? {
            return Ok(self.clone());
        }
        // The least integer is its own absolute value.
        if self.known_least().is_none() {
            return Ok(Self::unbounded());
        }
        let negated = self.negated();
        if negated.is_nonnegative(cx)? {
            return Ok(negated);
        }
        Ok(Self {
            least: cx.prover().extremum(Function::Max, &[self.least.clone(), self.greatest.neg(), Size::ZERO])?,
            greatest: greater(cx, &self.greatest, &negated.greatest)?,
            reaches_least: false,
            reaches_greatest: self.is_exact(),
            axes: self.axes,
            step: None,
        })
    }

    pub fn plus(&self, cx: &Context, other: &Self) -> Result<Self> {
        if self.may_wrap_with(other) {
            return Ok(Self::unbounded());
        }
        let step = match (self.axes, other.axes) {
            (_, 0) => self.step,
            (0, _) => other.step,
            _ => None,
        };
        Ok(Self { step, ..self.combined(other, |a, b| cx.add(a, b))? })
    }

    pub fn times(&self, cx: &Context, other: &Self) -> Result<Self> {
        if self.may_wrap_with(other) {
            return Ok(Self::unbounded());
        }
        for (span, scale) in [(self, other), (other, self)] {
            let Some(factor) = scale.as_uniform() else { continue };
            if scale.is_nonnegative(cx)? {
                return span.scaled(cx, factor);
            }
            if factor.as_int().is_some() {
                return span.negated().scaled(cx, &factor.neg());
            }
        }
        if self.is_nonnegative(cx)? && other.is_nonnegative(cx)? {
            return self.combined(other, |a, b| cx.mul(a, b));
        }
        let corners = [
            cx.mul(&self.least, &other.least)?,
            cx.mul(&self.least, &other.greatest)?,
            cx.mul(&self.greatest, &other.least)?,
            cx.mul(&self.greatest, &other.greatest)?,
        ];
        let prover = cx.prover();
        Ok(Self::between(prover.extremum(Function::Min, &corners)?, prover.extremum(Function::Max, &corners)?))
    }

    pub fn minimum(&self, cx: &Context, other: &Self) -> Result<Self> {
        self.combined(other, |a, b| lesser(cx, a, b))
    }

    pub fn maximum(&self, cx: &Context, other: &Self) -> Result<Self> {
        self.combined(other, |a, b| greater(cx, a, b))
    }

    /// The span of elements that are each within one of the two spans.
    pub fn hull(&self, cx: &Context, other: &Self) -> Result<Self> {
        Ok(Self::between(lesser(cx, &self.least, &other.least)?, greater(cx, &self.greatest, &other.greatest)?))
    }

    /// The span of elements that are within both spans.
    pub fn overlap(&self, cx: &Context, other: &Self) -> Result<Self> {
        Ok(Self::between(greater(cx, &self.least, &other.least)?, lesser(cx, &self.greatest, &other.greatest)?))
    }

    /// A sum or a product of elements with no bound may wrap, and then no bound holds on either side.
    fn may_wrap_with(&self, other: &Self) -> bool {
        !self.has_both_bounds() || !other.has_both_bounds()
    }

    /// `factor` is not negative.
    fn scaled(&self, cx: &Context, factor: &Size) -> Result<Self> {
        let step = match (self.step, factor.as_int()) {
            (Some(step), Some(factor @ 1..)) => step.checked_mul(factor),
            _ => None,
        };
        Ok(Self { step, ..self.mapped(|end| cx.mul(end, factor))? })
    }

    /// The span after a function of two tensors that never falls as either operand rises.
    fn combined(&self, other: &Self, rising: impl Fn(&Size, &Size) -> Result<Size>) -> Result<Self> {
        // Tensors that vary along different axes pair every element of one with every element of the other.
        let ends_meet = self.axes & other.axes == 0;
        Ok(Self {
            least: rising(&self.least, &other.least)?,
            greatest: rising(&self.greatest, &other.greatest)?,
            reaches_least: ends_meet && self.reaches_least && other.reaches_least,
            reaches_greatest: ends_meet && self.reaches_greatest && other.reaches_greatest,
            axes: self.axes | other.axes,
            step: None,
        })
    }
}

/// The lesser of two ends. The limits of `i64` are kept out of expressions.
pub(crate) fn lesser(cx: &Context, a: &Size, b: &Size) -> Result<Size> {
    match (a.as_int(), b.as_int()) {
        (Some(i64::MIN), _) | (_, Some(i64::MAX)) => Ok(a.clone()),
        (Some(i64::MAX), _) | (_, Some(i64::MIN)) => Ok(b.clone()),
        _ => cx.min(a, b),
    }
}

/// The greater of two ends. The limits of `i64` are kept out of expressions.
pub(crate) fn greater(cx: &Context, a: &Size, b: &Size) -> Result<Size> {
    match (a.as_int(), b.as_int()) {
        (Some(i64::MAX), _) | (_, Some(i64::MIN)) => Ok(a.clone()),
        (Some(i64::MIN), _) | (_, Some(i64::MAX)) => Ok(b.clone()),
        _ => cx.max(a, b),
    }
}
