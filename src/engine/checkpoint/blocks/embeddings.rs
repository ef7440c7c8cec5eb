//! What comes before a stack's layers: embeddings of tokens, images or sound, masks and rotary angles.

use std::collections::BTreeSet;

use super::modules::F32;
use super::run::{Phase, Run, Step};
use super::tape::{Tensor, shape};
use crate::engine::checkpoint::architecture::{Input, Keys, Layer, LayerInputs};
use crate::engine::checkpoint::style::{Rotation, Scores, Table, Wiring};
use crate::engine::{Dtype, Size};

/// The float32 tensors of a head's size that computing the angles holds at once, for positions of three axes.
const ANGLE_TENSORS: i64 = 9;

impl Run<'_> {
    /// The first layer's input. What the model goes on referring to is added to `named`.
    pub fn embed(&mut self, input: &Tensor, step: &mut Step, named: &mut Vec<Tensor>) -> Tensor {
        self.enter("embeddings");
        let model = self.model;
        let mut hidden = match model.input {
            Input::Image { channels, patch, .. } => self.patches(input, [channels, patch[0], patch[1]], named),
            Input::Audio { bins } if step.phase == Phase::Encoding => self.frames(input, bins, named),
            Input::Tokens | Input::Audio { .. } => self.words(input, step),
        };
        let mut terms = vec![hidden.clone()];
        if let Some(inputs) = model.layer_inputs {
            step.layer_inputs = Some(self.layer_inputs(input, &hidden, inputs, named));
            if self.style.wiring == Wiring::Streams {
                hidden = self.streams(&hidden, inputs.streams, named);
            }
        }
        if model.token_types > 0 {
            self.table("the table of token types", [model.token_types, hidden.width()]);
            terms.push(self.tape.module("Gather", "token_types", &[input], hidden.dtype, &hidden.shape));
            hidden = hidden + &terms[terms.len() - 1];
        }
        if self.style.table != Table::Absent {
            let context = if step.encoded.is_some() { model.target_context } else { model.context };
            if self.style.table != Table::Sinusoidal {
                self.table("the table of positions", [context.unwrap_or(0) + model.position_offset, hidden.width()]);
            }
            // Positions follow each sequence's padding, but those of an image or a sound are the same for all.
            let sequences = if model.input == Input::Tokens { &self.batch } else { &Size::ONE };
            let shape = shape![sequences, hidden.tokens(), hidden.width()];
            terms.push(self.tape.module("Gather", "positions", &[input], hidden.dtype, &shape));
            hidden = hidden + &terms[terms.len() - 1];
        }
        if self.style.normalizes_embeddings {
            hidden = self.norm(&hidden, "norm");
        }
        // ALBERT and ELECTRA widen their embeddings last, and ALBERT has that projection at any width.
        if model.decoder.is_empty() && (model.embedding != model.hidden || model.shared_layers.is_some()) {
            named.push(hidden.clone());
            hidden = self.linear(&hidden, "project_in", model.hidden, true);
        }
        // An encoder's embeddings are a module of their own, so the model names only their sum.
        if model.decoder.is_empty() {
            named.push(hidden.clone())
        } else {
            named.extend(terms)
        }
        hidden
    }

    fn words(&mut self, ids: &Tensor, step: &Step) -> Tensor {
        let model = self.model;
        let shape = [model.vocabulary, model.embedding];
        if step.encoded.is_none() || model.input != Input::Tokens {
            self.table("the embeddings", shape);
        } else if !model.is_tied && self.style.table != Table::Absent {
            // An untied BART has a table for each stack beside the one that they would share.
            self.parameter(self.mode.dtype, &[2, model.vocabulary, model.embedding]);
        }
        let words =
            self.tape.module("Gather", "tokens", &[ids], self.mode.dtype, &shape![self.batch, ids.tokens(), shape[1]]);
        if model.embedding == model.hidden || model.decoder.is_empty() {
            return words;
        }
        self.linear(&words, "project_in", model.hidden, false)
    }

    /// An image as one token for each patch, and one for the whole.
    fn patches(&mut self, pixels: &Tensor, [channels, height, width]: [i64; 3], named: &mut Vec<Tensor>) -> Tensor {
        let (dtype, hidden) = (self.mode.dtype, self.model.hidden);
        self.parameter(dtype, &[hidden, channels, height, width]);
        self.vector(2 * hidden);
        let pixels = pixels.to(dtype);
        let tokens = self.model.context.unwrap_or(1);
        let patches = self.tape.module("Conv", "patches", &[&pixels], dtype, &shape![self.batch, tokens - 1, hidden]);
        named.push(pixels);
        patches.make("Concat", dtype, &shape![self.batch, tokens, hidden])
    }

    /// Two convolutions, of which the second halves the frames.
    fn frames(&mut self, features: &Tensor, bins: i64, named: &mut Vec<Tensor>) -> Tensor {
        let (dtype, hidden) = (self.mode.dtype, self.model.hidden);
        self.parameter(dtype, &[hidden, 3 * (bins + hidden) + 2]);
        if !self.mode.is_fused {
            // `generate` cuts a segment out of each sound, and joins them again.
            named.extend([features.map("Slice"), features.map("Concat")]);
        }
        let frames = shape![self.batch, features.shape[2], hidden];
        let first = self.tape.module("Conv", "conv1", &[features], dtype, &frames).then("Gelu");
        self.tape
            .module("Conv", "conv2", &[&first], dtype, &shape![self.batch, self.lengths.source, hidden])
            .then("Gelu")
    }

    /// An embedding of each token for each layer, side by side.
    fn layer_inputs(&mut self, ids: &Tensor, words: &Tensor, inputs: LayerInputs, named: &mut Vec<Tensor>) -> Tensor {
        let width = self.model.decoder.len() as i64 * inputs.width;
        self.table("the embeddings for each layer", [inputs.vocabulary, width]);
        self.vector(inputs.width);
        let own = self.tape.module("Gather", "layer_tokens", &[ids], words.dtype, &words.shape_with(width));
        let mut projected = self.linear(words, "layer_projection", width, false);
        projected = self.normalize(&projected, "layer_norm", self.style.norm);
        if self.model.is_multimodal && !self.mode.is_fused {
            // The model around the text part looks these up itself, and merges in embeddings for other tokens.
            named.extend([own.clone(), words.resized("Where", words.dtype, 2 * words.width())]);
        }
        projected + own
    }

    /// The embeddings, and a projection of them for each further stream.
    fn streams(&mut self, words: &Tensor, streams: i64, named: &mut Vec<Tensor>) -> Tensor {
        let hidden = words.width();
        self.matrix(words.dtype, &[2 * (streams - 1).max(0), hidden, hidden]);
        let projections = words.resized("Linear", words.dtype, streams * hidden);
        named.push(projections.clone());
        projections.then("Stack")
    }

    /// Builds the masks and the angles of an eager step.
    pub fn prepare(&mut self, hidden: &Tensor, layers: &[Layer], step: &mut Step, named: &mut Vec<Tensor>) {
        let is_eager = self.style.scores != Scores::Sdpa;
        let dtype = match self.style.scores {
            Scores::Sdpa => Dtype::Bool,
            // It is the product of the request's mask with itself.
            Scores::Disentangled => Dtype::Int64,
            _ => self.mode.dtype,
        };
        let grid = |dtype, sequences: &Size, keys: &Size| {
            hidden.make("Mask", dtype, &shape![sequences, hidden.tokens(), keys])
        };
        let masked = if is_eager { &self.batch } else { &step.masked };
        if self.model.has_full_mask {
            named.push(grid(dtype, masked, &step.seen));
        }
        if self.model.has_window_mask {
            // A window on both sides is found from the distances between tokens, and one on one side by comparisons.
            let has_two_sides = step.phase == Phase::Encoding || self.model.is_bidirectional;
            let (kind, count) = if has_two_sides { (Dtype::Int64, 2) } else { (Dtype::Bool, 3) };
            drop(grid(kind, &count.into(), &step.seen));
            named.push(grid(dtype, &self.batch, &step.seen));
        }
        if step.encoded.is_some() {
            named.push(grid(dtype, masked, &self.lengths.source));
        }
        if self.style.rotation == Rotation::Absent {
            return;
        }
        // Sliding layers may have angles of their own.
        let attentions = layers.iter().filter_map(|layer| layer.attention);
        let kinds: BTreeSet<_> = attentions
            .map(|attention| match attention.keys {
                Keys::Latent { rotary, .. } => (attention.window, rotary),
                _ => (attention.window, attention.key_size),
            })
            .collect();
        let size: i64 = kinds.iter().map(|(_, size)| size).sum();
        let sequences = if step.phase == Phase::Encoding && !self.mode.is_request { &Size::ONE } else { &self.batch };
        let angles = |dtype, width: i64| hidden.make("Cos", dtype, &shape![sequences, hidden.tokens(), width]);
        drop(angles(F32, ANGLE_TENSORS * size));
        let is_wide = matches!(self.style.rotation, Rotation::Promoted | Rotation::InFloat32);
        step.angles = Some(angles(if is_wide { F32 } else { self.mode.dtype }, 2 * size));
    }
}
