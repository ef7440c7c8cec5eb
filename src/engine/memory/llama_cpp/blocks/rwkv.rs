//! RWKV 6 and 7. Both blocks of a layer blend each token with the one before it.

use super::builder::{Builder, Built};
use crate::engine::memory::llama_cpp::architectures::Recurrence;
use crate::engine::memory::llama_cpp::ggml::{Extent, Tensor};
use crate::engine::memory::llama_cpp::model::{Mixer, State};

impl Builder<'_> {
    pub fn rwkv_layers(&mut self, mut hidden: Tensor) -> Built {
        let mut first_values = None;
        for layer in 0..self.model.mixers.len() {
            self.layer = layer;
            let Mixer::Recurrent(kind, state) = self.model.mixers[layer] else {
                return Err("a layer of RWKV is not recurrent".into());
            };
            let last_tokens = self.loaded_state(state.recent);
            let normed = self.norm(hidden);
            let previous = self.graph.fresh(hidden.width, &[last_tokens, normed]);
            let difference = self.graph.elementwise([previous, normed]);
            let mixed = match kind {
                Recurrence::Rwkv6 => self.time_mix_6(state, normed.reshaped(), difference.reshaped())?,
                _ => self.time_mix_7(state, normed, difference, &mut first_values)?,
            };
            let residual = self.graph.elementwise([mixed.reshaped(), hidden.reshaped()]);

            let normed_again = self.norm(residual);
            let previous = self.graph.fresh(hidden.width, &[last_tokens, normed_again]);
            let next_state = self.graph.fresh_of(Extent::per_sequence(state.recent), &[normed, normed_again]);
            self.graph.store(&[next_state]);
            let [residual, normed, previous] =
                [residual, normed_again, previous].map(|tensor| self.wanted_rows_if_last(tensor.reshaped()));
            let fed = self.channel_mix(normed, previous)?;
            hidden = self.graph.elementwise([fed, residual]);
        }
        Ok(hidden)
    }

    fn blended(&mut self, input: Tensor, difference: Tensor) -> Tensor {
        let scaled = self.graph.elementwise([difference]);
        self.graph.elementwise([scaled, input])
    }

    fn channel_mix(&mut self, input: Tensor, previous: Tensor) -> Built {
        let difference = self.graph.elementwise([previous, input]);
        let blend = self.blended(input, difference);
        let fed = self.linears(["channel_mix_key", "channel_mix_value"], blend)?;
        if !self.has("channel_mix_receptance") {
            return Ok(fed);
        }
        let blend = self.blended(input, difference);
        let gate = self.linear("channel_mix_receptance", blend)?;
        Ok(self.graph.elementwise([gate, fed]))
    }

    fn time_mix_6(&mut self, state: State, input: Tensor, difference: Tensor) -> Built {
        let width = input.width;
        let blend = self.blended(input, difference);
        let low_rank = self.linear("time_mix_w1", blend)?;
        let low_rank = self.copy(low_rank);
        let shares = self.graph.fresh(5 * width, &[low_rank]);
        let blends = if self.has("time_mix_lerp_fused") {
            let scaled = self.graph.elementwise([shares, difference]);
            [self.graph.elementwise([scaled, input]).part(width); 5]
        } else {
            [shares.part(width); 5].map(|share| {
                let scaled = self.graph.elementwise([share]);
                let scaled = self.graph.elementwise([scaled, difference]);
                self.graph.elementwise([scaled, input])
            })
        };
        let keys = self.linear("time_mix_key", blends[0])?;
        let values = self.linear("time_mix_value", blends[1])?;
        let receptance = self.linear("time_mix_receptance", blends[2])?;
        let gate = self.linear("time_mix_gate", blends[3])?;
        let decay = self.linears(["time_mix_decay_w1", "time_mix_decay_w2"], blends[4])?;
        let summary = self.loaded_state(state.summary);
        let scanned = self.scan(width, state.summary, &[keys, values, receptance, decay, summary]);
        let normed = self.normed_by_head(scanned);
        let gated = self.graph.elementwise([normed, gate]);
        self.linear("time_mix_output", gated)
    }

    /// Every layer after the first blends its values with the `first_values`.
    fn time_mix_7(
        &mut self,
        state: State,
        input: Tensor,
        difference: Tensor,
        first_values: &mut Option<Tensor>,
    ) -> Built {
        let width = input.width;
        let is_gated = self.has("time_mix_g1");
        let repeated = self.graph.fresh(width * if is_gated { 6 } else { 5 }, &[difference]);
        let blend = self.graph.elementwise([repeated, input]).part(width);
        let receptance = self.linear("time_mix_receptance", blend)?.reshaped();
        let decay = self.linears(["time_mix_w1", "time_mix_w2"], blend)?;
        let keys = self.linear("time_mix_key", blend)?;
        let mut values = self.linear("time_mix_value", blend)?;
        if let Some(first) = *first_values {
            let change = self.graph.elementwise([first, values]);
            let share = self.linears(["time_mix_v1", "time_mix_v2"], blend)?;
            let change = self.graph.elementwise([change, share]);
            values = self.graph.elementwise([values, change]);
        }
        first_values.get_or_insert(values);

        let rate = self.linears(["time_mix_a1", "time_mix_a2"], blend)?;
        let removal = self.graph.elementwise([keys]);
        let removal = self.copy(removal);
        let scaled_keys = self.graph.elementwise([keys]);
        let change = self.graph.elementwise([rate, scaled_keys]);
        let change = self.graph.elementwise([change, scaled_keys]);
        let keys = self.graph.elementwise([keys, change]).reshaped();
        let negated = self.graph.elementwise([removal]);
        let replacement = self.graph.elementwise([removal, rate.reshaped()]);
        let summary = self.loaded_state(state.summary);
        let scanned =
            self.scan(width, state.summary, &[receptance, decay, keys, values, negated, replacement, summary]);

        let normed = self.normed_by_head(scanned);
        let matches = self.graph.elementwise([keys, receptance]);
        let heads = width.checked_div(self.model.file.required("wkv.head_size")?).ok_or("its heads are empty")?;
        let head_matches = self.graph.fresh(heads, &[matches]);
        let bonus = self.graph.elementwise([values.reshaped(), head_matches]);
        let mut hidden = self.graph.elementwise([normed, bonus.reshaped()]);
        if is_gated {
            let gate = self.linears(["time_mix_g1", "time_mix_g2"], blend)?;
            hidden = self.graph.elementwise([hidden, gate]);
        }
        self.linear("time_mix_output", hidden)
    }

    fn normed_by_head(&mut self, input: Tensor) -> Tensor {
        let normed = self.norm(input);
        self.graph.elementwise([normed.reshaped()])
    }
}
