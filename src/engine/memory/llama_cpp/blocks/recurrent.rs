//! Layers that keep a state of a fixed size: Mamba, short convolutions and the gated delta rule.

use super::builder::{Builder, Built};
use crate::engine::memory::llama_cpp::architectures::Recurrence;
use crate::engine::memory::llama_cpp::ggml::{Extent, Tensor};
use crate::engine::memory::llama_cpp::model::State;

impl Builder<'_> {
    pub fn recurrence(&mut self, kind: Recurrence, state: State, input: Tensor) -> Built {
        let output = match kind {
            Recurrence::Mamba => self.mamba(state, input)?,
            Recurrence::Mamba2 => self.mamba2(state, input)?,
            Recurrence::ShortConvolution => self.short_convolution(state, input)?,
            Recurrence::DeltaNet | Recurrence::DeltaNetRepeated => self.delta_net(kind, state, input)?,
            Recurrence::Rwkv6 | Recurrence::Rwkv7 => return Err("an RWKV layer is in a model of another kind".into()),
        };
        Ok(output.reshaped())
    }

    /// `build_rs`: copies this many floats of each sequence out of the cache.
    pub fn loaded_state(&mut self, floats: i64) -> Tensor {
        let state = self.graph.fresh_of(Extent::per_sequence(floats), &[self.state_places]);
        self.graph.run(state);
        state
    }

    /// An op that gives each token's result and each sequence's next state in one buffer. The state is stored.
    pub fn scan(&mut self, width: i64, state_floats: i64, operands: &[Tensor]) -> Tensor {
        let both = self.graph.fresh_of(Extent::Words { per_token: width, per_sequence: state_floats }, operands);
        self.graph.store(&[both]);
        both.reshaped()
    }

    /// Puts the tokens of earlier steps before this step's, and convolves them.
    fn convolved(&mut self, state: State, channels: Tensor) -> Tensor {
        let recent = self.loaded_state(state.recent);
        let joined = self.scan(channels.width, state.recent, &[recent, channels]);
        self.copy(joined)
    }

    fn short_convolution(&mut self, state: State, input: Tensor) -> Built {
        let third = self.linear("shortconv.in_proj", input)?.part(input.width);
        let gated = self.graph.elementwise([third, third]);
        let convolved = self.convolved(state, gated);
        let gated = self.graph.elementwise([third, convolved]);
        self.linear("shortconv.out_proj", gated)
    }

    fn mamba(&mut self, state: State, input: Tensor) -> Built {
        let file = self.model.file;
        let (rank, state_size) = (file.required("ssm.time_step_rank")?, file.required("ssm.state_size")?);
        let half = self.linear("ssm_in", input)?.part(file.required("ssm.inner_size")?);
        let convolved = self.convolved(state, half);
        let selectors = self.linear("ssm_x", convolved)?;
        let mut parts = [rank, state_size, state_size].map(|width| selectors.part(width));
        if self.has("ssm_dt_norm") || file.flag("ssm.dt_b_c_rms") == Some(true) {
            parts = parts.map(|part| self.norm(part));
        }
        let [low_rank_steps, into_state, out_of_state] = parts;
        let steps = self.linear("ssm_dt", low_rank_steps)?;
        let scanned =
            self.scan(half.width, state.summary, &[convolved, steps, into_state, out_of_state, self.state_places]);
        let gated = self.skipped_and_gated(scanned, convolved, half);
        self.linear("ssm_out", gated)
    }

    fn mamba2(&mut self, state: State, input: Tensor) -> Built {
        let file = self.model.file;
        let inner = file.required("ssm.inner_size")?;
        let projected = self.linear("ssm_in", input)?;
        let convolved = self.convolved(state, projected.part(self.matrix("ssm_conv1d")?.outputs)).part(inner);
        let steps = self.graph.fresh(file.required("ssm.time_step_rank")?, &[projected]);
        let scanned = self.scan(inner, state.summary, &[convolved, steps, self.state_places]);
        let mut gated = self.skipped_and_gated(scanned, convolved, projected.part(inner));
        if self.has("ssm_norm") {
            gated = self.norm(gated.reshaped());
        }
        self.linear("ssm_out", gated)
    }

    fn skipped_and_gated(&mut self, scanned: Tensor, scan_input: Tensor, gate: Tensor) -> Tensor {
        let skip = self.graph.elementwise([scan_input]);
        let sum = self.graph.elementwise([scanned, skip]);
        let gate = self.copy(gate);
        self.graph.fresh(sum.width, &[gate, sum])
    }

    fn delta_net(&mut self, kind: Recurrence, state: State, input: Tensor) -> Built {
        let file = self.model.file;
        let (value_heads, value_width) = (file.required("ssm.time_step_rank")?, file.required("ssm.inner_size")?);
        let key_width = file.required("ssm.group_count")? * file.required("ssm.state_size")?;
        self.graph.run(input);

        let (channels, gate) = if self.has("attn_qkv") {
            (self.linear("attn_qkv", input)?, self.linear("attn_gate", input)?)
        } else {
            // Older files interleave the four by head.
            let all = self.linear("ssm_in", input)?;
            let [queries, keys, values, gate] =
                [key_width, key_width, value_width, value_width].map(|width| self.graph.fresh(width, &[all]));
            let queries_and_keys = self.graph.fresh(2 * key_width, &[queries, keys]);
            (self.graph.fresh(2 * key_width + value_width, &[queries_and_keys, values]), gate)
        };
        let [decay, strength] = if kind == Recurrence::DeltaNetRepeated {
            let both = self.linear("ssm_ba", input)?;
            [both, both].map(|both| self.graph.fresh(value_heads, &[both]))
        } else {
            let projections = [self.linear("ssm_alpha", input)?, self.linear("ssm_beta", input)?];
            projections.map(|projection| self.graph.elementwise([projection.reshaped()]))
        };

        let convolved = self.convolved(state, channels);
        let summary = self.loaded_state(state.summary);
        let [queries, keys] = [convolved, convolved].map(|convolved| {
            let normed = self.graph.fresh(key_width, &[convolved]);
            let repeats = kind == Recurrence::DeltaNetRepeated && key_width != value_width;
            if repeats { self.graph.fresh(value_width, &[normed]) } else { normed }
        });
        let scanned = self.scan(value_width, state.summary, &[queries, keys, convolved, decay, strength, summary]);
        let normed = self.norm(scanned);
        let gate = self.graph.elementwise([gate.reshaped()]);
        let gated = self.graph.elementwise([normed, gate]);
        self.linear("ssm_out", gated)
    }
}
