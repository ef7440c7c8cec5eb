//! Attention: the default domain's op, and ONNX Runtime's fused ones.

use super::index::{Negatives, require_indices};
use crate::engine::error::Result;
use crate::engine::graph::call::{Call, Outputs, Step, dims, fail, one, several, unknown, wrong_rank};
use crate::engine::graph::element::Element;
use crate::engine::graph::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// Queries, keys or values, split into heads.
#[derive(Clone)]
struct Heads {
    dtype: Dtype,
    batch: Size,
    count: Size,
    length: Size,
    size: Size,
}

impl Heads {
    /// From `[batch, heads, length, size]`, or from `[batch, length, width]` and the attribute that counts heads.
    fn of(call: &mut Call, x: &Tensor, attribute: &str) -> Step<Self> {
        let (batch, count, length, size) = match &x.shape[..] {
            [batch, count, length, size] => (batch, count.clone(), length, size.clone()),
            [batch, length, width] => {
                let count = call.positive(attribute)?;
                let size = call.divide_evenly("the width of all heads", width, &count)?;
                (batch, count, length, size)
            }
            _ => return Err(wrong_rank(x, "3 or 4 dimensions")),
        };
        Ok(Self { dtype: x.dtype, batch: batch.clone(), count, length: length.clone(), size })
    }

    fn split(&self) -> Tensor {
        Tensor::of(self.dtype, [&self.batch, &self.count, &self.length, &self.size])
    }

    fn merged(&self, call: &Call) -> Result<Tensor> {
        Ok(Tensor::of(self.dtype, [&self.batch, &self.length, &call.cx.mul(&self.count, &self.size)?]))
    }

    fn scores(&self, keys: &Size) -> Tensor {
        Self { size: keys.clone(), ..self.clone() }.split()
    }

    /// The length of the cache at this input, which must be like these heads in all else.
    fn cached(&self, call: &mut Call, index: usize) -> Step<Size> {
        let Some(past) = call.optional(index)? else { return Ok(Size::ZERO) };
        let [_, _, length, _] = dims(past)?;
        call.require_shape("the cache", index, &[&self.batch, &self.count, length, &self.size])?;
        Ok(length.clone())
    }

    /// These heads after those in the cache at this input.
    fn after_cache(&self, call: &mut Call, index: usize) -> Step<Self> {
        let past = self.cached(call, index)?;
        Ok(Self { length: call.cx.add(&past, &self.length)?, ..self.clone() })
    }
}

fn require_alike(call: &mut Call, query: &Heads, key: &Heads, value: &Heads) -> Result<()> {
    call.require_equal("the keys' batch", &key.batch, &query.batch)?;
    call.require_equal("the values' batch", &value.batch, &query.batch)?;
    call.require_equal("the number of values", &value.length, &key.length)
}

/// A bias has a row for each query and a column for each key.
fn require_bias(call: &mut Call, index: usize, queries: &Size, keys: &Size) -> Result<()> {
    let Some([.., rows, columns]) = call.known(index).map(|bias| &bias.shape[..]) else { return Ok(()) };
    call.require_equal("the number of the bias's rows", rows, queries)?;
    call.require_equal("the number of the bias's columns", columns, keys)
}

pub(super) fn attention(call: &mut Call) -> Step<Outputs> {
    let (queries, keys, values) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let query = Heads::of(call, queries, "q_num_heads")?;
    let (key, value) = (Heads::of(call, keys, "kv_num_heads")?, Heads::of(call, values, "kv_num_heads")?);
    require_alike(call, &query, &key, &value)?;
    let (key, value) = (key.after_cache(call, 4)?, value.after_cache(call, 5)?);
    // The specification pads a mask that is too short, and the runtime does not.
    if let Some(columns) = call.known(3).and_then(|mask| mask.shape.last())
        && !call.cx.proves(&Condition::greater(&key.length, columns)?)?
    {
        call.require_equal("the length of the mask", columns, &key.length)?;
    }
    let result = Heads { size: value.size.clone(), ..query.clone() };
    let result = if queries.rank() == 4 { result.split() } else { result.merged(call)? };
    several([result, key.split(), value.split(), query.scores(&key.length)])
}

