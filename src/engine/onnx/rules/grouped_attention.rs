//! `GroupQueryAttention`, the decoder's attention that ONNX Runtime's GenAI builder writes.

use super::heads::{Heads, cache_length};
use super::operands::{has_output, has_pair, is_one, require_scalar};
use super::partial_reads::{expect_values_if, require_values_if};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, several, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::wording::listed;

const PAST_KEYS: usize = 3;
const PAST_VALUES: usize = 4;
/// The input `seqlens_k`, which has the position of each sequence's last token.
const LAST_POSITIONS: usize = 5;
const TOTAL_LENGTH: usize = 6;
const COSINES: usize = 7;
const SINES: usize = 8;
const POSITIONS: usize = 9;
const BIAS: usize = 10;
const SINKS: usize = 11;
const QUERY_LENGTHS: usize = 16;
/// The output `output_qk`.
const SCORES: usize = 3;

pub(super) fn group_query_attention(call: &mut Call) -> Step<Outputs> {
    let (query, key) = operands(call)?;
    let past = cache_length(call, PAST_KEYS)?;
    let is_windowed = call.flag("sliding_window_cache")?;
    let total = call.scalar(TOTAL_LENGTH)?.size().cloned();
    let is_quantised = call.flag("kv_cache_bit_width")? || call.text_or("k_quant_type", "NONE")? != "NONE";
    if has_pair(call, "the past keys and values", PAST_KEYS)? {
        for index in [PAST_KEYS, PAST_VALUES] {
            // A quantised cache may pack two elements into one.
            let size = if is_quantised { dims::<4>(call.input(index)?)?[3].clone() } else { key.size.clone() };
            Heads { size, ..key.clone() }.require_cache(call, index, past)?;
        }
    }
    if !is_windowed && !call.has_input(QUERY_LENGTHS) {
        match &total {
            Some(total) => Tokens { query: &query, new: &key.length, past, total }.require(call)?,
            None => call.leave_unchecked("its total_sequence_length depends on data")?,
        }
        let has_other_inputs = (SINKS + 1..call.inputs.len()).any(|index| call.has_input(index));
        let has_its_outputs =
            has_output(call, 1) == has_output(call, 2) && (has_output(call, SCORES) || !call.flag("qk_output")?);
        if has_its_outputs && !is_quantised && !has_other_inputs {
            call.mark_checked();
        }
    }
    let present_length = if is_windowed {
        past.clone()
    } else if let Some(total) = &total {
        call.cx.max(past, total)?
    } else {
        call.data_size(Some(&call.cx.add(past, &key.length)?))?
    };
    let present = |index| -> Step<Tensor> {
        match call.optional(index)? {
            Some(cache) => Ok(cache.resized(2, present_length.clone())),
            None => Ok(key.split().resized(2, present_length.clone())),
        }
    };
    let scores = total.map(|total| query.scores(&total));
    several([query.merged(call)?, present(PAST_KEYS)?, present(PAST_VALUES)?].into_iter().chain(scores))
}

/// The heads of the queries and of the new keys. Keys and values that are left out are packed with the queries.
fn operands(call: &mut Call) -> Step<(Heads, Heads)> {
    let x = call.input(0)?;
    let heads = call.positive("num_heads")?;
    let key_heads = call.positive("kv_num_heads")?;
    let [batch, length, width] = dims(x)?;
    let is_packed = !has_pair(call, "the keys and values", 1)?;
    call.divide_evenly("the number of the queries' heads", &heads, &key_heads)?;
    let packed = if is_packed { call.cx.add(&heads, &call.cx.mul(&key_heads, &2.into())?)? } else { heads.clone() };
    let size = call.divide_evenly("the width of all heads", width, &packed)?;
    call.divide_evenly("the size of a head", &size, &8.into())?;
    // The kernel divides by the size of a head and by the batch.
    call.require_at_least("the size of a head", &size, &Size::ONE)?;
    call.require_at_least("the batch", batch, &Size::ONE)?;
    let query = Heads { dtype: x.dtype, batch: batch.clone(), count: heads, length: length.clone(), size };
    let new = if is_packed { length } else { &dims::<3>(call.input(1)?)?[1] };
    let key = Heads { count: key_heads, length: new.clone(), ..query.clone() };
    for index in [1, 2] {
        call.require_shape("the keys or values", index, &[batch, new, &key.width(call)?])?;
    }
    // A layer that shares another's cache brings no keys of its own.
    let shares = Condition::is(new, 0)?.and(call.has_input(PAST_KEYS).into());
    call.require(Condition::equal(new, length)?.or(shares), || format!("there are {new} keys for {length} queries"))?;
    call.require_shape("the list of sinks", SINKS, &[&query.count])?;
    Ok((query, key))
}

/// The numbers of tokens in one step of a decoder whose cache holds all tokens so far.
struct Tokens<'t> {
    query: &'t Heads,
    /// The number of keys that this step adds.
    new: &'t Size,
    /// The length of the cache, which may be longer than what it holds.
    past: &'t Size,
    total: &'t Size,
}

