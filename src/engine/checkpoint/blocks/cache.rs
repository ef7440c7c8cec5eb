//! What a decoder's layers keep from one step to the next: keys and values, and recurrent state.

use std::collections::HashMap;

use super::modules::F32;
use super::run::{Mode, Phase, Run, Step};
use super::tape::{Tensor, shape};
use crate::engine::checkpoint::architecture::{Architecture, Attention, Keys, Layer, Recurrence};
use crate::engine::checkpoint::sizes::{BATCH, Lengths, symbol};
use crate::engine::error::Result;
use crate::engine::{Context, Descriptor, Dtype, Size};

/// One tensor of a cache. Its shape leaves out the batch.
pub(super) struct Cached {
    name: &'static str,
    dtype: Dtype,
    shape: [Size; 2],
}

/// The cache at one step.
struct Plan<'a> {
    cx: &'a Context<'a>,
    model: &'a Architecture,
    mode: Mode,
    lengths: &'a Lengths,
    seen: &'a Size,
}

impl Plan<'_> {
    fn of_layer(&self, layer: &Layer) -> Result<Vec<Cached>> {
        let mut tensors = Vec::new();
        if let Some(attention) = &layer.attention {
            tensors.extend(self.own_keys(attention)?);
            if self.model.is_encoder_decoder() {
                tensors.extend(self.keys(attention, &self.lengths.source)?);
            }
        }
        tensors.extend(layer.recurrence.iter().flat_map(|recurrence| self.state(recurrence)));
        Ok(tensors)
    }

    fn own_keys(&self, attention: &Attention) -> Result<Vec<Cached>> {
        let tokens = match attention.window {
            _ if attention.keys == Keys::Reused => return Ok(Vec::new()),
            None => self.seen.clone(),
            // The next token completes the window, so one fewer are enough.
            Some(window) if self.mode.is_fused => self.cx.min(self.seen, &(window - 1).into())?,
            // transformers keeps a view of the last tokens, and with it the whole prompt until the next step.
            Some(_) if *self.seen == self.lengths.prompt => self.seen.clone(),
            Some(window) => self.cx.max(&self.lengths.prompt, &self.cx.min(self.seen, &window.into())?)?,
        };
        self.keys(attention, &tokens)
    }

    fn keys(&self, attention: &Attention, tokens: &Size) -> Result<Vec<Cached>> {
        let dtype = self.mode.cache_dtype;
        let [keys, values] = attention.cached_widths();
        if dtype.bits().is_some_and(|bits| bits % 8 == 0) && dtype.block().is_none() {
            let cached = |(name, width): (_, i64)| Cached { name, dtype, shape: shape![tokens, width] };
            return Ok([("keys", keys), ("values", values)].map(cached).into());
        }
        let nbytes = Descriptor::new(dtype, &[keys + values])?.nbytes()?;
        Ok(vec![Cached { name: "keys_and_values", dtype: Dtype::Uint8, shape: shape![tokens, nbytes] }])
    }

    fn state(&self, recurrence: &Recurrence) -> Vec<Cached> {
        let hidden = self.model.hidden;
        let (recent, state) = match *recurrence {
            Recurrence::ShortConvolution { kernel, .. } => ([kernel, hidden], None),
            Recurrence::GatedDelta(delta) => {
                ([delta.kernel, delta.convolved_width()], Some([delta.key_size, delta.value_heads * delta.value_size]))
            }
            Recurrence::Mamba(space) | Recurrence::Mamba2(space) => {
                ([space.kernel, space.convolved_width()], Some([space.state, space.width]))
            }
            Recurrence::Rwkv { head_size } => ([2, hidden], Some([head_size, hidden])),
        };
        let recent = Cached { name: "conv_state", dtype: self.mode.dtype, shape: recent.map(Size::from) };
        let state = state.map(|shape| Cached { name: "recurrent_state", dtype: F32, shape: shape.map(Size::from) });
        std::iter::once(recent).chain(state).collect()
    }
}

