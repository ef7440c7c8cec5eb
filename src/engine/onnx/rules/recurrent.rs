//! Recurrent layers.

use super::operands::require_any_shape;
use super::value_range::require_values;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, several};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

const LENGTHS: usize = 4;

/// `RNN`, `GRU`, `LSTM`, and the quantised `LSTM`, whose weights are transposed.
pub(super) fn recurrent(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let is_batch_first = call.flag("layout")?;
    let [first, second, width] = dims(x)?;
    let weights = dims::<3>(call.input(1)?)?;
    let recurrence = dims::<3>(call.input(2)?)?;
    let (length, batch) = if is_batch_first { (second, first) } else { (first, second) };
    let is_quantised = call.node.op == "DynamicQuantizeLSTM";
    let input_axis = if is_quantised { 1 } else { 2 };
    call.require_equal("the input's width", width, &weights[input_axis])?;
    let directions = &Size::from(if call.text_or("direction", "forward")? == "bidirectional" { 2 } else { 1 });
    let hidden = &match call.int("hidden_size")? {
        Some(size) => Size::from(size),
        None => recurrence[input_axis].clone(),
    };
    let gates = match call.node.op {
        "RNN" => 1,
        "GRU" => 3,
        _ => 4,
    };
    let gated = &call.cx.mul(hidden, &gates.into())?;
    for (index, inputs) in [(1, width), (2, hidden)] {
        let shape = if is_quantised { [directions, inputs, gated] } else { [directions, gated, inputs] };
        call.require_shape("a tensor of weights", index, &shape)?;
    }
    call.require_shape("the bias", 3, &[directions, &call.cx.add(gated, gated)?])?;
    call.require_shape("the peepholes", 7, &[directions, &call.cx.mul(hidden, &3.into())?])?;
    if is_quantised {
        require_quantised_weights(call, directions, gated)?;
    }
    let state = if is_batch_first { [batch, directions, hidden] } else { [directions, batch, hidden] };
    let all_steps =
        if is_batch_first { [batch, length, directions, hidden] } else { [length, directions, batch, hidden] };
    call.require_shape("the list of lengths", LENGTHS, &[batch])?;
    call.require_shape("the first state", 5, &state)?;
    call.require_shape("the first cell", 6, &state)?;
    // The runtime has no kernel for the layout with the batch first, or for float64.
    if !is_batch_first && x.dtype != Dtype::Float64 {
        require_steps(call, length, batch, width)?;
        call.mark_checked();
    }
    several([Tensor::of(x.dtype, all_steps), Tensor::of(x.dtype, state), Tensor::of(x.dtype, state)])
}

/// Requires valid lengths, and rules out the empty inputs on which a kernel aborts the process.
fn require_steps(call: &mut Call, length: &Size, batch: &Size, width: &Size) -> Step<()> {
    if call.node.op != "RNN" {
        call.require_at_least("the batch", batch, &Size::ONE)?;
    }
    if let Some(lengths) = call.known(LENGTHS) {
        require_values(call, lengths, &Size::ZERO, length, &[])?;
    }
    match (call.node.op, call.has_input(LENGTHS)) {
        ("GRU", false) => {
            call.require_at_least("the number of steps", length, &Size::ONE)?;
            call.require_at_least("the input's width", width, &Size::ONE)?;
        }
        ("GRU", true) => {
            let has_width = Condition::at_least(width, &Size::ONE)?;
            call.leave_unchecked_unless(has_width, "an input of no width runs only if all lengths are 0")?;
        }
        _ => {}
    }
    Ok(())
}

/// Each direction has one scale and zero point, or one for each column.
fn require_quantised_weights(call: &mut Call, directions: &Size, columns: &Size) -> Step<()> {
    for index in 8..12 {
        require_any_shape(call, "a scale or zero point", index, &[&[directions], &[directions, columns]])?;
    }
    for zero_points in [call.input(9)?, call.input(11)?].into_iter().filter(|points| points.rank() == 2) {
        let point = zero_points.uniform().and_then(|point| point.as_int());
        if !point.is_some_and(|point| point == 0 || zero_points.dtype == Dtype::Uint8) {
            call.leave_unchecked("the columns' zero points must all be equal, and 0 if they are signed")?;
        }
    }
    Ok(())
}
