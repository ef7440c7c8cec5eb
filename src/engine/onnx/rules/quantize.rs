//! Ops that change how elements are stored, and the quantised forms of other ops.

use super::broadcast::broadcast;
use super::concat::joined;
use super::create::scalar_size;
use super::elementwise::retyped;
use super::matmul::gemm;
use super::operands::{is_empty, is_single, require_any_shape, require_like, require_per_tensor};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, needed, one, several};
use crate::engine::onnx::value::Tensor;
use crate::engine::shape::indexed;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, resolve_dim};
use crate::engine::wording::listed;

/// The dtype of a quantised result, which is that of its zero point.
pub(super) fn zero_point_dtype(call: &Call, index: usize) -> Step<Dtype> {
    Ok(call.optional(index)?.map_or(Dtype::Uint8, |zero| zero.dtype))
}

pub(super) fn quantize(call: &mut Call) -> Step<Outputs> {
    require_scales(call)?;
    call.mark_checked();
    retyped(call, call.dtype("output_dtype")?.map_or_else(|| zero_point_dtype(call, 2), Ok)?)
}

pub(super) fn dequantize(call: &mut Call) -> Step<Outputs> {
    require_scales(call)?;
    let scale = call.input(1)?.dtype;
    let dtype = call.dtype("output_dtype")?.unwrap_or(scale);
    if call.has_input(2) && call.input(0)?.dtype.name().starts_with("float") {
        call.leave_unchecked("the zero point of a float must be 0")?;
    }
    // The kernel finds only as it runs that it has no code for other floats.
    if [scale, dtype].iter().all(|dtype| matches!(dtype, Dtype::Float32 | Dtype::Float16)) {
        call.mark_checked();
    }
    retyped(call, dtype)
}

/// There is one scale and zero point for the whole input, for each place on an axis, or for each block along it.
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

/// The shape that these inputs broadcast to, with the last one's dtype. Scales and zero points lie between them.
fn broadcast_some(call: &mut Call, inputs: &[usize]) -> Step<Outputs> {
    let mut result = Tensor::new(Dtype::Uint8, Dims::new());
    for &index in inputs {
        let x = call.input(index)?;
        result = Tensor::new(x.dtype, broadcast(call, &result.shape, &x.shape)?);
    }
    call.mark_checked();
    one(result)
}

/// Some kernels read the first element of a scale or zero point without a look at its shape.
fn expect_per_tensor(call: &mut Call, inputs: impl IntoIterator<Item = usize>) -> Result<()> {
    let are_single =
        Condition::try_all(inputs.into_iter().filter_map(|index| call.known(index)).map(|x| is_single(x)))?;
    call.leave_unchecked_unless(are_single, "a scale or zero point is not one number")
}

pub(super) fn activation(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, 1..5)?;
    broadcast_some(call, &[0])
}

pub(super) fn softmax(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axis = call.int_or("axis", -1)?;
    let has_axis = x.rank() > 0 && resolve_dim(axis, x.rank()).is_ok();
    call.require(is_empty(&x.shape)?.or(has_axis.into()), || format!("{} has no axis {axis}", listed(&x.shape)))?;
    expect_per_tensor(call, 1..5)?;
    broadcast_some(call, &[0])
}

pub(super) fn arithmetic(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, [1, 2, 4, 5, 6, 7])?;
    broadcast_some(call, &[0, 3])
}

pub(super) fn select(call: &mut Call) -> Step<Outputs> {
    expect_per_tensor(call, [2, 3, 5, 6, 7, 8])?;
    broadcast_some(call, &[0, 1, 4])
}

/// After the result's scale and zero point, each tensor is followed by its own.
pub(super) fn concat(call: &mut Call) -> Step<Outputs> {
    let tensors: Vec<_> = call.inputs_from(2)?.into_iter().step_by(3).collect();
    let result = joined(call, &tensors, needed("axis", call.int("axis")?)?)?;
    expect_per_tensor(call, (0..call.inputs.len()).filter(|index| index % 3 != 2))?;
    let dtype = call.input(1)?.dtype;
    let is_alike = |index| call.known(index).is_some_and(|x| index % 3 == 0 || x.dtype == dtype);
    if call.inputs.len() % 3 == 2 && (0..call.inputs.len()).all(is_alike) {
        call.mark_checked();
    }
    one(Tensor::new(dtype, result.shape))
}

pub(super) fn quantized_gemm(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, [1, 2, 7, 8])?;
    let columns = &dims::<2>(call.input(3)?)?[usize::from(!call.flag("transB")?)];
    require_any_shape(call, "the weights' scale", 4, &[&[], &[&Size::ONE], &[columns]])?;
    require_like(call, "the weights' zero point", 5, &call.input(4)?.shape)?;
    call.mark_checked();
    gemm(call, 3, 6, if call.has_input(8) { call.input(8)?.dtype } else { Dtype::Float32 })
}

/// Indices out of range give zeros, so it requires nothing of them.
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

pub(super) fn pack(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let dtype = call.dtype("output_type")?.unwrap_or(Dtype::Uint8);
    let (group, bits) = match call.int("radix")? {
        None => (1.into(), call.positive("bits")?),
        Some(radix) => {
            let group = call.positive("group_size")?;
            let codes = group.as_int().and_then(|group| radix.checked_pow(group.try_into().ok()?));
            let Some(codes @ 2..) = codes else { return fail("its radix and group_size give no width") };
            (group, i64::from((codes - 1).ilog2() + 1).into())
        }
    };
    let axis = call.axis_or(-1, x.rank())?;
    let word = i64::from(dtype.bits().unwrap_or(8)).into();
    let words = call.cx.ceiling(&call.cx.mul(&call.cx.ceiling(&x.shape[axis], &group)?, &bits)?, &word)?;
    one(Tensor { dtype, ..x.resized(axis, words) })
}

pub(super) fn unpack(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    one(Tensor { dtype: Dtype::Uint8, ..x.resized(call.axis_or(-1, x.rank())?, scalar_size(call, "the count", 1)?) })
}
