//! Ops that allocate, always or only when they must.

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::require_sizes;
use crate::engine::symbolic::{Condition, Truth};
use crate::engine::tensor::{
    Dims, Dtype, Layout, MemoryFormat, Tensor, check_rank, dense_strides, format_strides, indices,
};

fn copied(cx: &mut Context, x: &Tensor, dtype: Dtype, format: MemoryFormat) -> Result<Tensor> {
    let strides = match format {
        MemoryFormat::Preserve => preserved_strides(cx, &x.layout)?,
        _ => format_strides(cx, x.shape(), format)?,
    };
    Tensor::allocated(cx, dtype, x.layout.shape.clone(), strides)
}

/// The strides of a copy under `preserve_format`: the same strides if they are dense, and otherwise dense strides in
/// the same order.
pub(super) fn preserved_strides(cx: &mut Context, layout: &Layout) -> Result<Dims> {
    let (order, empty) = layout.unless_empty(cx, |cx, layout| {
        if cx.proves(&layout.is_dense(cx)?)? { Ok(None) } else { layout.copy_order(cx).map(Some) }
    })?;
    let Some((order, holds)) = order else { return Ok(layout.strides.clone()) };
    cx.assume_form(if holds == true.into() { holds } else { empty.or(holds) })?;
    dense_strides(cx, &layout.shape, indices(&order))
}

/// The tensor itself where `is_fine` holds, and a copy elsewhere.
fn copied_unless(cx: &mut Context, x: &Tensor, is_fine: &Condition, format: MemoryFormat) -> Result<Tensor> {
    match cx.prover().truth(is_fine)? {
        Truth::Always => Ok(x.unchanged()),
        Truth::Never => copied(cx, x, x.dtype, format),
        Truth::Depends => {
            let copy = copied(cx, x, x.dtype, format)?;
            let is_alike = |cx: &Context| {
                let is_dense = x.is_contiguous(cx, format)?;
                Ok(if is_dense == *is_fine { true.into() } else { is_dense })
            };
            x.viewed_or_copied_to(cx, copy, is_fine, is_alike)
        }
    }
}

pub(super) fn contiguous(cx: &mut Context, x: &Tensor, format: MemoryFormat) -> Result<Tensor> {
    let is_contiguous = x.is_contiguous(cx, format)?;
    if format != MemoryFormat::Preserve {
        return copied_unless(cx, x, &is_contiguous, format);
    }
    cx.require(is_contiguous, || {
        Error::argument(format!("{format} names no layout to make the tensor contiguous in"))
    })?;
    Ok(x.unchanged())
}

pub(super) fn clone(cx: &mut Context, x: &Tensor, format: Option<MemoryFormat>) -> Result<Tensor> {
    copied(cx, x, x.dtype, format.unwrap_or(MemoryFormat::Preserve))
}

fn converted(cx: &mut Context, x: &Tensor, dtype: Dtype, format: MemoryFormat) -> Result<Tensor> {
    if dtype != x.dtype {
        return copied(cx, x, dtype, format);
    }
    // PyTorch copies only if the strides suggest another format. It does not matter whether they are dense.
    let is_fine = match format {
        MemoryFormat::Preserve => true.into(),
        MemoryFormat::Contiguous => !x.layout.looks_channels_last(cx)?,
        _ if MemoryFormat::channels_last(x.rank()) == Some(format) => x.layout.looks_channels_last(cx)?,
        _ => false.into(),
    };
    copied_unless(cx, x, &is_fine, format)
}

pub(super) fn to(
    cx: &mut Context,
    x: &Tensor,
    dtype: &Value,
    _non_blocking: bool,
    copy: bool,
    format: Option<MemoryFormat>,
) -> Result<Tensor> {
    let dtype = if let Value::Tensor(other) = dtype { Some(other.dtype) } else { dtype.read()? };
    let dtype = dtype.unwrap_or(x.dtype);
    let format = format.unwrap_or(MemoryFormat::Preserve);
    if copy { copied(cx, x, dtype, format) } else { converted(cx, x, dtype, format) }
}

pub(super) fn type_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    converted(cx, x, other.dtype, MemoryFormat::Preserve)
}

pub(super) fn cast(dtype: Dtype) -> impl Fn(&mut Context, &Tensor, Option<MemoryFormat>) -> Result<Tensor> {
    move |cx, x, format| converted(cx, x, dtype, format.unwrap_or(MemoryFormat::Preserve))
}

/// `x.type(...)`, which takes a dtype or a class such as `torch.LongTensor`.
pub(super) fn retyped(cx: &mut Context, x: &Tensor, class: &Value) -> Result<Tensor> {
    let dtype = match class {
        Value::Text(path) | Value::Builtin(path) if let Some(kind) = path.strip_suffix("Tensor") => {
            match kind.rsplit('.').next().unwrap_or(kind) {
                "Byte" => Some(Dtype::Uint8),
                "Char" => Some(Dtype::Int8),
                "Short" => Some(Dtype::Int16),
                kind => Dtype::named(kind),
            }
        }
        other => other.read()?,
    };
    let dtype = dtype.ok_or_else(|| Error::unsupported("type is run only with a dtype; read x.dtype to get one"))?;
    converted(cx, x, dtype, MemoryFormat::Preserve)
}

pub(super) fn empty(
    cx: &mut Context,
    shape: Dims,
    dtype: Option<Dtype>,
    format: Option<MemoryFormat>,
) -> Result<Tensor> {
    check_rank(shape.len())?;
    require_sizes(cx, &shape)?;
    let strides = format_strides(cx, &shape, format.unwrap_or(MemoryFormat::Contiguous))?;
    Tensor::allocated(cx, dtype.unwrap_or(Dtype::Float32), shape, strides)
}

pub(super) fn empty_like(
    cx: &mut Context,
    x: &Tensor,
    dtype: Option<Dtype>,
    format: Option<MemoryFormat>,
) -> Result<Tensor> {
    copied(cx, x, dtype.unwrap_or(x.dtype), format.unwrap_or(MemoryFormat::Preserve))
}

pub(super) fn detach(_: &mut Context, x: &Tensor) -> Result<Tensor> {
    Ok(x.unchanged())
}
