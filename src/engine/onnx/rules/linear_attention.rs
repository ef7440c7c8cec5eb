//! `LinearAttention`, which keeps a state of a fixed size in place of a cache.

use super::operands::{is_multiple, require_any_shape};
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, several};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::Size;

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

/// Requires what the kernel of the contributed op needs. The op of the default domain has no kernel.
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
    // The decay and beta have a number for each head, or else the other width that is listed here.
    for (what, index, needed_by, other_width) in
        [("the decay", 4, "gated", &all_keys), ("beta", 5, "delta", &Size::ONE)]
    {
        if rule.contains(needed_by) && !call.has_input(index) {
            return fail(format!("its update_rule needs {what}"));
        }
        require_any_shape(call, what, index, &[&[batch, length, heads], &[batch, length, other_width]])?;
    }
    Ok(())
}
