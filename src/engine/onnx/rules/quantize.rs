//! Ops that quantise and dequantise.

use super::elementwise::retyped;
use super::operands::{is_single, require_any_shape, require_like, require_per_tensor};
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one, several};
use crate::engine::onnx::value::Tensor;
use crate::engine::shape::indexed;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dtype, resolve_dim};

/// The dtype of a quantised result. It is the zero point's dtype, or uint8 if there is no zero point.
pub(super) fn zero_point_dtype(call: &Call, index: usize) -> Step<Dtype> {
    match call.optional(index)? {
        Some(zero_point) => Ok(zero_point.dtype),
        None => Ok(Dtype::Uint8),
    }
}

pub(super) fn quantize(call: &mut Call) -> Step<Outputs> {
    require_scales(call)?;
    call.mark_checked();
    let dtype = match call.dtype("output_dtype")? {
        Some(dtype) => dtype,
        None => zero_point_dtype(call, 2)?,
    };
    retyped(call, dtype)
}

pub(super) fn dequantize(call: &mut Call) -> Step<Outputs> {
    require_scales(call)?;
    let scale = call.input(1)?.dtype;
    let dtype = call.dtype("output_dtype")?.unwrap_or(scale);
    if call.has_input(2) && call.input(0)?.dtype.name().starts_with("float") {
        call.leave_unchecked("the zero point of a float must be 0")?;
    }
    // A model with other floats loads, but the kernel fails on them when it runs.
    if [scale, dtype].iter().all(|dtype| matches!(dtype, Dtype::Float32 | Dtype::Float16)) {
        call.mark_checked();
    }
    retyped(call, dtype)
}

/// Requires one scale and zero point for the whole input, for each index along an axis, or for each block of the axis.
fn require_scales(call: &mut Call) -> Step<()> {
    let x = call.input(0)?;
    let scale = call.input(1)?;
    let block = call.int_or("block_size", 0)?;
    if block > 0 {
        let axis = call.axis_or(1, x.rank())?;
        let blocks = x.resized(axis, call.cx.ceiling(&x.shape[axis], &block.into())?).shape;
        require_like(call, "the scale", 1, &blocks)?;
        // The specification allows one block, which the kernel takes for a scale of the whole input.
        if call.cx.proves(&is_single(scale)?)? {
            call.leave_unchecked("the CPU kernel takes no block_size with a single scale")?;
        } else {
            call.require(!is_single(scale)?, || "a single scale cannot have a block_size".into())?;
        }
        return require_like(call, "the zero point", 2, &blocks);
    }
    match resolve_dim(call.int_or("axis", 1)?, x.rank()) {
        Ok(axis) if x.rank() > 0 => require_any_shape(call, "the scale", 1, &[&[], &[&Size::ONE], &[&x.shape[axis]]])?,
        _ => require_per_tensor(call, [1])?,
    }
    let count = scale.shape.first().unwrap_or(&Size::ONE);
    match call.known(2).map(|zero_point| zero_point.rank()) {
        Some(0) => Ok(call.require_equal("the number of scales", count, &Size::ONE)?),
        _ => call.require_shape("the zero point", 2, &[count]),
    }
}

pub(super) fn dynamic_quantize(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    several([
        Tensor::of(Dtype::Uint8, &call.input(0)?.shape),
        Tensor::of(Dtype::Float32, []),
        Tensor::of(Dtype::Uint8, []),
    ])
}

/// `GatherBlockQuantized`. An index that is out of range gives zeros, so nothing is required of the indices.
pub(super) fn gather_blocks(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let indices = call.input(1)?;
    let bits = call.int_or("bits", 4)?;
    let per_element = Size::from(if let (Dtype::Uint8, 1..8) = (x.dtype, bits) { 8 / bits } else { 1 });
    let mut shape = x.shape.clone();
    if let Some(last) = shape.last_mut() {
        *last = call.cx.mul(last, &per_element)?;
    }
    let axis = resolve_dim(call.int_or("gather_axis", 0)?, x.rank())?;
    if let (Dtype::Uint8 | Dtype::Uint4 | Dtype::Int4, block @ 1..) = (x.dtype, call.int_or("block_size", 128)?) {
        let blocked = resolve_dim(call.int_or("quantize_axis", 1)?, x.rank())?;
        let mut blocks = shape.clone();
        blocks[blocked] = call.cx.ceiling(&shape[blocked], &block.into())?;
        if x.dtype == Dtype::Uint8 && (axis != 0 || blocked == 0 || blocked != x.rank() - 1) {
            return fail("bytes must be gathered along the first axis, and have their blocks along a later, last one");
        }
        require_like(call, "the scale", 2, &blocks)?;
        blocks[blocked] = call.cx.ceiling(&blocks[blocked], &per_element)?;
        require_like(call, "the zero point", 3, &blocks)?;
        call.mark_checked();
    }
    one(Tensor::new(call.input(2)?.dtype, indexed(&shape, axis, &indices.shape)?))
}
