//! A whole run: the encoder, the decoder's first step, and its last.

use std::collections::HashMap;
use std::mem::take;

use super::modules::F32;
use super::run::{Mode, Phase, Run, Step, Tally};
use super::tape::{Recording, Tape, Tensor, shape};
use crate::engine::checkpoint::architecture::{Architecture, Head, Input, Keys, Layer};
use crate::engine::checkpoint::sizes::{BATCH, Lengths, symbol};
use crate::engine::checkpoint::style::{PastContext, Routing, ScoreBias, Scores, Table, Wiring};
use crate::engine::error::Result;
use crate::engine::{Context, Dtype, Size};

/// The int64 tensors with an element for each token that an eager run may hold: positions, masks, and longer copies of
/// them and of the ids.
const TOKEN_TENSORS: i64 = 12;
/// Those that a beam search adds: its running, finished and candidate sequences, and the beams that each came from.
const BEAM_TOKEN_TENSORS: i64 = 48;
/// The bytes of all the scalars and other tensors that are too small to follow.
const SMALL_NBYTES: i64 = 16 << 10;

/// A name, a dtype and a shape.
type Output = (&'static str, Dtype, Vec<Size>);

pub(in crate::engine::checkpoint) struct Trace {
    pub recording: Recording,
    pub outputs: Vec<Output>,
    pub tally: Tally,
}

pub(in crate::engine::checkpoint) fn trace(
    cx: &Context,
    model: &Architecture,
    mode: Mode,
    lengths: &Lengths,
) -> Result<Trace> {
    let mut run = Run {
        cx,
        model,
        style: model.style,
        mode,
        batch: cx.mul(&symbol(BATCH), &mode.beams.into())?,
        lengths,
        tape: Tape::default(),
        place: String::new(),
        tally: Tally::default(),
        kept: Vec::new(),
    };
    let outputs = run.whole()?;
    run.kept.clear();
    Ok(Trace { recording: run.tape.finish(), outputs, tally: run.tally })
}

impl Run<'_> {
    fn whole(&mut self) -> Result<Vec<Output>> {
        let (model, lengths) = (self.model, self.lengths);
        let first_input = self.first_input()?;
        self.vector(model.towers.clone().unwrap_or(0));
        let _small = (!self.mode.is_fused).then(|| self.small_tensors());
        let _sinusoids = self.narrowed_sinusoids();
        // `generate` holds it to the end.
        let mut encoded = None;
        if !model.encoder.is_empty() {
            let step = self.step(Phase::Encoding, &lengths.source, None)?;
            encoded = Some(self.pass(&first_input, step)?.pinned());
        }
        let ids = match encoded {
            Some(_) if !model.decoder.is_empty() => {
                self.tape.input("decoder_input_ids", Dtype::Int64, &shape![self.batch, lengths.prompt])
            }
            _ => first_input,
        };
        let chunk = self.mode.chunk.filter(|_| model.encoder.is_empty());
        let outputs = match (&encoded, chunk) {
            (Some(hidden), _) if model.decoder.is_empty() => described(self.head(hidden)),
            // No chunk has more of the cache beside it than the last step does.
            (_, Some(chunk)) => {
                self.decode(&ids, &self.cx.min(&lengths.prompt, &chunk.into())?, None)?;
                return Ok(Vec::new());
            }
            (_, None) => self.prefill(&ids, encoded.clone())?,
        };
        // A decoder that was saved without a head is often loaded with one.
        if self.mode.decodes && !model.decoder.is_empty() && matches!(model.head, Head::NextToken | Head::Absent) {
            self.decode(&ids, &Size::ONE, encoded.clone())?;
        }
        Ok(outputs)
    }

    /// Records the inputs of the first stack, and gives the one that it embeds.
    fn first_input(&self) -> Result<Tensor> {
        let model = self.model;
        let tokens = if model.encoder.is_empty() { &self.lengths.prompt } else { &self.lengths.source };
        Ok(match model.input {
            Input::Image { channels, size, .. } => {
                self.tape.input("pixel_values", F32, &shape![self.batch, channels, size[0], size[1]])
            }
            Input::Audio { bins } => {
                let frames = self.cx.mul(tokens, &2.into())?;
                self.tape.input("input_features", self.mode.dtype, &shape![self.batch, bins, frames])
            }
            Input::Tokens => {
                let input = |name| self.tape.input(name, Dtype::Int64, &shape![self.batch, tokens]);
                let ids = input("input_ids");
                input("attention_mask");
                if model.token_types > 0 {
                    input("token_type_ids");
                }
                ids
            }
        })
    }

    fn small_tensors(&self) -> [Tensor; 3] {
        let count = if self.mode.beams > 1 { TOKEN_TENSORS + BEAM_TOKEN_TENSORS } else { TOKEN_TENSORS };
        let for_each = |tokens: &Size| self.tape.op("Range", &[], Dtype::Int64, &shape![self.batch, tokens, count]);
        let source = if self.model.is_encoder_decoder() { &self.lengths.source } else { &Size::ZERO };
        [
            for_each(&self.lengths.total),
            for_each(source),
            self.tape.op("Scalars", &[], Dtype::Uint8, &shape![SMALL_NBYTES]),
        ]
    }

    /// CTRL converts its table of positions to the model's dtype in its first request.
    fn narrowed_sinusoids(&self) -> Option<Tensor> {
        let is_ctrl = self.style.table == Table::Sinusoidal && self.style.past_context == PastContext::Fails;
        let rows = self.model.context.filter(|_| is_ctrl && !self.mode.is_fused && self.mode.dtype != F32)?;
        Some(self.tape.op("Cast", &[], self.mode.dtype, &shape![rows, self.model.hidden]))
    }

    fn step(&self, phase: Phase, seen: &Size, encoded: Option<Tensor>) -> Result<Step> {
        let (cx, batch) = (self.cx, &self.batch);
        let masked = if self.model.input != Input::Tokens && phase == Phase::Encoding {
            Size::ZERO
        } else if self.may_pad_one_sequence() {
            batch.clone()
        } else {
            // What generates has nothing to pad a lone sequence to. This is 0 for one sequence, and else the batch.
            cx.min(batch, &cx.sub(&cx.mul(batch, &2.into())?, &2.into())?)?
        };
        Ok(Step {
            phase,
            seen: seen.clone(),
            masked,
            angles: None,
            score_bias: None,
            encoded,
            layer_inputs: None,
            attention_weights: None,
        })
    }

    fn may_pad_one_sequence(&self) -> bool {
        self.style.always_masks || self.mode.is_request || self.model.decoder.is_empty() || self.model.is_bidirectional
    }

    fn previous_scores(&self, are_held: bool) -> Vec<Tensor> {
        if are_held && !self.mode.is_fused { vec![self.token_scores(), self.token_scores()] } else { Vec::new() }
    }

    fn prefill(&mut self, ids: &Tensor, encoded: Option<Tensor>) -> Result<Vec<Output>> {
        let previous = self.previous_scores(self.mode.repeats_prefill);
        let step = self.step(Phase::Prefill, &self.lengths.prompt, encoded)?;
        let outputs = {
            let hidden = self.pass(ids, step)?;
            self.head(&hidden)
        };
        if !self.mode.is_fused && self.model.head == Head::NextToken {
            self.choose_token(previous);
        }
        Ok(described(outputs))
    }

    /// The last step, which reads so many `tokens`.
    fn decode(&mut self, ids: &Tensor, tokens: &Size, encoded: Option<Tensor>) -> Result<()> {
        self.kept.clear();
        let step = self.step(Phase::Decoding, &self.lengths.total, encoded)?;
        for layer in &self.model.decoder {
            self.keep_layer(layer, &step)?;
        }
        let previous = self.previous_scores(true);
        let hidden = self.pass(&ids.view(&shape![self.batch, tokens]), step)?;
        let _logits = self.logits(&hidden.one_token());
        if !self.mode.is_fused {
            self.choose_token(previous);
        }
        if self.mode.beams > 1 {
            self.reorder_beams()?;
        }
        Ok(())
    }

    /// A beam search copies the cache into its new order, one tensor at a time, while it holds its scores.
    fn reorder_beams(&self) -> Result<()> {
        let attentions = self.model.decoder.iter().filter_map(|layer| layer.attention);
        let width = attentions.flat_map(|attention| attention.cached_widths()).max().unwrap_or(0);
        let tokens = self.cx.max(&self.lengths.source, &self.lengths.total)?;
        let _scores = self.previous_scores(true);
        let _copy = self.tape.op("Gather", &[], self.mode.cache_dtype, &shape![self.batch, tokens, width]);
        Ok(())
    }

    /// One pass through a stack, from its input to its last hidden states.
    fn pass(&mut self, input: &Tensor, mut step: Step) -> Result<Tensor> {
        let model = self.model;
        let (layers, side) =
            if step.phase == Phase::Encoding { (&model.encoder, "encoder.") } else { (&model.decoder, "decoder.") };
        let prefix = if model.is_encoder_decoder() { side } else { "" };
        self.place = prefix.into();
        let mut named = Vec::new();
        let mut hidden = self.embed(input, &mut step, &mut named);
        if matches!(self.style.score_bias, ScoreBias::Relative | ScoreBias::RelativeForEach) {
            self.vector(model.buckets * layers[0].attention.map_or(0, |attention| attention.heads));
        }
        if self.style.scores == Scores::Disentangled {
            self.table("the table of distances", [model.buckets, model.hidden]);
            let distances = self.tape.op("Gather", &[], hidden.dtype, &shape![model.buckets, model.hidden]);
            named.push(self.norm(&distances, "distances_norm"));
        }
        if !self.mode.is_fused {
            self.prepare(&hidden, layers, &mut step, &mut named);
        }
        hidden = self.layers(hidden, layers, prefix, &mut step)?;

        self.tape.enter(prefix.into());
        if hidden.width() != model.hidden {
            hidden = hidden.resized("MergeStreams", hidden.dtype, model.hidden);
        }
        if self.style.wiring != Wiring::AfterSum {
            hidden = self.norm(&hidden, "norm");
        }
        if model.embedding != model.hidden && step.phase != Phase::Encoding {
            hidden = self.linear(&hidden, "project_out", model.embedding, false);
        }
        Ok(hidden)
    }

    fn layers(&mut self, mut hidden: Tensor, layers: &[Layer], prefix: &str, step: &mut Step) -> Result<Tensor> {
        let last_of_kind: HashMap<&Layer, usize> = layers.iter().zip(0..).collect();
        let mut counts = HashMap::new();
        let outside = take(&mut self.tally.current);
        for (index, layer) in layers.iter().enumerate() {
            self.cx.budget.start_question();
            // The first layer differs from its equals: its input is the embeddings, and it makes what the others share.
            if self.mode.is_abridged && index > 0 && last_of_kind[layer] != index {
                if step.phase == Phase::Prefill {
                    self.keep_layer(layer, step)?;
                }
                if self.model.keeps_hidden_states {
                    self.kept.push(hidden.map("Layer").pinned());
                }
                continue;
            }
            self.place = format!("{prefix}layers.{index}.");
            if self.reads_last_token_only(layer) {
                hidden = hidden.one_token();
            }
            let carried = step.attention_weights.take().filter(|_| self.style.carries_weights);
            hidden = self.layer(&hidden, layer, step)?;
            drop(carried);
            counts.insert(layer, take(&mut self.tally.current));
            self.kept.extend(self.model.keeps_hidden_states.then(|| hidden.clone().pinned()));
        }
        self.tally.current = outside;
        let stack = if step.phase == Phase::Encoding { &mut self.tally.encoder } else { &mut self.tally.decoder };
        *stack =
            layers.iter().take(self.model.shared_layers.unwrap_or(layers.len())).map(|layer| counts[layer]).collect();
        Ok(hidden)
    }

    /// Gemma 4's last layers cache nothing, so for the next token they need no other position.
    fn reads_last_token_only(&self, layer: &Layer) -> bool {
        self.style.routing == Routing::BesideDense
            && self.model.head == Head::NextToken
            && !self.model.keeps_hidden_states
            && layer.attention.is_some_and(|attention| attention.keys == Keys::Reused)
    }
}

/// Outputs stay to the end of their step.
fn described(outputs: Vec<(&'static str, Tensor)>) -> Vec<Output> {
    let described = |(name, tensor): &(_, Tensor)| (*name, tensor.clone().pinned().dtype, tensor.shape.to_vec());
    outputs.iter().map(described).collect()
}
