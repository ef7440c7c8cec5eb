//! Activations that ONNX Runtime's optimiser fuses with the addition of a bias.

use super::elementwise::{on_any_tensor, on_any_tensors};
use crate::engine::onnx::call::{Call, Outputs, Step, dims, one, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::tensor::Dtype;

/// `BiasGelu`, which adds a bias along the last axis and keeps the shape.
pub(super) fn biased(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let Some(width) = x.shape.last() else { return Err(wrong_rank(x, "a dimension")) };
    call.require_shape("the bias", 1, &[width])?;
    call.mark_checked();
    one(x.blank())
}

/// `FastGelu` has a kernel only for float32. Other floats run the op's function body, which broadcasts the bias.
pub(super) fn fast_gelu(call: &mut Call) -> Step<Outputs> {
    match (call.input(0)?.dtype, call.has_input(1)) {
        (Dtype::Float32, _) => biased(call),
        (_, true) => on_any_tensors(call),
        (_, false) => on_any_tensor(call),
    }
}

/// `BiasSplitGelu` gates one half of the last axis by the other.
pub(super) fn bias_split_gelu(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [batch, length, width] = dims(x)?;
    one(Tensor::of(x.dtype, [batch, length, &call.divide_evenly("the width", width, &2.into())?]))
}