pub(super) fn flex_attention(call: &mut Call) -> Step<Outputs> {
    let (query, [_, _, _, size]) = (call.input(0)?, dims(call.input(2)?)?);
    one(query.resized(dims::<4>(query)?.len() - 1, size.clone()))
}

/// `Attention` and `QAttention`, which project their input themselves.
pub(super) fn projected_attention(call: &mut Call) -> Step<Outputs> {
    let is_quantised = call.node.op == "QAttention";
    let (mask_at, past_at, dtype) =
        if is_quantised { (5, 8, call.input(2)?.dtype) } else { (3, 4, call.input(0)?.dtype) };
    let ([batch, length, width], [rows, columns]) = (dims(call.input(0)?)?, dims(call.input(1)?)?);
    call.require_equal("the input's width", width, rows)?;
    let hidden = match call.ints("qkv_hidden_sizes")? {
        Some(&[_, _, values]) if values >= 0 => values.into(),
        None | Some([]) => call.cx.quotient(columns, &3.into())?,
        Some(_) => return fail("its qkv_hidden_sizes must be 3 sizes"),
    };
    let heads = call.positive("num_heads")?;
    let size = call.cx.quotient(&hidden, &heads)?;
    let past = call.optional(past_at)?.map(|past| dims::<5>(past)).transpose()?.map_or(&Size::ZERO, |past| &past[3]);
    call.require_shape("the cache", past_at, &[&2.into(), batch, &heads, past, &size])?;
    let shares_buffer = call.flag("past_present_share_buffer")?;
    let total = if shares_buffer { past.clone() } else { call.cx.add(past, length)? };
    if let Some([_, columns]) = call.known(mask_at).map(|mask| &mask.shape[..]).filter(|_| !shares_buffer) {
        let fits = Condition::equal(columns, &total)?.or(Condition::is(columns, 1)?);
        call.require(fits, || format!("the mask has {columns} columns, but there are {total} keys"))?;
    }
    several([Tensor::of(dtype, [batch, length, &hidden]), Tensor::of(dtype, [&2.into(), batch, &heads, &total, &size])])
}

pub(super) fn multi_head_attention(call: &mut Call) -> Step<Outputs> {
    let queries = call.input(0)?;
    if let [batch, length, heads, _, size] = &queries.shape[..] {
        return one(Tensor::of(queries.dtype, [batch, length, &call.cx.mul(heads, size)?]));
    }
    let query = Heads::of(call, queries, "num_heads")?;
    if !call.has_input(2) {
        return if call.has_input(1) {
            one(queries.blank())
        } else {
            unknown("its queries, keys and values are packed")
        };
    }
    let (key, value) = (Heads::of(call, call.input(1)?, "num_heads")?, Heads::of(call, call.input(2)?, "num_heads")?);
    require_alike(call, &query, &key, &value)?;
    let result = Heads { size: value.size.clone(), ..query.clone() }.merged(call)?;
    // With the length of the past as an input, the cache is a buffer that is filled in place.
    if call.has_input(8) {
        return several([
            result,
            Tensor::of(key.dtype, &call.input(6)?.shape),
            Tensor::of(key.dtype, &call.input(7)?.shape),
        ]);
    } else if call.input(1)?.rank() == 4 && call.has_input(6) {
        return one(result);
    }
    let (key, value) = (key.after_cache(call, 6)?, value.after_cache(call, 7)?);
    if let Some([_, columns]) = call.known(4).map(|mask| &mask.shape[..]) {
        call.require_equal("the length of the mask", columns, &key.length)?;
    }
    require_bias(call, 5, &query.length, &key.length)?;
    several([result, key.split(), value.split(), query.scores(&key.length)])
}

