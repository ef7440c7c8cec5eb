//! The attention ops that ONNX Runtime's optimiser writes.

use super::heads::{Heads, cache_length};
use super::operands::{
    has_output, has_pair, is_empty, is_multiple, is_one, require_any_shape, require_like, require_per_tensor,
};
use super::partial_reads::{expect_values_if, require_values_if};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, one, several, unknown};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};

/// `Attention` and `QAttention`, which project their input themselves.
pub(super) fn projected_attention(call: &mut Call) -> Step<Outputs> {
    let is_quantised = call.node.op == "QAttention";
    let (mask_at, past_at, dtype) =
        if is_quantised { (5, 8, call.input(2)?.dtype) } else { (3, 4, call.input(0)?.dtype) };
    let [batch, length, width] = dims(call.input(0)?)?;
    let [rows, columns] = dims(call.input(1)?)?;
    call.require_equal("the input's width", width, rows)?;
    call.require_shape("the projection's bias", 2, &[columns])?;
    let count = call.positive("num_heads")?;
    let [key_size, size] = head_sizes(call, columns, &count)?;
    let heads = Heads { dtype, batch: batch.clone(), count, length: length.clone(), size };

    // One cache holds both keys and values: `[2, batch, heads, length, size]`.
    let past = match call.optional(past_at)? {
        Some(cache) => &dims::<5>(cache)?[3],
        None => &Size::ZERO,
    };
    let state = |length: &Size| Tensor::of(dtype, [&2.into(), batch, &heads.count, length, &heads.size]);
    require_like(call, "the cache", past_at, &state(past).shape)?;
    if call.flag("past_present_share_buffer")? {
        return several([heads.merged(call)?, state(past)]);
    }
    let total = call.cx.add(past, length)?;
    require_projected_mask(call, mask_at, &heads, &total)?;
    if is_quantised {
        // The kernel divides by the batch.
        call.require_at_least("the batch", batch, &Size::ONE)?;
        require_per_tensor(call, [3, 6])?;
        for index in [4, 7] {
            require_any_shape(call, "the weights' scale or zero point", index, &[&[], &[&Size::ONE], &[columns]])?;
        }
    } else if call.has_input(5) && call.has_input(past_at) {
        return fail("it cannot have both a past and a bias");
    } else {
        heads.require_bias(call, 5, &total)?;
    }
    if call.has_input(past_at) && !has_output(call, 1) {
        return fail("it has a past, and so must give the present");
    } else if has_output(call, 1) {
        let are_alike = Condition::equal(&key_size, &heads.size)?;
        call.leave_unchecked_unless(are_alike, "the cache holds keys and values of one size")?;
    }
    // The CPU kernel has no rotary embedding, so `do_rotary` is left unchecked.
    if !is_one(call, "do_rotary", 0)? {
        call.mark_checked();
    }
    several([heads.merged(call)?, state(&total)])
}

/// The sizes of one head of the keys and of the values. `columns` is the width of the projected queries, keys and
/// values together.
fn head_sizes(call: &mut Call, columns: &Size, heads: &Size) -> Step<[Size; 2]> {
    let (keys, values) = match call.ints("qkv_hidden_sizes")? {
        Some(&[queries, keys, values]) if queries == keys => {
            let total = call.cx.add(&call.cx.mul(&keys.into(), &2.into())?, &values.into())?;
            call.require_equal("the number of the weights' columns", columns, &total)?;
            (keys.into(), values.into())
        }
        None | Some([]) => {
            let each = call.divide_evenly("the number of the weights' columns", columns, &3.into())?;
            (each.clone(), each)
        }
        Some(_) => return fail("its qkv_hidden_sizes must be 3 sizes, of which the first two are equal"),
    };
    let mut size = |width: &Size| -> Result<Size> {
        call.require_at_least("the width of all heads", width, &Size::ONE)?;
        call.divide_evenly("the width of all heads", width, heads)
    };
    Ok([size(&keys)?, size(&values)?])
}

/// The length `3*batch + 2` of a mask that lists each sequence's number of keys, then the offsets of the queries, and
/// then the offsets of the keys.
fn lengths_and_starts(call: &Call, batch: &Size) -> Result<Size> {
    call.cx.add(&call.cx.mul(batch, &3.into())?, &2.into())
}

