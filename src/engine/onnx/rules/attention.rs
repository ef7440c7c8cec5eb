//! Attention of the default domain, and the op that writes to its cache.

use super::heads::{Heads, cache_length};
use super::operands::{has_output, has_pair, require_like};
use super::value_range::require_values;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, one, several, wrong_rank};
use crate::engine::onnx::value::{Contents, Tensor};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

const MASK: usize = 3;
const PAST_KEYS: usize = 4;
const PAST_VALUES: usize = 5;
const UNPADDED_LENGTHS: usize = 6;

/// In later opsets the runtime has no kernel, and runs the op's function body.
const LAST_OPSET_WITH_KERNEL: i64 = 24;

pub(super) fn attention(call: &mut Call) -> Step<Outputs> {
    let queries = call.input(0)?;
    let query = even_heads(call, 0, "q_num_heads")?;
    let key = even_heads(call, 1, "kv_num_heads")?;
    let value = even_heads(call, 2, "kv_num_heads")?;
    let past_keys = cache_length(call, PAST_KEYS)?;
    let past_values = cache_length(call, PAST_VALUES)?;
    if call.opset() <= LAST_OPSET_WITH_KERNEL && matches!(query.dtype, Dtype::Float32 | Dtype::Float16) {
        require_operands(call, &query, &key, &value)?;
        require_past(call, &key, &value, past_keys)?;
        require_mask(call, &query, &call.cx.add(past_keys, &key.length)?)?;
        call.mark_checked();
    } else {
        // The function body broadcasts batches that differ, which would give the result another shape.
        call.assume(Condition::equal(&key.batch, &query.batch)?)?;
        call.assume(Condition::equal(&value.batch, &query.batch)?)?;
    }
    let key = key.after(call, past_keys)?;
    let value = value.after(call, past_values)?;
    let result = Heads { size: value.size.clone(), ..query.clone() };
    let result = if queries.rank() == 4 { result.split() } else { result.merged(call)? };
    several([result, key.split(), value.split(), query.scores(&key.length)])
}

/// The heads of an input, whose width must split evenly into them.
fn even_heads(call: &mut Call, index: usize, attribute: &str) -> Step<Heads> {
    let x = call.input(index)?;
    let heads = Heads::of(call, x, attribute)?;
    if let [_, _, width] = &x.shape[..] {
        call.divide_evenly("the width of all heads", width, &heads.count)?;
    }
    Ok(heads)
}

fn require_operands(call: &mut Call, query: &Heads, key: &Heads, value: &Heads) -> Step<()> {
    let rank = call.input(0)?.rank();
    if let Some(other) = [call.input(1)?, call.input(2)?].into_iter().find(|other| other.rank() != rank) {
        return Err(wrong_rank(other, "the rank of the queries"));
    }
    for (heads, attribute) in [(query, "q_num_heads"), (key, "kv_num_heads")] {
        if let Some(count @ 1..) = call.int(attribute)? {
            call.require_equal("the number of heads", &heads.count, &count.into())?;
        }
    }
    call.require_equal("the keys' batch", &key.batch, &query.batch)?;
    call.require_equal("the values' batch", &value.batch, &query.batch)?;
    call.require_equal("the number of the values' heads", &value.count, &key.count)?;
    call.require_equal("the number of values", &value.length, &key.length)?;
    call.require_equal("the size of the keys' heads", &key.size, &query.size)?;
    for (what, size) in [
        ("the batch", &query.batch),
        ("the number of the queries' heads", &query.count),
        ("the number of the keys' heads", &key.count),
        ("the number of queries", &query.length),
        ("the number of keys", &key.length),
        ("the size of a head", &query.size),
        ("the size of the values' heads", &value.size),
    ] {
        call.require_at_least(what, size, &Size::ONE)?;
    }
    call.divide_evenly("the number of the queries' heads", &query.count, &key.count)?;
    Ok(())
}

fn require_past(call: &mut Call, key: &Heads, value: &Heads, past: &Size) -> Step<()> {
    if has_pair(call, "the past keys and values", PAST_KEYS)? {
        key.require_cache(call, PAST_KEYS, past)?;
        value.require_cache(call, PAST_VALUES, past)?;
        if call.has_input(UNPADDED_LENGTHS) {
            return fail("it cannot have both a past and nonpad_kv_seqlen");
        } else if !has_output(call, 1) || !has_output(call, 2) {
            call.leave_unchecked("the CPU kernel takes a past only if it also gives the present")?;
        }
    } else if let Some(lengths) = call.known(UNPADDED_LENGTHS) {
        call.require_shape("the list of lengths", UNPADDED_LENGTHS, &[&key.batch])?;
        require_values(call, lengths, &Size::ZERO, &key.length, &[])?;
    }
    Ok(())
}

fn require_mask(call: &mut Call, query: &Heads, keys: &Size) -> Step<()> {
    let Some(mask) = call.known(MASK) else { return Ok(()) };
    let ([rows, columns] | [_, rows, columns] | [_, _, rows, columns]) = &mask.shape[..] else {
        return Ok(call.leave_unchecked("the CPU kernel takes only a mask of 2 to 4 dimensions")?);
    };
    require_mask_size(call, "rows", rows, &query.length, Condition::is(rows, 1)?)?;
    require_mask_size(call, "columns", columns, keys, Condition::greater(keys, columns)?)?;
    query.require_shared_or_own(call, "the mask", mask)
}

/// The specification stretches a mask that is too small, and the kernel does not. A model whose mask is always too
/// small was made for another runtime, so it is left unchecked and keeps its shapes.
fn require_mask_size(call: &mut Call, what: &str, own: &Size, size: &Size, is_stretched: Condition) -> Result<()> {
    if call.cx.proves(&is_stretched.and(!Condition::equal(own, size)?))? {
        return call.leave_unchecked("the CPU kernel neither broadcasts nor pads the last two sizes of a mask");
    }
    call.require_equal(&format!("the number of the mask's {what}"), own, size)
}

pub(super) fn flex_attention(call: &mut Call) -> Step<Outputs> {
    let query = call.input(0)?;
    let [_, _, _, value_size] = dims(call.input(2)?)?;
    let [batch, heads, length, _] = dims(query)?;
    one(Tensor::of(query.dtype, [batch, heads, length, value_size]))
}

/// `TensorScatter` writes new tokens into a cache. Each sequence of the batch gives the place at which its tokens
/// start.
pub(super) fn tensor_scatter(call: &mut Call) -> Step<Outputs> {
    let cache: &Tensor = call.input(0)?;
    let axis = call.axis_or(-2, cache.rank())?;
    let is_circular = call.text_or("mode", "linear")? == "circular";
    if axis == 0 {
        return fail("its axis must come after the batch");
    }
    if let Some(update) = call.known(1) {
        let room = &cache.shape[axis];
        let length = update.shape.get(axis).unwrap_or(&Size::ZERO);
        require_like(call, "the update", 1, &cache.resized(axis, length.clone()).shape)?;
        call.require_at_most("the length of the update", length, room)?;
        call.require_shape("the list of places", 2, &[&cache.shape[0]])?;
        if let Some(places) = call.known(2) {
            let last = if !is_circular {
                call.cx.sub(room, length)?
            } else if matches!(places.contents, Contents::Input(_)) {
                i64::MAX.into()
            } else {
                // A circular cache takes any place. Half the range keeps the arithmetic on bounds from overflowing.
                (i64::MAX / 2).into()
            };
            require_values(call, places, &Size::ZERO, &last, &[])?;
        }
    }
    call.mark_checked();
    one(Tensor::of(cache.dtype, &cache.shape))
}
