//! The quantised forms of ordinary ops, whose inputs are each followed by a scale and a zero point.

use super::broadcast::broadcast;
use super::concat::joined;
use super::matmul::gemm;
use super::operands::{is_empty, is_single, require_any_shape, require_like, require_per_tensor};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, needed, one};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, resolve_dim};
use crate::engine::wording::listed;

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

/// `QLinearConcat`. Its inputs are the result's scale and zero point, and then each tensor with its own two.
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

/// Gives the shape that the listed inputs broadcast to, with the last one's dtype, and marks the node as checked.
fn broadcast_some(call: &mut Call, inputs: &[usize]) -> Step<Outputs> {
    let mut result = Tensor::new(Dtype::Uint8, Dims::new());
    for &index in inputs {
        let x = call.input(index)?;
        result = Tensor::new(x.dtype, broadcast(call, &result.shape, &x.shape)?);
    }
    call.mark_checked();
    one(result)
}

/// Some kernels read the first element of a scale or zero point, and never check its shape.
fn expect_per_tensor(call: &mut Call, inputs: impl IntoIterator<Item = usize>) -> Result<()> {
    let are_single =
        Condition::try_all(inputs.into_iter().filter_map(|index| call.known(index)).map(|x| is_single(x)))?;
    call.leave_unchecked_unless(are_single, "a scale or zero point is not one number")
}