fn require_projected_mask(call: &mut Call, index: usize, heads: &Heads, total: &Size) -> Step<()> {
    let Some(mask) = call.known(index) else { return Ok(()) };
    let batch = &heads.batch;
    let single = &Size::ONE;
    match &mask.shape[..] {
        [count] => {
            let ends_and_starts = call.cx.add(batch, batch)?;
            let all = lengths_and_starts(call, batch)?;
            require_any_shape(call, "the mask", index, &[&[batch], &[&ends_and_starts], &[&all]])?;
            // The kernel checks only the ends of the sequences, which come first in the mask.
            let has_only_ends = Condition::equal(count, batch)?;
            let limits = [&Size::ZERO, &i64::from(i32::MAX).into()];
            require_values_if(call, has_only_ends.clone(), mask, limits)?;
            expect_values_if(call, !has_only_ends, mask, limits)?;
        }
        [_, _] => require_any_shape(call, "the mask", index, &[&[batch, total], &[batch, single], &[single, single]])?,
        [_, _, _, _] => call.leave_unchecked("the CPU kernel takes no mask of 4 dimensions")?,
        _ => call.require_shape("the mask", index, &[batch, &heads.length, total])?,
    }
    Ok(())
}

// The optional inputs of `MultiHeadAttention`.
const PROJECTION_BIAS: usize = 3;
const MASK: usize = 4;
const ATTENTION_BIAS: usize = 5;
const PAST_KEYS: usize = 6;
const PAST_VALUES: usize = 7;
const PAST_LENGTH: usize = 8;
const CACHE_INDIRECTION: usize = 9;

pub(super) fn multi_head_attention(call: &mut Call) -> Step<Outputs> {
    // The CPU kernel takes no packed operands, so nodes that have them are only shaped.
    let queries = call.input(0)?;
    if let [batch, length, heads, _, size] = &queries.shape[..] {
        return one(Tensor::of(queries.dtype, [batch, length, &call.cx.mul(heads, size)?]));
    }
    let [batch, length, width] = dims(queries)?;
    if !call.has_input(2) {
        return if call.has_input(1) {
            one(queries.blank())
        } else {
            unknown("its queries, keys and values are packed")
        };
    }
    let keys = call.input(1)?;
    let values = call.input(2)?;
    let query = Heads::of(call, queries, "num_heads")?;
    let key = Heads::of(call, keys, "num_heads")?;
    let value = Heads::of(call, values, "num_heads")?;
    let is_split = keys.rank() == 4;
    let value_width = if is_split {
        for index in [1, 2] {
            call.require_shape("the keys or values", index, &[batch, &query.count, &key.length, &query.size])?;
        }
        query.width(call)?
    } else {
        let [_, _, value_width] = dims(values)?;
        call.require_shape("the keys", 1, &[batch, &key.length, width])?;
        call.require_shape("the values", 2, &[batch, &key.length, value_width])?;
        value_width.clone()
    };
    require_whole_heads(call, &query, width)?;
    require_whole_heads(call, &value, &value_width)?;
    let columns = call.cx.add(&call.cx.add(width, width)?, &value_width)?;
    call.require_shape("the projection's bias", PROJECTION_BIAS, &[&columns])?;
    let is_filled = !is_empty([batch, length, &key.length])?;
    call.leave_unchecked_unless(is_filled, "it may crash on empty queries or keys")?;

    let result = Tensor::of(queries.dtype, [batch, length, &value_width]);
    // With the input `past_sequence_length`, the cache is a buffer of a fixed size that is filled in place.
    if call.has_input(PAST_LENGTH) {
        let [keys, values] =
            [call.input(PAST_KEYS)?, call.input(PAST_VALUES)?].map(|past| Tensor::of(key.dtype, &past.shape));
        return several([result, keys, values]);
    }
    let past = cache_length(call, PAST_KEYS)?;
    if has_pair(call, "the past keys and values", PAST_KEYS)? {
        key.require_cache(call, PAST_KEYS, past)?;
        key.require_cache(call, PAST_VALUES, past)?;
        if is_split {
            return one(result);
        }
        let are_alike = Condition::equal(&key.size, &value.size)?;
        call.leave_unchecked_unless(are_alike, "the cache holds keys and values of one size")?;
    }
    let key = key.after(call, past)?;
    let value = value.after(call, past)?;
    let all = lengths_and_starts(call, batch)?;
    let total = &key.length;
    require_any_shape(call, "the mask", MASK, &[&[batch], &[&all], &[batch, total], &[batch, length, total]])?;
    query.require_bias(call, ATTENTION_BIAS, total)?;
    if !call.has_input(CACHE_INDIRECTION) {
        call.mark_checked();
    }
    several([result, key.split(), value.split(), query.scores(total)])
}

/// The kernel of `MultiHeadAttention` does not check that a width is a multiple of the heads. It fails only when it
/// comes to split the width, or to divide by the size of a head.
fn require_whole_heads(call: &mut Call, heads: &Heads, width: &Size) -> Result<()> {
    let is_whole = is_multiple(call, width, &heads.count)?.and(Condition::at_least(&heads.size, &Size::ONE)?);
    if !call.has_input(PROJECTION_BIAS) {
        call.require(is_whole.clone().or(is_empty([&heads.batch, &heads.length])?), || {
            format!("a width of {width} does not split into {} heads", heads.count)
        })?;
    }
    call.leave_unchecked_unless(is_whole, "the width may not split into whole heads")
}