/// The bytes of the cache at its largest.
pub(in crate::engine::checkpoint) fn cache_nbytes(
    cx: &Context,
    model: &Architecture,
    mode: Mode,
    lengths: &Lengths,
) -> Result<Size> {
    let plan = Plan { cx, model, mode, lengths, seen: &lengths.total };
    let mut counts = HashMap::<&Layer, i64>::new();
    for layer in &model.decoder {
        *counts.entry(layer).or_default() += 1;
    }
    let mut total = Size::ZERO;
    for (layer, count) in counts {
        for Cached { dtype, shape: [rows, width], .. } in plan.of_layer(layer)? {
            let element_bytes = i64::from(dtype.bits().unwrap_or(0) / 8);
            total =
                cx.add(&total, &cx.product(&shape![count * element_bytes * mode.beams, symbol(BATCH), rows, width])?)?;
        }
    }
    Ok(total)
}

impl Run<'_> {
    fn plan<'p>(&'p self, step: &'p Step) -> Plan<'p> {
        Plan { cx: self.cx, model: self.model, mode: self.mode, lengths: self.lengths, seen: &step.seen }
    }

    fn keep(&mut self, tensors: Vec<Cached>, inputs: &[Tensor]) -> Vec<Tensor> {
        let inputs: Vec<_> = inputs.iter().collect();
        let allocate = |Cached { name, dtype, shape: [rows, width] }| {
            self.tape.module("Cache", name, &inputs, dtype, &shape![self.batch, rows, width]).pinned()
        };
        let kept: Vec<_> = tensors.into_iter().map(allocate).collect();
        self.kept.extend(kept.iter().cloned());
        kept
    }

    /// Allocates the cache of a layer that does not run.
    pub fn keep_layer(&mut self, layer: &Layer, step: &Step) -> Result<()> {
        let tensors = self.plan(step).of_layer(layer)?;
        self.keep(tensors, &[]);
        Ok(())
    }

    pub fn keep_state(&mut self, recurrence: &Recurrence, step: &Step, input: &Tensor) {
        if step.phase == Phase::Prefill {
            let tensors = self.plan(step).state(recurrence);
            self.keep(tensors, std::slice::from_ref(input));
        }
    }

    /// Adds a step's `fresh` keys and values to the cache, and gives those to attend to. `query` stands in for
    /// tensors that are counted elsewhere, since attention holds it for as long.
    pub fn update_cache(
        &mut self,
        query: &Tensor,
        fresh: Vec<Tensor>,
        attention: &Attention,
        step: &Step,
    ) -> Result<[Tensor; 2]> {
        let seen = match attention.window {
            Some(window) if step.phase == Phase::Decoding => self.cx.min(&step.seen, &window.into())?,
            _ => step.seen.clone(),
        };
        let counted_elsewhere = || attention.cached_widths().map(|width| query.view(&shape![self.batch, seen, width]));
        let elsewhere = counted_elsewhere();
        match step.phase {
            Phase::Encoding => return Ok(fresh.try_into().unwrap_or(elsewhere)),
            Phase::Prefill => {
                let tensors = self.plan(step).own_keys(attention)?;
                self.keep(tensors, &fresh);
            }
            // The longer copy is made while the old one is still there.
            Phase::Decoding if !self.mode.is_fused => {
                elsewhere.iter().take(fresh.len()).for_each(|old| drop(old.map("Concat")))
            }
            Phase::Decoding => {}
        }
        Ok(if self.mode.is_fused { fresh.try_into().unwrap_or(elsewhere) } else { elsewhere })
    }

    /// Caches the keys and values of the encoder's output.
    pub fn keep_encoded(&mut self, fresh: &[Tensor], attention: &Attention, step: &Step) -> Result<Vec<Tensor>> {
        let tensors = self.plan(step).keys(attention, &self.lengths.source)?;
        Ok(self.keep(tensors, fresh))
    }
}
