//! The dtypes that an op has kernels for, and the numbers that a dtype can hold.

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype::{self, *};
use crate::engine::tensor::Tensor;
use crate::engine::torch::argument::Number;
use crate::engine::torch::limits::{float_range, integer_range};
use crate::engine::torch::value::{Float, Value};

/// The kinds of dtype, in promotion order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Category {
    Boolean,
    Integer,
    Floating,
    Complex,
}

pub(crate) fn category(dtype: Dtype) -> Category {
    match dtype {
        Bool => Category::Boolean,
        _ if dtype.real_part().is_some() => Category::Complex,
        _ if dtype.is_floating() => Category::Floating,
        _ => Category::Integer,
    }
}

/// The inclusive range of categories that an op has kernels for.
#[derive(Clone, Copy)]
pub(crate) struct Kernels(Category, Category);

pub(crate) const ANY: Kernels = Kernels(Category::Boolean, Category::Complex);
pub(crate) const ORDERED: Kernels = Kernels(Category::Boolean, Category::Floating);
pub(crate) const BITS: Kernels = Kernels(Category::Boolean, Category::Integer);
pub(crate) const INTEGER: Kernels = Kernels(Category::Integer, Category::Integer);
pub(crate) const NUMERIC: Kernels = Kernels(Category::Integer, Category::Complex);
pub(crate) const REAL: Kernels = Kernels(Category::Integer, Category::Floating);
pub(crate) const INEXACT: Kernels = Kernels(Category::Floating, Category::Complex);
pub(crate) const FLOATING: Kernels = Kernels(Category::Floating, Category::Floating);

impl Kernels {
    pub fn has(self, dtype: Dtype) -> bool {
        (self.0..=self.1).contains(&category(dtype))
    }

    pub fn check(self, dtype: Dtype) -> Result<Dtype> {
        if self.has(dtype) { Ok(dtype) } else { Err(no_kernel(dtype)) }
    }

    /// Like `check`, but any dtype passes where `is_empty` holds, for an op that returns an empty result before it
    /// picks a kernel.
    pub fn check_unless(
        self,
        cx: &mut Context,
        dtype: Dtype,
        is_empty: impl FnOnce(&Context) -> Result<Condition>,
    ) -> Result<()> {
        if self.has(dtype) { Ok(()) } else { cx.require(is_empty(cx)?, || no_kernel(dtype)) }
    }
}

pub(super) fn no_kernel(dtype: Dtype) -> Error {
    Error::argument(format!("PyTorch does not run this on {dtype}; convert the tensor, as with float()")).actual(dtype)
}

/// Refuses, as unsupported, a dtype outside the common ones. PyTorch has kernels for such dtypes in only a few ops, and
/// none for block types.
pub(crate) fn check_has_arithmetic(value: &Value) -> Result<()> {
    let dtype = match value {
        Value::Tensor(tensor) => tensor.dtype,
        Value::Dtype(dtype) => *dtype,
        _ => return Ok(()),
    };
    match dtype {
        Bool | Uint8 | Int8 | Int16 | Int32 | Int64 | Float16 | Bfloat16 | Float32 | Float64 | Complex64
        | Complex128 => Ok(()),
        _ => Err(Error::unsupported(format!("arithmetic on {dtype} is not run; convert it first, as with float()"))
            .actual(dtype)),
    }
}

pub(super) fn at_least_floating(dtype: Dtype) -> Dtype {
    if BITS.has(dtype) { Float32 } else { dtype }
}

/// The dtype that sums and products are kept in.
pub(super) fn accumulator(dtype: Dtype) -> Dtype {
    if BITS.has(dtype) { Int64 } else { dtype }
}

pub(super) fn real(dtype: Dtype) -> Dtype {
    dtype.real_part().unwrap_or(dtype)
}

pub(super) fn is_half(dtype: Dtype) -> bool {
    matches!(dtype, Float16 | Bfloat16)
}

pub(super) fn same_dtype(a: &Tensor, b: &Tensor) -> Result<Dtype> {
    if a.dtype == b.dtype {
        return Ok(a.dtype);
    }
    let message =
        format!("the tensors must have one dtype, but they have {} and {}; convert one with to()", a.dtype, b.dtype);
    Err(Error::argument(message).shapes(a.shape(), b.shape()).expected(a.dtype).actual(b.dtype))
}

pub(super) fn check_dtype(what: &str, tensor: &Tensor, allowed: &[Dtype]) -> Result<()> {
    if allowed.contains(&tensor.dtype) {
        return Ok(());
    }
    let wanted = allowed.iter().map(|dtype| dtype.name()).collect::<Vec<_>>().join(" or ");
    Err(Error::argument(format!("{what} must be {wanted}, but it is {}", tensor.dtype))
        .expected(wanted)
        .actual(tensor.dtype))
}

/// The condition that PyTorch converts the number to the dtype without overflow. An unsigned dtype also accepts
/// negative integers, down to minus its maximum.
pub(super) fn holds_number(dtype: Dtype, number: Number) -> Result<Condition> {
    Ok(match (number.0, integer_range(dtype), float_range(dtype)) {
        (Value::Complex, ..) if !matches!(category(dtype), Category::Complex | Category::Boolean) => {
            return Err(Error::unsupported(format!("a complex number is not converted to {dtype}")));
        }
        (Value::Int(size), Some((min, max)), _) if dtype != Int64 || size.as_wide().is_some() => {
            let min = if min == 0 { -max } else { min };
            Condition::at_least(size, &Size::wide(min))?.and(Condition::at_least(&Size::wide(max), size)?)
        }
        (Value::Int(size), _, Some((max, ..))) if dtype == Float16 => {
            let max = Size::wide(max as i128);
            Condition::at_least(size, &max.neg())?.and(Condition::at_least(&max, size)?)
        }
        (Value::Float(Float::Known(value)), Some((min, max)), _) => (min as f64..=max as f64).contains(value).into(),
        (Value::Float(Float::Known(value)), _, Some((max, ..))) => (!value.is_finite() || value.abs() <= max).into(),
        _ => true.into(),
    })
}

pub(super) fn overflows(dtype: Dtype, number: Number) -> Error {
    Error::argument(format!("{} does not fit in {dtype}", number.0)).expected(dtype).actual(number.0)
}

pub(super) fn require_holds(cx: &mut Context, dtype: Dtype, number: Number) -> Result<()> {
    cx.require(holds_number(dtype, number)?, || overflows(dtype, number))
}
