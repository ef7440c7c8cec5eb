//! Counts with bounds.

use super::dtype::Dtype;
use super::storage::bytes_of;
use super::strided::Tensor;
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Bounds, Prover, Size};

/// A count of elements or bytes, which may depend on symbols.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quantity {
    /// The count as a number or a formula. It is absent if the formula is too long, or part of the count is unknown.
    pub exact: Option<Size>,
    /// Bounds that the count always lies within.
    pub bounds: Bounds,
}

impl Default for Quantity {
    fn default() -> Self {
        Self { exact: Some(Size::ZERO), bounds: Bounds { lower: Some(0), upper: Some(0) } }
    }
}

impl From<i64> for Quantity {
    fn from(count: i64) -> Self {
        Self { exact: Some(count.into()), bounds: Bounds { lower: Some(count), upper: Some(count) } }
    }
}

impl Quantity {
    pub(crate) const UNKNOWN: Self = Self { exact: None, bounds: Bounds { lower: Some(0), upper: None } };

    #[inline]
    pub(crate) fn of(prover: Prover, size: Size) -> Result<Self> {
        Ok(Self { bounds: prover.bounds(&size)?, exact: Some(size) })
    }

    /// Like `of`, with a lower bound of at least 0. A count is never negative, but the prover may not see that in its
    /// expanded formula.
    #[inline]
    pub(crate) fn of_count(prover: Prover, count: Size) -> Result<Self> {
        let mut quantity = Self::of(prover, count)?;
        quantity.bounds.lower = quantity.bounds.lower.max(Some(0));
        Ok(quantity)
    }

    /// Adds a count. `None` stands for a count about which nothing is known.
    pub(crate) fn add(&mut self, prover: Prover, size: Option<&Size>) -> Result<()> {
        let other = size.map_or(Ok(Self::UNKNOWN), |size| Self::of_count(prover, size.clone()))?;
        self.merge(&other, prover.budget)
    }

    pub(crate) fn merge(&mut self, Self { exact, bounds }: &Self, budget: &Budget) -> Result<()> {
        // Saturating is sound for the lower bound, since a smaller lower bound is still a lower bound.
        self.bounds.lower = self.bounds.lower.map(|sum| sum.saturating_add(bounds.lower.unwrap_or(0)));
        self.bounds.upper = self.bounds.upper.zip(bounds.upper).and_then(|(sum, upper)| sum.checked_add(upper));
        let (Some(sum), Some(size)) = (&self.exact, exact) else {
            self.exact = None;
            return Ok(());
        };
        budget.charge(sum.complexity() + size.complexity())?;
        self.exact = match sum.add(size).and_then(Size::check_i64) {
            Ok(sum) => Some(sum),
            Err(error) if error.reason() == Reason::Overflow => return Err(Error::overflow("the total")),
            Err(_) => None,
        };
        Ok(())
    }

    /// The bytes that this many elements take. Bytes never fall as elements grow, so the bounds convert without a
    /// proof.
    pub(crate) fn in_bytes(&self, cx: &Context, dtype: Dtype) -> Result<Self> {
        if dtype == Dtype::String {
            return Ok(Self::UNKNOWN);
        }
        let exact = self.exact.as_ref().map(|elements| cx.budget.unless_too_long(bytes_of(cx, elements, dtype)));
        let exact = exact.transpose()?.flatten().flatten();
        let bytes = |count: Option<i64>| bytes_of(cx, &count?.into(), dtype).ok()??.as_int();
        let lower = bytes(self.bounds.lower).or(self.bounds.lower);
        Ok(Self { exact, bounds: Bounds { lower, upper: bytes(self.bounds.upper) } })
    }

    /// The same count, with bounds computed from its whole formula, which can be tighter than the sum of its parts'
    /// bounds.
    pub(crate) fn tightened(&self, prover: Prover) -> Result<Self> {
        let Some(sum) = &self.exact else { return Ok(self.clone()) };
        let mut whole = Self::of_count(prover, prover.simplify(sum)?.check_i64()?)?;
        // Keep the old upper bound if it is tighter: a part may have been bounded under more facts.
        whole.bounds.upper = whole.bounds.upper.into_iter().chain(self.bounds.upper).min();
        Ok(whole)
    }
}

/// A tensor's counts. A count whose formula is too long to write still has bounds.
impl Tensor {
    pub fn numel_quantity(&self, cx: &Context) -> Result<Quantity> {
        if let Some(numel) = cx.budget.unless_too_long(self.numel(cx))? {
            return Quantity::of_count(cx.prover(), numel);
        }
        let mut lower = 1_i64;
        let mut upper = Some(1_i64);
        for size in self.shape() {
            let bounds = cx.prover().bounds(size)?;
            lower = lower.saturating_mul(bounds.lower.unwrap_or(0).max(0));
            upper = upper.zip(bounds.upper).and_then(|(product, size)| product.checked_mul(size));
        }
        Ok(Quantity { exact: None, bounds: Bounds { lower: Some(lower), upper } })
    }

    /// The bytes of a dense copy. `None` for strings.
    #[inline]
    pub fn nbytes_quantity(&self, cx: &Context) -> Result<Option<Quantity>> {
        match cx.budget.unless_too_long(self.nbytes(cx))? {
            Some(nbytes) => nbytes.map(|nbytes| Quantity::of_count(cx.prover(), nbytes)).transpose(),
            None if self.dtype == Dtype::String => Ok(None),
            None => self.numel_quantity(cx)?.in_bytes(cx, self.dtype).map(Some),
        }
    }

    /// The bytes of the buffer up to the tensor's last element. `None` for strings.
    pub fn storage_quantity(&self, cx: &Context) -> Result<Option<Quantity>> {
        let Some(buffer) = &self.buffer else { return Ok(None) };
        Ok(Some(match self.needed_nbytes(cx)? {
            Some(needed) => Quantity::of_count(cx.prover(), needed)?,
            None => {
                Quantity { exact: None, bounds: Bounds { lower: Some(0), upper: cx.prover().bounds(buffer)?.upper } }
            }
        }))
    }
}
