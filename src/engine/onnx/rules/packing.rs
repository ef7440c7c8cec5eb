//! Ops that pack narrow codes into words, and unpack them.

use super::operands::scalar_size;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one};
use crate::engine::onnx::value::Tensor;
use crate::engine::tensor::Dtype;

pub(super) fn pack(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let dtype = call.dtype("output_type")?.unwrap_or(Dtype::Uint8);
    let (group, bits) = match call.int("radix")? {
        None => (1.into(), call.positive("bits")?),
        // A group of codes is stored as one number in this radix.
        Some(radix) => {
            let group = call.positive("group_size")?;
            let codes = group.as_int().and_then(|group| radix.checked_pow(group.try_into().ok()?));
            let Some(codes @ 2..) = codes else { return fail("its radix and group_size give no width") };
            (group, i64::from((codes - 1).ilog2() + 1).into())
        }
    };
    let axis = call.axis_or(-1, x.rank())?;
    let bits_per_word = i64::from(dtype.bits().unwrap_or(8)).into();
    let groups = call.cx.ceiling(&x.shape[axis], &group)?;
    let words = call.cx.ceiling(&call.cx.mul(&groups, &bits)?, &bits_per_word)?;
    one(Tensor { dtype, ..x.resized(axis, words) })
}

pub(super) fn unpack(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    one(Tensor { dtype: Dtype::Uint8, ..x.resized(call.axis_or(-1, x.rank())?, scalar_size(call, "the count", 1)?) })
}