impl Tokens<'_> {
    /// The condition that this is the first step, whose queries are all the tokens so far.
    fn is_prompt(&self) -> Result<Condition> {
        Condition::equal(self.total, &self.query.length)
    }

    fn require(&self, call: &mut Call) -> Step<()> {
        let Self { query, new, past, total } = *self;
        require_scalar(call, "the total length", TOTAL_LENGTH)?;
        call.require_at_least("the number of queries", &query.length, &Size::ONE)?;
        call.require_at_least("the total length", total, new)?;
        call.require_at_least("the total length", total, &Size::ONE)?;
        let rows = self.require_tables(call)?;
        let fits = Condition::equal(total, &call.cx.add(past, new)?)?.or(Condition::at_least(past, total)?);
        call.require(fits, || format!("a total length of {total} is neither {past} + {new} nor inside the cache"))?;
        let is_supported = Condition::any([
            Condition::is(&query.batch, 1)?,
            Condition::at_least(&Size::ONE, &query.length)?,
            self.is_prompt()?,
        ]);
        call.require(is_supported, || "several new tokens after a past need a batch of 1".into())?;
        query.require_bias(call, BIAS, total)?;
        self.require_last_positions(call, rows)?;
        let rotates = is_one(call, "do_rotary", 0)?;
        self.require_positions(call, rows.filter(|_| rotates))
    }

    /// Requires what the kernel needs of the rotary tables, which it checks even if it does not rotate. Returns their
    /// number of rows.
    fn require_tables<'c>(&self, call: &mut Call<'c, '_>) -> Step<Option<&'c Size>> {
        if !has_pair(call, "the cosines and sines", COSINES)? {
            return if is_one(call, "do_rotary", 0)? { fail("it rotates, but has no cosines") } else { Ok(None) };
        }
        let [rows, columns] = dims(call.input(COSINES)?)?;
        call.require_shape("the table of sines", SINES, &[rows, columns])?;
        call.require_at_most("the total length", self.total, rows)?;
        call.divide_evenly("the size of a head", &self.query.size, &16.into())?;
        call.divide_evenly("the number of the cosines' columns", columns, &8.into())?;
        call.require_at_least("the size of a head", &self.query.size, &call.cx.add(columns, columns)?)?;
        Ok(Some(rows))
    }

    fn require_last_positions(&self, call: &mut Call, rows: Option<&Size>) -> Step<()> {
        let (Some(positions), batch) = (call.known(LAST_POSITIONS), &self.query.batch) else { return Ok(()) };
        if positions.rank() == 0 {
            return Err(wrong_rank(positions, "a dimension"));
        }
        let is_row = |size| Ok(Condition::equal(size, batch)?.or(Condition::is(size, 1)?));
        let is_list = Condition::try_all(positions.shape.iter().map(is_row))?;
        call.require(Condition::equal(&call.cx.product(&positions.shape)?, batch)?.and(is_list), || {
            format!("seqlens_k has the shape {}, but needs [{batch}]", listed(&positions.shape))
        })?;
        let room = call.cx.max(self.past, self.total)?;
        let room = match rows {
            Some(rows) => call.cx.min(&room, rows)?,
            None => room,
        };
        let last = call.cx.sub(&room, &Size::ONE)?;
        require_values_if(call, true.into(), positions, [&Size::ZERO, &last])?;
        if call.has_input(BIAS) || has_output(call, SCORES) {
            // The bias and the scores have only `total` columns, and the kernel would read or write past them.
            let has_spare_room = Condition::greater(self.past, self.total)?;
            expect_values_if(call, has_spare_room, positions, [&Size::ZERO, &call.cx.sub(self.total, &Size::ONE)?])?;
        }
        // Only a prompt may be padded. In any other step, each sequence has at least as many tokens as queries.
        let first = call.cx.sub(&self.query.length, &Size::ONE)?;
        Ok(require_values_if(call, !self.is_prompt()?, positions, [&first, &last])?)
    }

    /// Requires the positions to be rows of the rotary tables. For a prompt, the kernel reads only the first position
    /// and counts on from it. In any other step it reads a position for each token.
    fn require_positions(&self, call: &mut Call, rows: Option<&Size>) -> Step<()> {
        let (Some(positions), Heads { batch, length, .. }) = (call.known(POSITIONS), self.query) else { return Ok(()) };
        let [batches, columns] = &positions.shape[..] else {
            return Ok(call.leave_unchecked("the kernel does not check the rank of the positions")?);
        };
        call.require_equal("the batch of the positions", batches, batch)?;
        call.require_at_least("the number of positions", columns, length)?;
        let Some(rows) = rows else { return Ok(()) };
        let has_one_position = Condition::is(batch, 1)?.and(Condition::is(columns, 1)?);
        let in_a_prompt = (self.is_prompt()?, has_one_position, length);
        let in_a_later_step = (!self.is_prompt()?, Condition::equal(columns, length)?, &Size::ONE);
        for (applies, reads_all, rows_per_position) in [in_a_prompt, in_a_later_step] {
            let limits = [&Size::ZERO, &call.cx.sub(rows, rows_per_position)?];
            require_values_if(call, applies.clone().and(reads_all.clone()), positions, limits)?;
            expect_values_if(call, applies.and(!reads_all), positions, limits)?;
        }
        Ok(())
    }
}
