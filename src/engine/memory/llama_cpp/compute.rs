//! The compute buffer, as `llama_context::sched_reserve` plans it.

use super::blocks;
use super::cache::Cells;
use super::file::Unknown;
use super::ggml::{Schedule, Step};
use super::model::Model;
use crate::engine::Dtype;

/// For what the blocks do not follow, such as an optional tensor that moves a gap.
const MARGIN: u128 = 32 << 20;

pub(super) struct ComputeBuffer {
    schedule: Schedule,
    cells: Cells,
    chunk: i64,
    has_attention: bool,
    is_causal: bool,
}

impl ComputeBuffer {
    pub fn new(model: &Model, cells: Cells, chunk: i64, cache_dtype: Dtype) -> Result<Self, Unknown> {
        let has_attention = model.attention_layers().next().is_some();
        let is_causal = model.file.flag("attention.causal").unwrap_or(true);
        Ok(Self { schedule: blocks::schedule(model, cache_dtype)?, cells, chunk, has_attention, is_causal })
    }

    /// With the margin. There is no answer past llama.cpp's 32-bit counts.
    pub fn bytes(&self, batch: i64, seq: i64) -> Option<i64> {
        // With no cells, a length matters only until it fills a step.
        let seq = if self.has_attention { seq } else { seq.min(self.chunk) };
        let context = batch.checked_mul(seq).filter(|&tokens| batch > 0 && i32::try_from(tokens).is_ok())?;
        // Only causal attention keeps a step within the context as it was before padding.
        let context = if self.is_causal { context } else { batch * self.cells.count(seq, false) };
        // Every sequence gets the same share of a step, which may round the step up.
        let prefill_tokens = (context.min(self.chunk) + batch - 1) / batch * batch;
        let [prefill, decoding] = [prefill_tokens, batch].map(|tokens| {
            let (full_cells, sliding_cells) = (self.cells.count(seq, false), self.cells.count(seq, true));
            self.schedule.heap_bytes(Step { tokens, sequences: batch, full_cells, sliding_cells })
        });
        i64::try_from(prefill.max(decoding) + MARGIN).ok()
    }
}
