//! Ops that make a tensor from sizes and numbers.

use smallvec::smallvec;

use super::dtypes::{BITS, INEXACT, NUMERIC};
use super::in_place::fill;
use super::layout::{formatted, like, row_major};
use super::rules::{check_ranks, require_at_least};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::require_sizes;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, MemoryFormat, Tensor, check_rank, is_empty, promoted};
use crate::engine::torch::argument::{Number, Operand};
use crate::engine::torch::promote::common_dtype;
use crate::engine::torch::value::{Float, Value};

pub(crate) fn zeros(cx: &mut Context, shape: Dims, dtype: Option<Dtype>) -> Result<Tensor> {
    check_rank(shape.len())?;
    require_sizes(cx, &shape)?;
    row_major(cx, dtype.unwrap_or(Dtype::Float32), shape)
}

pub(crate) fn rand(cx: &mut Context, shape: Dims, dtype: Option<Dtype>) -> Result<Tensor> {
    let result = zeros(cx, shape, dtype)?;
    INEXACT.check_unless(cx, result.dtype, |cx| is_empty(cx, result.shape())).map(|()| result)
}

pub(crate) fn full(cx: &mut Context, shape: Dims, value: Operand, dtype: Option<Dtype>) -> Result<Tensor> {
    let of_its_kind = || {
        if BITS.has(value.dtype()) && value.dtype() != Dtype::Bool {
            Dtype::Int64
        } else if value.dtype().is_floating() {
            Dtype::Float32
        } else {
            value.dtype()
        }
    };
    let result = zeros(cx, shape, Some(dtype.unwrap_or_else(of_its_kind)))?;
    fill(cx, &result, value)
}

pub(crate) fn new_zeros(cx: &mut Context, x: &Tensor, shape: Dims, dtype: Option<Dtype>) -> Result<Tensor> {
    zeros(cx, shape, dtype.or(Some(x.dtype)))
}

pub(crate) fn new_full(
    cx: &mut Context,
    x: &Tensor,
    shape: Dims,
    value: Operand,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    full(cx, shape, value, dtype.or(Some(x.dtype)))
}

pub(crate) fn zeros_like(
    cx: &mut Context,
    x: &Tensor,
    dtype: Option<Dtype>,
    format: Option<MemoryFormat>,
) -> Result<Tensor> {
    let dtype = dtype.unwrap_or(x.dtype);
    match format {
        None | Some(MemoryFormat::Preserve) => like(cx, x, dtype),
        Some(format) => formatted(cx, dtype, x.layout.shape.clone(), format),
    }
}

pub(crate) fn rand_like(
    cx: &mut Context,
    x: &Tensor,
    dtype: Option<Dtype>,
    format: Option<MemoryFormat>,
) -> Result<Tensor> {
    INEXACT.check_unless(cx, dtype.unwrap_or(x.dtype), |cx| is_empty(cx, x.shape()))?;
    zeros_like(cx, x, dtype, format)
}

pub(crate) fn full_like(
    cx: &mut Context,
    x: &Tensor,
    value: Operand,
    dtype: Option<Dtype>,
    format: Option<MemoryFormat>,
) -> Result<Tensor> {
    let result = zeros_like(cx, x, dtype, format)?;
    fill(cx, &result, value)
}

pub(crate) fn eye(cx: &mut Context, rows: Size, columns: Option<Size>, dtype: Option<Dtype>) -> Result<Tensor> {
    zeros(cx, smallvec![rows.clone(), columns.unwrap_or(rows)], dtype)
}

pub(crate) fn linspace(
    cx: &mut Context,
    start: Operand,
    end: Operand,
    steps: Size,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    require_at_least(cx, "steps", &steps, 0)?;
    [start, end].iter().filter_map(|end| end.tensor()).try_for_each(|end| check_ranks("each end", end, 0..=0))?;
    let is_complex = [start, end].iter().any(|end| end.dtype().real_part().is_some());
    let dtype = dtype.or(is_complex.then_some(Dtype::Complex64));
    if is_complex && dtype.is_some_and(|dtype| dtype.real_part().is_none()) {
        return Err(Error::argument("complex ends need a complex dtype"));
    }
    NUMERIC.check_unless(cx, dtype.unwrap_or(Dtype::Float32), |_| Condition::at_least(&Size::ONE, &steps))?;
    zeros(cx, smallvec![steps], dtype)
}

