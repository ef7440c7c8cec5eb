//! Recurrent layers.

use crate::engine::graph::call::{Call, Outputs, Step, dims, several};
use crate::engine::graph::value::Tensor;
use crate::engine::symbolic::Size;

/// `RNN`, `GRU`, `LSTM`, and the quantised `LSTM`, whose weights are transposed.
pub(super) fn recurrent(call: &mut Call) -> Step<Outputs> {
    let (x, is_batch_first) = (call.input(0)?, call.flag("layout")?);
    let ([first, second, width], weights, recurrence) =
        (dims(x)?, dims::<3>(call.input(1)?)?, dims::<3>(call.input(2)?)?);
    let (length, batch) = if is_batch_first { (second, first) } else { (first, second) };
    let inner = if call.node.op == "DynamicQuantizeLSTM" { 1 } else { 2 };
    call.require_equal("the input's width", width, &weights[inner])?;
    let directions = Size::from(if call.text_or("direction", "forward")? == "bidirectional" { 2 } else { 1 });
    let hidden = &recurrence[inner];
    let (state, all) = match is_batch_first {
        true => ([batch, &directions, hidden], [batch, length, &directions, hidden]),
        false => ([&directions, batch, hidden], [length, &directions, batch, hidden]),
    };
    call.require_shape("the list of lengths", 4, &[batch])?;
    call.require_shape("the first state", 5, &state)?;
    call.require_shape("the first cell", 6, &state)?;
    several([Tensor::of(x.dtype, all), Tensor::of(x.dtype, state), Tensor::of(x.dtype, state)])
}

pub(super) fn linear_attention(call: &mut Call) -> Step<Outputs> {
    let (query, [_, _, values]) = (call.input(0)?, dims(call.input(2)?)?);
    let [batch, length, queries] = dims(query)?;
    let (query_heads, key_heads) = (call.positive("q_num_heads")?, call.positive("kv_num_heads")?);
    let heads = if call.flag("v_num_heads")? { call.positive("v_num_heads")? } else { key_heads };
    let (key_size, value_size) = (call.cx.quotient(queries, &query_heads)?, call.cx.quotient(values, &heads)?);
    let width = call.cx.mul(&call.cx.max(&query_heads, &heads)?, &value_size)?;
    let dtype = call.optional(3)?.map_or(query.dtype, |state| state.dtype);
    let mut state = Tensor::of(dtype, [batch, &heads, &key_size, &value_size]);
    let states = Tensor::of(dtype, [batch, length, &heads, &key_size, &value_size]);
    if call.flag("state_window")? {
        state.shape.insert(0, call.positive("state_window")?);
    }
    several([Tensor::of(query.dtype, [batch, length, &width]), state, states])
}
