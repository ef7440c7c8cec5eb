//! Arithmetic on sizes that is charged to the request.

use super::state::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Function, Size};

/// A constant result must fit in an `i64`, except in the methods whose names start with `wide`.
impl Context<'_> {
    #[inline]
    pub(crate) fn add(&self, a: &Size, b: &Size) -> Result<Size> {
        match a.as_int().zip(b.as_int()).and_then(|(a, b)| a.checked_add(b)) {
            Some(sum) => Ok(sum.into()),
            None => self.wide_add(a, b)?.check_i64(),
        }
    }

    pub(crate) fn sub(&self, a: &Size, b: &Size) -> Result<Size> {
        self.wide_add(a, &b.neg())?.check_i64()
    }

    #[inline(always)]
    pub(crate) fn mul(&self, a: &Size, b: &Size) -> Result<Size> {
        match a.as_int().zip(b.as_int()).and_then(|(a, b)| a.checked_mul(b)) {
            Some(product) => Ok(product.into()),
            None => self.wide_mul(a, b).and_then(Size::check_i64),
        }
    }

    pub(crate) fn wide_add(&self, a: &Size, b: &Size) -> Result<Size> {
        self.budget.charge(2 * (a.complexity() + b.complexity() - 2))?;
        a.add(b)
    }

    #[inline(never)]
    pub(crate) fn wide_mul(&self, a: &Size, b: &Size) -> Result<Size> {
        self.budget.charge(a.product_cost(b) - 2)?;
        a.mul(b)
    }

    /// The number of elements of a shape. The nonzero sizes must have a product that fits in an `i64`, even if another
    /// size is 0.
    #[inline]
    pub(crate) fn product<'s>(&self, sizes: impl IntoIterator<Item = &'s Size>) -> Result<Size> {
        let mut numbers = 1_i64;
        let mut dynamic = Size::ONE;
        let mut is_empty = false;
        for size in sizes {
            match size.as_int() {
                Some(0) => is_empty = true,
                Some(size) => {
                    numbers = numbers.checked_mul(size).ok_or_else(|| Error::overflow("the product of the sizes"))?
                }
                None => dynamic = self.mul(&dynamic, size)?,
            }
        }
        if is_empty { Ok(Size::ZERO) } else { self.mul(&dynamic, &numbers.into()) }
    }

    /// `a // b` wherever `b` is positive. Elsewhere its value is unspecified, but evaluating it never divides by zero.
    pub(crate) fn quotient(&self, a: &Size, b: &Size) -> Result<Size> {
        if b.as_int() != Some(0) {
            let quotient = self.prover().floor_div(a, b)?;
            if self.prover().proves(&quotient.is_defined()?)? {
                return Ok(quotient);
            }
        }
        self.prover().floor_div(a, &self.max(b, &Size::ONE)?)
    }

    /// `a / b`, rounded up.
    pub(crate) fn ceiling(&self, a: &Size, b: &Size) -> Result<Size> {
        self.quotient(&self.wide_add(a, &self.sub(b, &Size::ONE)?)?, b)?.check_i64()
    }

    pub(crate) fn min(&self, a: &Size, b: &Size) -> Result<Size> {
        self.prover().extremum(Function::Min, &[a.clone(), b.clone()])
    }

    pub(crate) fn max(&self, a: &Size, b: &Size) -> Result<Size> {
        self.prover().extremum(Function::Max, &[a.clone(), b.clone()])
    }

    /// 1 where the size is positive, and 0 elsewhere.
    pub(crate) fn one_if_positive(&self, size: &Size) -> Result<Size> {
        self.min(&self.max(size, &Size::ZERO)?, &Size::ONE)
    }
}