pub(super) fn group_query_attention(call: &mut Call) -> Step<Outputs> {
    let (x, heads, key_heads) = (call.input(0)?, call.positive("num_heads")?, call.positive("kv_num_heads")?);
    let [batch, length, width] = dims(x)?;
    let packed =
        if call.has_input(1) { heads.clone() } else { call.cx.add(&heads, &call.cx.mul(&key_heads, &2.into())?)? };
    let size = call.divide_evenly("the width of all heads", width, &packed)?;
    let query = Heads { dtype: x.dtype, batch: batch.clone(), count: heads, length: length.clone(), size };
    let new = call.optional(1)?.map(|key| dims::<3>(key)).transpose()?.map_or(length, |key| &key[1]);
    let key = Heads { count: key_heads, length: new.clone(), ..query.clone() };
    // A quantised cache has its own dtype, and may pack two elements into one.
    let (past_key, past_value) = (call.optional(3)?, call.optional(4)?);
    let [past_key, past_value] =
        [past_key, past_value].map(|past| past.map_or_else(|| key.split(), |past| Tensor::clone(past)));
    let past = if call.has_input(3) { dims::<4>(&past_key)?[2].clone() } else { Size::ZERO };
    call.require_equal("the cache's batch", &dims::<4>(&past_key)?[0], batch)?;
    call.require_equal("the length of the value cache", &dims::<4>(&past_value)?[2], &past_key.shape[2])?;

    let is_windowed = call.flag("sliding_window_cache")?;
    let (total, grown) = (call.scalar(6)?.size().cloned(), call.cx.add(&past, new)?);
    if let Some(total) = total.as_ref().filter(|_| !is_windowed && !call.has_input(16)) {
        require_total(call, &query, total, &past, new)?;
    }
    let kept = match &total {
        _ if is_windowed => past,
        Some(total) => call.cx.max(&past, total)?,
        None => call.data_size(Some(&grown).filter(|_| call.has_input(3)))?,
    };
    let scores = total.map(|total| query.scores(&total));
    several(
        [query.merged(call)?, past_key.resized(2, kept.clone()), past_value.resized(2, kept)].into_iter().chain(scores),
    )
}

/// What the CPU kernel of `GroupQueryAttention` needs of the length of the past and the new tokens together.
fn require_total(call: &mut Call, query: &Heads, total: &Size, past: &Size, new: &Size) -> Result<()> {
    call.require_at_least("the total length", total, new)?;
    if let Some(rows) = call.known(7).and_then(|cosines| cosines.shape.first()) {
        call.require_at_most("the total length", total, rows)?;
    }
    let is_prompt = Condition::equal(total, &query.length)?;
    if call.has_input(3) {
        let grows = Condition::equal(total, &call.cx.add(past, new)?)?;
        let fits = Condition::any([grows, Condition::at_least(past, total)?, is_prompt.clone()]);
        call.require(fits, || format!("a total length of {total} is neither {past} + {new} nor inside the cache"))?;
    }
    let is_supported =
        Condition::any([Condition::is(&query.batch, 1)?, Condition::at_least(&Size::ONE, &query.length)?, is_prompt]);
    call.require(is_supported, || "several new tokens after a past need a batch of 1".into())
}

/// `RotaryEmbedding` of either domain, with its positions and its cosines at these inputs.
pub(super) fn rotary_embedding(call: &mut Call, positions_at: usize, cosines_at: usize) -> Step<Outputs> {
    let x = call.input(0)?;
    let ([batch, length, _] | [batch, _, length, _]) = &x.shape[..] else {
        return Err(wrong_rank(x, "3 or 4 dimensions"));
    };
    if let (Some(positions), Some([rows, _])) = (call.known(positions_at), call.known(cosines_at).map(|x| &x.shape[..]))
    {
        if !call.flag("is_packed_batching")? {
            call.require_at_most("the number of tokens", length, rows)?;
        }
        match (positions.rank(), positions.uniform()) {
            (2, _) => {
                call.require_shape("the positions", positions_at, &[batch, length])?;
                require_indices(call, positions, rows, Negatives::Fail)?;
            }
            (_, Some(Element::Int(first))) => {
                call.require_at_most("the last position", &call.cx.add(first, length)?, rows)?
            }
            _ => {}
        }
    } else if let Some([batches, rows, _]) = call.known(cosines_at).map(|cosines| &cosines.shape[..])
        && !call.has_input(positions_at)
    {
        call.require_equal("the batch of the cosines", batches, batch)?;
        call.require_equal("the number of the cosines' rows", rows, length)?;
    }
    one(x.blank())
}
