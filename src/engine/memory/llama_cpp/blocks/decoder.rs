//! The whole step: the embedding, the layers and the head.

use super::builder::{Builder, Built};
use crate::engine::Dtype;
use crate::engine::memory::llama_cpp::architectures::{Addend, Norm, Recurrence, Wiring};
use crate::engine::memory::llama_cpp::file::Unknown;
use crate::engine::memory::llama_cpp::ggml::{Extent, Schedule, Tensor};
use crate::engine::memory::llama_cpp::model::{Mixer, Model};

pub(crate) fn schedule(model: &Model, cache_dtype: Dtype) -> Result<Schedule, Unknown> {
    let vocabulary = model.file.matrix("token_embd")?.outputs;
    let mut builder = Builder::new(model, cache_dtype);
    // An image's embedding has a part for each of the first few layers.
    let image_layers = model.file.count("n_deepstack_layers")?.unwrap_or(0);
    let embedded = builder.embedding(image_layers);
    let hidden = match model.architecture.wiring {
        Wiring::Gemma3n => builder.gemma3n_layers(embedded)?,
        Wiring::Rwkv => builder.rwkv_layers(embedded)?,
        _ => builder.layers(embedded, image_layers)?,
    };
    builder.head(hidden, vocabulary);
    Ok(builder.graph.schedule())
}

impl Builder<'_> {
    /// The graph can take tokens or embeddings, and has room for both.
    fn embedding(&mut self, image_layers: i64) -> Tensor {
        let Model { file, width, architecture, .. } = *self.model;
        let padded_width = width * (1 + image_layers);
        let tokens = self.graph.input(Extent::per_token(1));
        let mut hidden = self.graph.fresh(width, &[tokens]);
        if image_layers > 0 {
            hidden = self.graph.fresh(padded_width, &[hidden]).part(width);
        }
        self.graph.run(hidden);
        let given_embeddings = self.graph.input(Extent::per_token(padded_width));
        self.graph.run(given_embeddings);
        if file.has("position_embd") {
            let learned = self.graph.fresh(width, &[self.positions]);
            hidden = self.graph.elementwise([hidden, learned]);
        }
        // LFM2, whose norms are RMS norms, gives this name to its last one.
        if file.has("token_embd_norm") && architecture.norm == Norm::Layer {
            hidden = self.norm(hidden);
        }
        hidden
    }

    fn layers(&mut self, embedded: Tensor, image_layers: i64) -> Built {
        let mut hidden = embedded;
        for layer in 0..self.model.mixers.len() {
            self.layer = layer;
            hidden = self.one_layer(hidden)?;
            if (layer as i64) < image_layers {
                hidden = self.graph.elementwise([hidden, embedded]);
            }
        }
        if self.keeps_all_rows() {
            self.graph.mark_output(hidden);
            hidden = self.wanted_rows(hidden);
        }
        Ok(hidden)
    }

    /// Qwen3.5 keeps the last layer's result for every token, for the layers that draft.
    fn keeps_all_rows(&self) -> bool {
        matches!(self.model.architecture.recurrent, Some((_, Recurrence::DeltaNet)))
    }

    fn one_layer(&mut self, input: Tensor) -> Built {
        const PARALLEL_KEY: &str = "use_parallel_residual";
        let file = self.model.file;
        match self.model.architecture.wiring {
            Wiring::Sequential(after_mixer, after_feed_forward) => {
                self.sequential_layer(input, after_mixer, after_feed_forward)
            }
            Wiring::Parallel(order) => self.parallel_layer(input, order),
            Wiring::NeoX if file.flag(PARALLEL_KEY).ok_or_else(|| file.lacks(PARALLEL_KEY))? => {
                self.parallel_layer(input, [Addend::FeedForward, Addend::Residual, Addend::Mixer])
            }
            _ => self.sequential_layer(input, Addend::Mixer, Addend::FeedForward),
        }
    }

    fn sequential_layer(&mut self, input: Tensor, after_mixer: Addend, after_feed_forward: Addend) -> Built {
        let wiring = self.model.architecture.wiring;
        let normed = if wiring == Wiring::NormsAfter { input } else { self.norm(input) };
        let residual = if self.keeps_all_rows() { input } else { self.wanted_rows_if_last(input) };
        let hidden = match self.mixer(normed)? {
            Some(mut mixed) => {
                if !self.keeps_all_rows() {
                    mixed = self.wanted_rows_if_last(mixed);
                }
                if self.model.file.has_factor("residual_scale") {
                    mixed = self.graph.elementwise([mixed]);
                }
                self.residual_sum(residual, mixed, after_mixer)
            }
            None => residual,
        };
        if wiring == Wiring::MixerOnly {
            return Ok(hidden);
        }
        // llama.cpp skips a layer whose feed-forward block was pruned away.
        if !self.has("ffn_gate_inp") && self.model.file.layer_count("feed_forward_length", self.layer)? == Some(0) {
            return Ok(input);
        }
        let normed = match wiring {
            Wiring::NormsAfter => hidden,
            Wiring::StableLm if !self.has("ffn_norm") => self.wanted_rows_if_last(normed),
            _ => self.norm(hidden),
        };
        let fed = self.feed_forward(normed)?;
        Ok(self.residual_sum(hidden, fed, after_feed_forward))
    }

    fn residual_sum(&mut self, residual: Tensor, branch: Tensor, first: Addend) -> Tensor {
        self.graph.elementwise(if first == Addend::Residual { [residual, branch] } else { [branch, residual] })
    }

    fn parallel_layer(&mut self, input: Tensor, order: [Addend; 3]) -> Built {
        let normed = self.norm(input);
        let mixer_input = if self.has("attn_norm_2") { self.norm(input) } else { normed };
        let mixed = self.mixer(mixer_input)?.unwrap_or(mixer_input);
        let [mixed, residual, normed] = [mixed, input, normed].map(|tensor| self.wanted_rows_if_last(tensor));
        let normed = if self.has("ffn_norm") { self.norm(residual) } else { normed };
        let fed = self.feed_forward(normed)?;
        let [first, second, third] = order.map(|addend| match addend {
            Addend::Residual => residual,
            Addend::Mixer => mixed,
            Addend::FeedForward => fed,
        });
        let sum = self.graph.elementwise([first, second]);
        Ok(self.graph.elementwise([sum, third]))
    }

    fn mixer(&mut self, input: Tensor) -> Result<Option<Tensor>, Unknown> {
        match self.model.mixers[self.layer] {
            Mixer::Attention(layer) => self.attention(layer, input).map(Some),
            Mixer::Recurrent(kind, state) => self.recurrence(kind, state, input).map(Some),
            Mixer::Projection => self.linear("attn_output", input).map(Some),
            Mixer::Absent => Ok(None),
        }
    }

    fn head(&mut self, hidden: Tensor, vocabulary: i64) {
        let mut normed = self.norm(hidden);
        self.graph.mark_output(normed);
        if self.model.file.architecture == "minicpm3" {
            // It scales what it has just marked as an output.
            normed = self.graph.elementwise([normed]);
        }
        let logits = self.graph.fresh(vocabulary, &[normed]);
        self.graph.run(logits);
    }
}
