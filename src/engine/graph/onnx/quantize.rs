//! Ops that change how elements are stored, and the quantised forms of other ops.

use super::broadcast::broadcast;
use super::concat::joined;
use super::create::scalar_size;
use super::elementwise::retyped;
use super::matmul::gemm;
use crate::engine::graph::call::{Call, Outputs, Step, fail, needed, one, several};
use crate::engine::graph::value::Tensor;
use crate::engine::shape::indexed;
use crate::engine::tensor::{Dims, Dtype, resolve_dim};

/// The dtype of a quantised result, which is that of its zero point.
pub(super) fn zero_point_dtype(call: &Call, index: usize) -> Step<Dtype> {
    Ok(call.optional(index)?.map_or(Dtype::Uint8, |zero| zero.dtype))
}

pub(super) fn quantize(call: &mut Call) -> Step<Outputs> {
    retyped(call, call.dtype("output_dtype")?.map_or_else(|| zero_point_dtype(call, 2), Ok)?)
}

pub(super) fn dequantize(call: &mut Call) -> Step<Outputs> {
    retyped(call, call.dtype("output_dtype")?.unwrap_or(call.input(1)?.dtype))
}

pub(super) fn dynamic_quantize(call: &mut Call) -> Step<Outputs> {
    several([
        Tensor::of(Dtype::Uint8, &call.input(0)?.shape),
        Tensor::of(Dtype::Float32, []),
        Tensor::of(Dtype::Uint8, []),
    ])
}

/// The shape that these inputs broadcast to, with the last one's dtype. Scales and zero points lie between them.
pub(super) fn broadcast_some(call: &mut Call, inputs: &[usize]) -> Step<Outputs> {
    let mut result = Tensor::new(Dtype::Uint8, Dims::new());
    for &index in inputs {
        let x = call.input(index)?;
        result = Tensor::new(x.dtype, broadcast(call, &result.shape, &x.shape)?);
    }
    one(result)
}

pub(super) fn concat(call: &mut Call) -> Step<Outputs> {
    let tensors: Vec<_> = call.inputs_from(2)?.into_iter().step_by(3).collect();
    let result = joined(call, &tensors, needed("axis", call.int("axis")?)?)?;
    one(Tensor::new(call.input(1)?.dtype, result.shape))
}

pub(super) fn quantized_gemm(call: &mut Call) -> Step<Outputs> {
    gemm(call, 3, 6, if call.has_input(8) { call.input(8)?.dtype } else { Dtype::Float32 })
}

/// Indices out of range give zeros, so it requires nothing of them.
pub(super) fn gather_blocks(call: &mut Call) -> Step<Outputs> {
    let (x, indices, bits) = (call.input(0)?, call.input(1)?, call.int_or("bits", 4)?);
    let mut shape = x.shape.clone();
    if let (Dtype::Uint8, Some(last), 1..8) = (x.dtype, shape.last_mut(), bits) {
        *last = call.cx.mul(last, &(8 / bits).into())?;
    }
    let axis = resolve_dim(call.int_or("gather_axis", 0)?, x.rank())?;
    one(Tensor::new(call.input(2)?.dtype, indexed(&shape, axis, &indices.shape)?))
}

pub(super) fn pack(call: &mut Call) -> Step<Outputs> {
    let (x, dtype) = (call.input(0)?, call.dtype("output_type")?.unwrap_or(Dtype::Uint8));
    let (group, bits) = match call.int("radix")? {
        None => (1.into(), call.positive("bits")?),
        Some(radix) => {
            let group = call.positive("group_size")?;
            let codes = group.as_int().and_then(|group| radix.checked_pow(group.try_into().ok()?));
            let Some(codes @ 2..) = codes else { return fail("its radix and group_size give no width") };
            (group, i64::from((codes - 1).ilog2() + 1).into())
        }
    };
    let (axis, word) = (call.axis_or(-1, x.rank())?, i64::from(dtype.bits().unwrap_or(8)).into());
    let words = call.cx.ceiling(&call.cx.mul(&call.cx.ceiling(&x.shape[axis], &group)?, &bits)?, &word)?;
    one(Tensor { dtype, ..x.resized(axis, words) })
}

pub(super) fn unpack(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    one(Tensor { dtype: Dtype::Uint8, ..x.resized(call.axis_or(-1, x.rank())?, scalar_size(call, "the count", 1)?) })
}
