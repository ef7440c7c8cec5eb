//! One layer: its blocks, with their norms and residual connections.

use super::modules::F32;
use super::run::{Run, Step};
use super::tape::{Tensor, shape};
use crate::engine::checkpoint::architecture::{Layer, LayerInputs};
use crate::engine::checkpoint::style::{StillNamed, Wiring};
use crate::engine::error::Result;

#[derive(Clone, Copy, PartialEq)]
enum Block {
    /// Attention, a recurrent state, or both.
    Mixer,
    CrossAttention,
    FeedForward,
}

impl Run<'_> {
    pub fn layer(&mut self, x: &Tensor, layer: &Layer, step: &mut Step) -> Result<Tensor> {
        match (self.style.wiring, self.model.layer_inputs) {
            (Wiring::Parallel | Wiring::ParallelWithTwoNorms, _) => return self.parallel_layer(x, layer, step),
            (Wiring::Streams, Some(inputs)) => return self.layer_of_streams(x, layer, inputs, step),
            _ => {}
        }
        let mut named = Vec::new();
        let mut hidden = x.clone();
        for (block, is_present) in [
            (Block::Mixer, layer.attention.is_some() || layer.recurrence.is_some()),
            (Block::CrossAttention, step.encoded.is_some()),
            (Block::FeedForward, layer.mlp > 0 || layer.experts.is_some()),
        ] {
            if is_present {
                hidden = self.with_residual(&hidden, block, layer, step, &mut named)?;
            }
        }
        if step.layer_inputs.is_some() {
            hidden = self.layer_input(&hidden, step) + &hidden;
        }
        Ok(hidden)
    }

    fn enter_block(&self, block: Block, layer: &Layer) {
        self.enter(match block {
            Block::Mixer if layer.attention.is_some() => "self_attn",
            Block::Mixer => "recurrent",
            Block::CrossAttention => "cross_attn",
            Block::FeedForward => "mlp",
        });
    }

    fn block(
        &mut self,
        x: &Tensor,
        block: Block,
        layer: &Layer,
        step: &mut Step,
        named: &mut Vec<Tensor>,
    ) -> Result<Tensor> {
        match (block, &layer.attention, &layer.recurrence, &layer.experts) {
            (Block::Mixer, Some(attention), Some(recurrence), _) => {
                let recurrent = self.recurrent(x, recurrence, step)?;
                let attended = self.self_attention(&x.map("Mul"), attention, step)?;
                named.extend([recurrent.clone(), attended.clone()]);
                Ok(recurrent + attended)
            }
            (Block::Mixer, Some(attention), None, _) => self.self_attention(x, attention, step),
            (Block::Mixer, None, Some(recurrence), _) => self.recurrent(x, recurrence, step),
            (Block::CrossAttention, Some(attention), ..) => self.cross_attention(x, attention, step),
            (Block::Mixer | Block::CrossAttention, None, ..) => Ok(x.clone()),
            (Block::FeedForward, .., Some(experts)) => Ok(self.mixture(x, experts, layer.mlp)),
            (Block::FeedForward, .., None) => Ok(self.mlp(x, layer.mlp, named)),
        }
    }

    fn with_residual(
        &mut self,
        x: &Tensor,
        block: Block,
        layer: &Layer,
        step: &mut Step,
        named: &mut Vec<Tensor>,
    ) -> Result<Tensor> {
        self.enter_block(block, layer);
        let (wiring, still_named) = (self.style.wiring, self.style.still_named);
        let skips_norm =
            matches!(wiring, Wiring::After | Wiring::AfterSum) || (block == Block::Mixer && layer.skips_first_norm);
        let input = if skips_norm { x.clone() } else { self.norm(x, "input_norm") };
        let residual = if wiring == Wiring::BeforeInFloat32 { x.to(F32) } else { x.clone() };
        let mut output = self.block(&input, block, layer, step, named)?;
        named.extend((still_named == StillNamed::InputAndOutput).then_some(input));
        if matches!(wiring, Wiring::After | Wiring::BeforeAndAfter) {
            output = self.norm(&output, "output_norm");
        }
        named.extend((still_named != StillNamed::Nothing).then(|| output.clone()));
        let sum = residual + &output;
        Ok(if wiring == Wiring::AfterSum { self.norm(&sum, "output_norm") } else { sum })
    }

    fn parallel_layer(&mut self, x: &Tensor, layer: &Layer, step: &mut Step) -> Result<Tensor> {
        let mut named = Vec::new();
        self.enter_block(Block::Mixer, layer);
        let first = self.norm(x, "input_norm");
        let has_two = self.style.wiring == Wiring::ParallelWithTwoNorms;
        let second = if has_two { self.norm(x, "mlp_norm") } else { first.clone() };
        let attended = self.block(&first, Block::Mixer, layer, step, &mut named)?;
        named.extend((self.style.still_named == StillNamed::InputAndOutput).then_some(first));
        self.enter_block(Block::FeedForward, layer);
        let fed = self.block(&second, Block::FeedForward, layer, step, &mut named)?;
        Ok(&attended + &fed + x)
    }

    /// What this layer's own embedding of each token adds to it.
    fn layer_input(&mut self, x: &Tensor, step: &Step) -> Tensor {
        self.enter("layer_input");
        let width = self.model.layer_inputs.map_or(0, |inputs| inputs.width);
        let mut gate = self.linear(x, "gate", width, false);
        gate = self.activate(&gate);
        if let Some(embeddings) = &step.layer_inputs {
            gate = gate * embeddings;
        }
        gate = self.linear(&gate, "projection", x.width(), false);
        self.norm(&gate, "norm")
    }

    /// `x` has the streams side by side. The layer has a variable for every step, so it frees nothing until it ends.
    fn layer_of_streams(&mut self, x: &Tensor, layer: &Layer, inputs: LayerInputs, step: &mut Step) -> Result<Tensor> {
        let (hidden, streams) = (self.model.hidden, inputs.streams);
        self.enter("altup");
        self.matrix(x.dtype, &[streams, hidden + streams + streams * streams]);
        self.vector(2 * hidden);
        let predictions = if self.mode.is_fused { x.map("Predict") } else { x.map("Contiguous").then("Predict") };
        let active = predictions.narrow(hidden);

        self.enter_block(Block::Mixer, layer);
        let normed = self.norm(&active, "input_norm");
        let mut laurel = self.linear(&normed, "laurel_left", inputs.laurel_rank, false);
        laurel = self.linear(&laurel, "laurel_right", hidden, false);
        laurel = self.norm(&laurel, "laurel_norm") + &normed;
        let mut attended = self.block(&normed, Block::Mixer, layer, step, &mut Vec::new())?;
        attended = self.norm(&attended, "output_norm");
        let gated = &active + &attended;
        let mixed = &gated + &laurel;

        self.enter_block(Block::FeedForward, layer);
        let mlp_input = self.norm(&mixed, "input_norm");
        let fed = self.block(&mlp_input, Block::FeedForward, layer, step, &mut Vec::new())?;
        let fed_normed = self.norm(&fed, "output_norm");
        let activated = &mixed + &fed_normed;
        let innovation = activated.make("Repeat", x.dtype, &shape![self.batch, x.tokens(), x.width()]);
        let corrected = innovation * &predictions;
        let addition = self.layer_input(&corrected.narrow(hidden), step);
        // transformers adds it in place.
        Ok(if self.mode.is_fused { corrected + addition } else { corrected })
    }
}
