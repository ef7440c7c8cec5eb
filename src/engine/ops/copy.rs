//! Ops that allocate, always or only when they must.

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::dtype::Dtype;
use crate::engine::error::{Error, Result};
use crate::engine::layout::{Dims, MemoryFormat, check_rank, dense_strides, format_strides, indices};
use crate::engine::symbolic::{Condition, Truth};
use crate::engine::tensor::Tensor;
use crate::engine::wording::quoted;

fn copied(cx: &mut Context, x: &Tensor, dtype: Dtype, format: MemoryFormat) -> Result<Tensor> {
    let strides = match format {
        MemoryFormat::Preserve if cx.proves(&x.layout.is_dense(cx)?)? => x.layout.strides.clone(),
        MemoryFormat::Preserve => {
            let (order, holds) = x.layout.copy_order(cx)?;
            cx.assume(holds)?;
            dense_strides(cx, x.shape(), indices(&order))?
        }
        _ => format_strides(cx, x.shape(), format)?,
    };
    Tensor::allocated(cx, dtype, x.layout.shape.clone(), strides)
}

/// The tensor itself where it `is_fine`, and elsewhere a copy.
fn copied_unless(cx: &mut Context, x: &Tensor, is_fine: &Condition, format: MemoryFormat) -> Result<Tensor> {
    match cx.prover().truth(is_fine)? {
        Truth::Always => Ok(x.unchanged()),
        Truth::Never => copied(cx, x, x.dtype, format),
        Truth::Depends => copied(cx, x, x.dtype, format).map(|copy| x.sometimes_copied_to(cx, copy)),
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
    // PyTorch copies only if the strides suggest another format, however far they are from dense.
    let is_fine = match format {
        MemoryFormat::Preserve => true.into(),
        MemoryFormat::Contiguous => !x.layout.looks_channels_last(cx)?,
        _ if MemoryFormat::channels_last(x.rank()) == Some(format) => x.layout.looks_channels_last(cx)?,
        _ => false.into(),
    };
    copied_unless(cx, x, &is_fine, format)
}

fn check_device(device: &Value) -> Result<()> {
    match device {
        Value::None | Value::Device => Ok(()),
        Value::Text(name) if &**name == "cpu" => Ok(()),
        Value::Text(name) => Err(Error::argument(format!(
            "a descriptor has no device to move to {}; leave the device out",
            quoted(name)
        ))),
        other => Err(other.mismatch("a device")),
    }
}

pub(super) fn to(
    cx: &mut Context,
    x: &Tensor,
    dtype: &Value,
    _non_blocking: bool,
    copy: bool,
    format: Option<MemoryFormat>,
    device: &Value,
) -> Result<Tensor> {
    check_device(device)?;
    let dtype = if let Value::Tensor(other) = dtype { Some(other.dtype) } else { dtype.read()? };
    let (dtype, format) = (dtype.unwrap_or(x.dtype), format.unwrap_or(MemoryFormat::Preserve));
    if copy { copied(cx, x, dtype, format) } else { converted(cx, x, dtype, format) }
}

pub(super) fn type_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    converted(cx, x, other.dtype, MemoryFormat::Preserve)
}

pub(super) fn cast(dtype: Dtype) -> impl Fn(&mut Context, &Tensor, Option<MemoryFormat>) -> Result<Tensor> {
    move |cx, x, format| converted(cx, x, dtype, format.unwrap_or(MemoryFormat::Preserve))
}

pub(super) fn empty(
    cx: &mut Context,
    shape: Dims,
    dtype: Option<Dtype>,
    format: Option<MemoryFormat>,
    device: &Value,
) -> Result<Tensor> {
    check_device(device)?;
    check_rank(shape.len())?;
    super::broadcast::require_sizes(cx, &shape)?;
    let strides = format_strides(cx, &shape, format.unwrap_or(MemoryFormat::Contiguous))?;
    Tensor::allocated(cx, dtype.unwrap_or(Dtype::Float32), shape, strides)
}

pub(super) fn empty_like(
    cx: &mut Context,
    x: &Tensor,
    dtype: Option<Dtype>,
    format: Option<MemoryFormat>,
    device: &Value,
) -> Result<Tensor> {
    check_device(device)?;
    copied(cx, x, dtype.unwrap_or(x.dtype), format.unwrap_or(MemoryFormat::Preserve))
}