pub(crate) fn arange_to(cx: &mut Context, end: Number, dtype: Option<Dtype>) -> Result<Tensor> {
    arange(cx, Number(&Size::ZERO.into()), end, Number(&Size::ONE.into()), dtype)
}

/// The number as an integer, if it is exactly one.
fn whole(number: Number) -> Option<Size> {
    match number.0 {
        Value::Int(size) => Some(size.clone()),
        Value::Float(Float::Known(value)) if value.fract() == 0.0 && value.abs() < 2_f64.powi(53) => {
            Some(Size::wide(*value as i128))
        }
        Value::Float(Float::Quotient(fraction)) => fraction.as_integer().cloned(),
        _ => None,
    }
}

pub(crate) fn arange(
    cx: &mut Context,
    start: Number,
    end: Number,
    step: Number,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    let dtype = dtype.map_or_else(|| common_dtype(&[start, end, step].map(Operand::Number)), Ok)?;
    NUMERIC.check(dtype)?;
    let never_ends = || Error::argument(format!("a step of {} does not lead from {} to {}", step.0, start.0, end.0));
    let length = if let [Some(start), Some(end), Some(step)] = [start, end, step].map(whole) {
        cx.require(!Condition::is(&step, 0)?, never_ends)?;
        let span = cx.sub(&end, &start)?;
        let rises = cx.assume(Condition::is_nonnegative(&step)?)?;
        let (span, step) = if rises { (span, step) } else { (span.neg(), step.neg()) };
        cx.require(Condition::is_nonnegative(&span)?, never_ends)?;
        cx.ceiling(&span, &step)?
    } else {
        let count = (end.0.read::<f64>()? - start.0.read::<f64>()?) / step.0.read::<f64>()?;
        if !(0.0..2_f64.powi(63)).contains(&count) || step.0.read::<f64>()?.is_infinite() {
            return Err(never_ends());
        }
        Size::from(count.ceil() as i64)
    };
    row_major(cx, dtype, smallvec![length])
}

/// The shape of nested lists of numbers, and their dtype if there are any.
pub(super) fn nested_shape(data: &Value) -> Result<(Dims, Option<Dtype>)> {
    let Value::Tuple(tuple) = data else {
        return match data.read().map_err(Error::mark_unsupported)? {
            Operand::Tensor(tensor) if tensor.rank() > 0 => {
                Err(Error::unsupported("a list of tensors is not read as data; use torch.stack"))
            }
            number => Ok((Dims::new(), Some(number.dtype()))),
        };
    };
    let mut shape = None;
    let mut dtype = None;
    for item in tuple.items.iter() {
        let (inner, own) = nested_shape(item)?;
        if *shape.get_or_insert_with(|| inner.clone()) != inner {
            return Err(Error::unsupported("the nested lists differ in length"));
        }
        dtype = dtype.zip(own).map_or(own, |(a, b)| promoted(a, b));
    }
    Ok(([Size::count(tuple.items.len())].into_iter().chain(shape.unwrap_or_default()).collect(), dtype))
}

pub(crate) fn tensor(cx: &mut Context, data: &Value, dtype: Option<Dtype>) -> Result<Tensor> {
    if let Value::Tensor(x) = data {
        return zeros_like(cx, x, dtype, None);
    }
    let (shape, own) = nested_shape(data)?;
    let result = zeros(cx, shape, dtype.or(own))?;
    if BITS.has(result.dtype) {
        data.visit_leaves(&mut |leaf| fill(cx, &result, leaf.read()?).map(drop))?;
    }
    Ok(result)
}

pub(crate) fn new_tensor(cx: &mut Context, x: &Tensor, data: &Value, dtype: Option<Dtype>) -> Result<Tensor> {
    tensor(cx, data, dtype.or(Some(x.dtype)))
}
