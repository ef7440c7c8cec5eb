//! Reductions.

use super::dtypes::*;
use super::layout::row_major;
use super::rules::require_elements;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::reduced;
use crate::engine::tensor::{Dtype, Tensor, is_empty, promoted, resolve_distinct_dims};
use crate::engine::torch::argument::DimList;
use crate::engine::torch::value::Value;

/// A bit mask of the reduced dimensions. An absent or empty list means all of them.
fn chosen(x: &Tensor, dims: Option<&[i64]>) -> Result<u64> {
    let Some(dims @ [_, ..]) = dims else { return Ok(u64::MAX) };
    let dims = resolve_distinct_dims(dims, x.rank().max(1)).map_err(|error| error.shape(x.shape()))?;
    Ok(dims.iter().fold(0, |bits, dim| bits | 1 << dim))
}

fn reduction(cx: &mut Context, x: &Tensor, dims: Option<&[i64]>, keeps_dims: bool, dtype: Dtype) -> Result<Tensor> {
    let bits = chosen(x, dims)?;
    row_major(cx, dtype, reduced(x.shape(), |dim| bits >> dim & 1 == 1, keeps_dims))
}

/// A reduction with no identity element, such as `max`, which therefore cannot reduce an empty dimension.
fn selection(cx: &mut Context, x: &Tensor, dims: Option<&[i64]>, keeps_dims: bool, dtype: Dtype) -> Result<Tensor> {
    let bits = chosen(x, dims)?;
    (0..x.rank()).filter(|dim| bits >> dim & 1 == 1).try_for_each(|dim| require_elements(cx, x, dim))?;
    reduction(cx, x, dims, keeps_dims, dtype)
}

pub(crate) fn sum(
    cx: &mut Context,
    x: &Tensor,
    dims: Option<DimList>,
    keeps_dims: bool,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    reduction(cx, x, dims.as_deref(), keeps_dims, dtype.unwrap_or(accumulator(x.dtype)))
}

pub(crate) fn prod(
    cx: &mut Context,
    x: &Tensor,
    dim: Option<i64>,
    keeps_dims: bool,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    sum(cx, x, dim.map(|dim| smallvec::smallvec![dim]), keeps_dims, dtype)
}

pub(crate) fn mean(
    cx: &mut Context,
    x: &Tensor,
    dims: Option<DimList>,
    keeps_dims: bool,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    reduction(cx, x, dims.as_deref(), keeps_dims, INEXACT.check(dtype.unwrap_or(x.dtype))?)
}

pub(crate) fn amax(cx: &mut Context, x: &Tensor, dims: Option<DimList>, keeps_dims: bool) -> Result<Tensor> {
    ORDERED.check_unless(cx, x.dtype, |cx| is_empty(cx, x.shape()))?;
    selection(cx, x, dims.as_deref(), keeps_dims, x.dtype)
}

pub(crate) fn max_along(cx: &mut Context, x: &Tensor, dim: i64, keeps_dims: bool) -> Result<Value> {
    let values = selection(cx, x, Some(&[dim]), keeps_dims, ORDERED.check(x.dtype)?)?;
    let indices = row_major(cx, Dtype::Int64, values.layout.shape.clone())?;
    Ok(Value::values_and_indices(values, indices))
}

pub(crate) fn argmax(cx: &mut Context, x: &Tensor, dim: Option<i64>, keeps_dims: bool) -> Result<Tensor> {
    REAL.check(x.dtype)?;
    selection(cx, x, Some(dim.as_slice()), keeps_dims, Dtype::Int64)
}

pub(crate) fn any(cx: &mut Context, x: &Tensor, dims: Option<DimList>, keeps_dims: bool) -> Result<Tensor> {
    let dtype = if x.dtype == Dtype::Uint8 { x.dtype } else { Dtype::Bool };
    match dims.as_deref() {
        // Unlike in other reductions, an empty list of dimensions reduces nothing.
        Some([]) => row_major(cx, dtype, x.layout.shape.clone()),
        dims => reduction(cx, x, dims, keeps_dims, dtype),
    }
}

pub(crate) fn var(
    cx: &mut Context,
    x: &Tensor,
    dims: Option<DimList>,
    _unbiased: Option<bool>,
    keeps_dims: bool,
) -> Result<Tensor> {
    reduction(cx, x, dims.as_deref(), keeps_dims, real(INEXACT.check(x.dtype)?))
}

pub(crate) fn logsumexp(cx: &mut Context, x: &Tensor, dims: DimList, keeps_dims: bool) -> Result<Tensor> {
    if dims.is_empty() && x.rank() > 0 {
        return Err(Error::unsupported("name the dimensions to reduce"));
    }
    reduction(cx, x, Some(&dims), keeps_dims, at_least_floating(x.dtype))
}

pub(crate) fn vector_norm(
    cx: &mut Context,
    x: &Tensor,
    order: f64,
    dims: Option<DimList>,
    keeps_dims: bool,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    let dtype = dtype.unwrap_or(INEXACT.check(x.dtype)?);
    if category(dtype) != category(INEXACT.check(x.dtype)?) || promoted(x.dtype, dtype) != Some(dtype) {
        return Err(Error::argument(format!("{dtype} must be {} or a wider dtype of its kind", x.dtype)).actual(dtype));
    }
    let reduce = if order < 0.0 || order == f64::INFINITY { selection } else { reduction };
    reduce(cx, x, dims.as_deref(), keeps_dims, real(dtype))
}

pub(crate) fn norm(
    cx: &mut Context,
    x: &Tensor,
    p: &Value,
    dims: Option<DimList>,
    keeps_dims: bool,
    dtype: Option<Dtype>,
) -> Result<Tensor> {
    let order = match p {
        Value::None => 2.0,
        Value::Text(name) if &**name == "fro" && dims.as_ref().is_none_or(|dims| dims.len() <= 2) => 2.0,
        Value::Text(name) if &**name == "nuc" && dtype.is_none() => {
            if dims.as_ref().map_or(x.rank(), |dims| dims.len()) != 2 || is_half(x.dtype) {
                return Err(
                    Error::argument("the nuclear norm is over two dimensions, in 32 bits or more").shape(x.shape())
                );
            }
            2.0
        }
        Value::Text(_) => return Err(Error::unsupported(format!("the norm {p} is not run with these arguments"))),
        number => number.read()?,
    };
    vector_norm(cx, x, order, dims, keeps_dims, dtype)
}
