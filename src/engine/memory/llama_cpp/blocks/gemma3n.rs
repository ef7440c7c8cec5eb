//! Gemma 3n, which has several residual streams and gives each layer an embedding of its own.
//!
//! A layer runs on one stream. It predicts the others beforehand, and corrects them afterwards.

use super::builder::{Builder, Built};
use crate::engine::memory::llama_cpp::ggml::{Extent, Tensor};
use crate::engine::memory::llama_cpp::model::Mixer;

/// `n_altup`
const STREAMS: i64 = 4;
/// `n_layer_sparsity`: the first layers, whose MLPs keep only their largest activations.
const SPARSE_LAYERS: usize = 10;

impl Builder<'_> {
    pub fn gemma3n_layers(&mut self, embedded: Tensor) -> Built {
        let width = embedded.width;
        let layer_embeddings = self.layer_embeddings(embedded)?;
        let repeated = self.graph.fresh((STREAMS - 1) * width, &[embedded]);
        let others = self.projected_streams(repeated, embedded);
        let mut streams = self.graph.fresh(STREAMS * width, &[embedded, others]);
        for layer in 0..self.model.mixers.len() {
            self.layer = layer;
            streams = self.gemma3n_layer(streams, layer_embeddings)?;
        }
        let others = self.projected_streams(streams.part((STREAMS - 1) * width), streams.part(width));
        let mean = self.graph.elementwise([streams.part(width), others.part(width)]);
        Ok(self.wanted_rows(mean))
    }

    fn layer_embeddings(&mut self, embedded: Tensor) -> Built {
        let width = self.model.file.matrix("per_layer_model_proj")?.outputs;
        let tokens = self.graph.input(Extent::per_token(1));
        let looked_up = self.graph.fresh(width, &[tokens]);
        let scaled = self.copy(looked_up);
        self.graph.run(scaled);
        let projected = self.graph.fresh(width, &[embedded]);
        let normed = self.norm(projected.reshaped());
        let sum = self.graph.elementwise([normed, scaled]);
        Ok(self.copy(sum))
    }

    /// Projects all streams but the first, and gives them the magnitude of the `target`.
    fn projected_streams(&mut self, others: Tensor, target: Tensor) -> Tensor {
        let projected = self.copy(others);
        let [wanted, found] = [(target, 1), (projected, STREAMS - 1)].map(|(streams, count)| {
            let squares = self.graph.elementwise([streams]);
            self.graph.fresh(count, &[squares])
        });
        let scaled = self.graph.elementwise([projected, wanted]);
        self.graph.elementwise([scaled, found])
    }

    fn gemma3n_layer(&mut self, streams: Tensor, layer_embeddings: Tensor) -> Built {
        let Mixer::Attention(attention) = self.model.mixers[self.layer] else {
            return Err("a layer has no attention heads".into());
        };
        let width = self.model.width;
        let coefficients = self.stream_coefficients(streams.part(width), STREAMS * STREAMS);
        let permuted = self.copy(streams);
        let mixed = self.graph.fresh(streams.width, &[permuted, coefficients]);
        let mixed = self.copy(mixed);
        let predicted = self.graph.elementwise([mixed, streams]);
        let active = predicted.part(width);

        let normed = self.norm(active);
        let low_rank = self.linears(["laurel_l", "laurel_r"], normed)?;
        let low_rank = self.graph.elementwise([low_rank, normed]);
        let attended = self.attention(attention, normed)?;
        let hidden = self.graph.elementwise([attended, active]);
        let hidden = self.graph.elementwise([hidden, low_rank]);
        let normed = self.norm(hidden);
        let fed = self.sparse_mlp(normed)?;
        let hidden = self.graph.elementwise([fed, hidden]);

        let coefficients = self.stream_coefficients(hidden, STREAMS);
        let coefficients = self.copy(coefficients);
        let error = self.graph.elementwise([hidden, active]);
        let errors = self.graph.fresh(streams.width, &[error]);
        let corrections = self.graph.elementwise([errors, coefficients]);
        let corrected = self.graph.elementwise([corrections, predicted]);

        let scaled = self.graph.elementwise([corrected.part(width)]);
        let gate = self.linear("inp_gate", scaled)?;
        let gated = self.graph.elementwise([gate, layer_embeddings.part(gate.width)]);
        let addition = self.linear("proj", gated)?;
        let others = self.graph.elementwise([corrected.part((STREAMS - 1) * width), addition]);
        Ok(self.graph.fresh(streams.width, &[corrected, others]))
    }

    fn stream_coefficients(&mut self, stream: Tensor, count: i64) -> Tensor {
        let normed = self.norm(stream);
        let routed = self.graph.fresh(STREAMS, &[normed]);
        self.graph.fresh(count, &[routed])
    }

    fn sparse_mlp(&mut self, input: Tensor) -> Built {
        let up = self.linear("ffn_up", input)?;
        let mut gate = self.linear("ffn_gate", input)?;
        if self.layer < SPARSE_LAYERS {
            let mean = self.graph.fresh(1, &[gate]);
            let centered = self.graph.elementwise([gate, mean]);
            let deviation = self.graph.fresh(1, &[centered]);
            let cutoff = self.graph.elementwise([mean, deviation]);
            gate = self.graph.elementwise([gate, cutoff]);
        }
        let hidden = self.graph.elementwise([up, gate]);
        self.linear("ffn_down", hidden)
    }
}
