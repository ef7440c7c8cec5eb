//! Ops that run along one dimension and keep it.

use super::dtypes::*;
use super::elementwise::{Promotion, of_tensors};
use super::join::cat;
use super::layout::{like, row_major};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::{Dtype, Tensor, is_empty};
use crate::engine::torch::value::Value;
use crate::engine::torch::views::slice::narrowed;
use crate::engine::wording::listed;

pub(crate) fn cumsum(cx: &mut Context, x: &Tensor, dim: i64, dtype: Option<Dtype>) -> Result<Tensor> {
    x.layout.dim_or_scalar(dim)?;
    let dtype = dtype.unwrap_or(accumulator(x.dtype));
    NUMERIC.check_unless(cx, dtype, |cx| Ok(is_empty(cx, x.shape())?.or((x.rank() == 0).into())))?;
    row_major(cx, dtype, x.layout.shape.clone())
}

pub(crate) fn softmax(cx: &mut Context, x: &Tensor, dim: i64, dtype: Option<Dtype>) -> Result<Tensor> {
    x.layout.dim_or_scalar(dim)?;
    let dtype = dtype.unwrap_or(x.dtype);
    FLOATING.check_unless(cx, dtype, |cx| is_empty(cx, x.shape()))?;
    row_major(cx, dtype, x.layout.shape.clone())
}

pub(crate) fn topk(cx: &mut Context, x: &Tensor, k: Size, dim: i64) -> Result<Value> {
    let dim = x.layout.dim_or_scalar(dim)?;
    let size = x.shape().get(dim).unwrap_or(&Size::ONE);
    cx.require(Condition::is_nonnegative(&k)?.and(Condition::at_least(size, &k)?), || {
        let message = format!("cannot take the top {k} of dimension {dim} of {}", listed(x.shape()));
        Error::argument(message).shape(x.shape()).dim(dim).expected(size).actual(&k)
    })?;
    REAL.check(x.dtype)?;
    let mut shape = x.layout.shape.clone();
    if let Some(size) = shape.get_mut(dim) {
        *size = k;
    }
    Ok(Value::values_and_indices(row_major(cx, x.dtype, shape.clone())?, row_major(cx, Dtype::Int64, shape)?))
}

pub(crate) fn argsort(cx: &mut Context, x: &Tensor, dim: i64) -> Result<Tensor> {
    x.layout.dim_or_scalar(dim)?;
    ORDERED.check(x.dtype)?;
    like(cx, x, Dtype::Int64)
}

pub(crate) fn sort(cx: &mut Context, x: &Tensor, dim: i64) -> Result<Value> {
    Ok(Value::values_and_indices(like(cx, x, x.dtype)?, argsort(cx, x, dim)?))
}

pub(crate) fn diff(
    cx: &mut Context,
    x: &Tensor,
    order: i64,
    dim: i64,
    prepend: Option<&Tensor>,
    append: Option<&Tensor>,
) -> Result<Tensor> {
    let axis = x.layout.dim(dim)?;
    let parts = [prepend, Some(x), append].into_iter().flatten().collect::<Vec<_>>();
    if order < 0 || parts.iter().any(|part| part.rank() != x.rank()) {
        return Err(Error::argument("n cannot be negative, and what is prepended or appended needs the input's rank"));
    }
    let whole = if parts.len() > 1 { cat(cx, parts, dim)? } else { x.unchanged() };
    if order == 0 {
        return like(cx, x, x.dtype);
    }
    let length = cx.max(&cx.sub(&whole.shape()[axis], &order.into())?, &Size::ZERO)?;
    let part = narrowed(cx, &whole, axis, &Size::ZERO, length)?;
    // If the dimension is empty there is nothing to subtract, and PyTorch returns the tensor itself.
    match cx.prover().truth(&Condition::is(&whole.shape()[axis], 0)?)? {
        Truth::Always => Ok(whole),
        Truth::Never => of_tensors(ANY, Promotion::Common)(cx, &part, &part),
        Truth::Depends => {
            of_tensors(ANY, Promotion::Common)(cx, &part, &part).map(|new| whole.sometimes_copied_to(cx, new))
        }
    }
}
