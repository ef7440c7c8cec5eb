//! Ops that read a property and return no tensor.

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Largest, Size};
use crate::engine::tensor::{Dims, Dtype, MemoryFormat, Tensor, indices, no_byte_size};

fn all_or_one(x: &Tensor, sizes: &Dims, dim: Option<i64>) -> Result<Value> {
    Ok(match dim {
        Some(dim) => sizes[x.layout.dim(dim)?].clone().into(),
        None => sizes.clone().into(),
    })
}

pub(super) fn size(_: &mut Context, x: &Tensor, dim: Option<i64>) -> Result<Value> {
    all_or_one(x, &x.layout.shape, dim)
}

pub(super) fn stride(cx: &mut Context, x: &Tensor, dim: Option<i64>) -> Result<Value> {
    cx.reads_strides(x.storage)?;
    all_or_one(x, &x.layout.strides, dim)
}

pub(super) fn rank(_: &mut Context, x: &Tensor) -> Result<Size> {
    Ok(Size::count(x.rank()))
}

pub(super) fn numel(cx: &mut Context, x: &Tensor) -> Result<Size> {
    x.numel(cx)
}

pub(super) fn nbytes(cx: &mut Context, x: &Tensor) -> Result<Size> {
    x.nbytes(cx)?.ok_or_else(no_byte_size)
}

pub(super) fn element_size(_: &mut Context, x: &Tensor) -> Result<Size> {
    x.dtype.item_size()
}

pub(super) fn storage_offset(cx: &mut Context, x: &Tensor) -> Result<Size> {
    cx.reads_offset(x.storage)?;
    Ok(x.layout.offset.clone())
}

pub(super) fn dtype(_: &mut Context, x: &Tensor) -> Result<Dtype> {
    Ok(x.dtype)
}

pub(super) fn device(_: &mut Context, _: &Tensor) -> Result<Value> {
    Ok(Value::Device)
}

pub(super) fn is_contiguous(cx: &mut Context, x: &Tensor, format: MemoryFormat) -> Result<Condition> {
    cx.reads_strides(x.storage)?;
    x.is_contiguous(cx, format)
}

pub(crate) fn dim_order(cx: &mut Context, x: &Tensor) -> Result<Dims> {
    cx.reads_strides(x.storage)?;
    let (order, holds) = match x.kept_order.as_slice() {
        [] => x.layout_when_bound(cx)?.derived_order(cx)?,
        _ => (x.kept_order.clone(), true.into()),
    };
    cx.assume_form(holds)?;
    Ok(indices(&order).map(Size::count).collect())
}

pub(super) fn largest(cx: &mut Context, symbol: Size, condition: Condition) -> Result<Size> {
    let nowhere = || {
        Error::argument(format!(
            "there is no value of {symbol} at which {condition} holds whatever the other symbols are"
        ))
    };
    if symbol.as_int().is_some() {
        // The symbol is bound, so it has already become a number.
        return if cx.proves(&condition)? { Ok(symbol) } else { Err(nowhere()) };
    }
    let name = symbol
        .as_symbol()
        .ok_or_else(|| Error::argument(format!("largest takes one symbol, not the expression {symbol}")))?;
    match cx.prover().largest(name, &condition)? {
        Largest::Value(value) => Ok(value.into()),
        Largest::NoValue => Err(nowhere()),
        Largest::Unbounded => Err(Error::argument(format!(
            "there is no largest {name}: it has no maximum, and {condition} sets none below 2**63"
        ))),
        Largest::NotProved => {
            Err(cx.depends(&format!("no value of {name} was proved to be the largest at which"), &condition)?)
        }
    }
}
