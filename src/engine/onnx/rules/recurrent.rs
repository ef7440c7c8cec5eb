//! Recurrent layers.

use super::operands::{is_multiple, require_any_shape};
use super::value_range::require_values;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, several};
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
    let inner = if is_quantised { 1 } else { 2 };
    call.require_equal("the input's width", width, &weights[inner])?;
    let directions = &Size::from(if call.text_or("direction", "forward")? == "bidirectional" { 2 } else { 1 });
    let hidden = &call.int("hidden_size")?.map_or_else(|| recurrence[inner].clone(), Size::from);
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
    let (state, all) = match is_batch_first {
        true => ([batch, directions, hidden], [batch, length, directions, hidden]),
        false => ([directions, batch, hidden], [length, directions, batch, hidden]),
    };
    call.require_shape("the list of lengths", LENGTHS, &[batch])?;
    call.require_shape("the first state", 5, &state)?;
    call.require_shape("the first cell", 6, &state)?;
    // The kernels take neither the batch first nor doubles.
    if !is_batch_first && x.dtype != Dtype::Float64 {
        require_steps(call, length, batch, width)?;
        call.mark_checked();
    }
    several([Tensor::of(x.dtype, all), Tensor::of(x.dtype, state), Tensor::of(x.dtype, state)])
}

/// Some empty inputs make the kernels abort the process.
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

pub(super) fn linear_attention(call: &mut Call) -> Step<Outputs> {
    let query = call.input(0)?;
    let [_, _, values] = dims(call.input(2)?)?;
    let [batch, length, queries] = dims(query)?;
    let query_heads = call.positive("q_num_heads")?;
    let key_heads = call.positive("kv_num_heads")?;
    let heads = if call.flag("v_num_heads")? { call.positive("v_num_heads")? } else { key_heads };
    let key_size = call.cx.quotient(queries, &query_heads)?;
    let value_size = call.cx.quotient(values, &heads)?;
    let width = call.cx.mul(&call.cx.max(&query_heads, &heads)?, &value_size)?;
    let dtype = call.optional(3)?.map_or(query.dtype, |state| state.dtype);
    let mut state = Tensor::of(dtype, [batch, &heads, &key_size, &value_size]);
    let states = Tensor::of(dtype, [batch, length, &heads, &key_size, &value_size]);
    if call.flag("state_window")? {
        state.shape.insert(0, call.positive("state_window")?);
    } else if !call.node.domain.is_empty() {
        require_linear_operands(call, &query_heads, &state)?;
        call.mark_checked();
    }
    several([Tensor::of(query.dtype, [batch, length, &width]), state, states])
}

/// What the kernel of the contributed `LinearAttention` needs. That of the default domain has none.
fn require_linear_operands(call: &mut Call, query_heads: &Size, state: &Tensor) -> Step<()> {
    let [batch, heads, key_size, value_size] = dims(state)?;
    let [_, length, _] = dims(call.input(0)?)?;
    let [_, _, key_width] = dims(call.input(1)?)?;
    call.require_shape("the queries", 0, &[batch, length, &call.cx.mul(query_heads, key_size)?])?;
    call.require_shape("the keys", 1, &[batch, length, key_width])?;
    call.require_shape("the values", 2, &[batch, length, &call.cx.mul(heads, value_size)?])?;
    call.require_shape("the first state", 3, &[batch, heads, key_size, value_size])?;
    for size in [key_size, value_size, key_width] {
        call.require_at_least("the size of a head", size, &Size::ONE)?;
    }
    let key_heads = call.divide_evenly("the keys' width", key_width, key_size)?;
    call.divide_evenly("the number of the values' heads", heads, &key_heads)?;
    call.require(is_multiple(call, query_heads, heads)?.or(is_multiple(call, heads, query_heads)?), || {
        format!("neither of {query_heads} and {heads} heads is a multiple of the other")
    })?;
    let rule = call.text_or("update_rule", "gated_delta")?;
    let all_keys = call.cx.mul(heads, key_size)?;
    for (what, index, part, other) in [("the decay", 4, "gated", &all_keys), ("beta", 5, "delta", &Size::ONE)] {
        if rule.contains(part) && !call.has_input(index) {
            return fail(format!("its update_rule needs {what}"));
        }
        require_any_shape(call, what, index, &[&[batch, length, heads], &[batch, length, other]])?;
    }
    Ok(())
}
