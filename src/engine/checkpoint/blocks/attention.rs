//! Attention's blocks around its kernel: projections, norms on heads, rotary positions and gates.

use super::modules::F32;
use super::run::{Phase, Run, Step};
use super::tape::{Tensor, shape};
use crate::engine::checkpoint::architecture::{Attention, Keys};
use crate::engine::checkpoint::style::{HeadNorm, Norm, Output, Qkv, Rotation, Scores};
use crate::engine::error::Result;

impl Run<'_> {
    pub fn self_attention(&mut self, x: &Tensor, attention: &Attention, step: &mut Step) -> Result<Tensor> {
        if let Keys::Latent { rank, rotary, query_rank } = attention.keys {
            return self.latent_attention(x, attention, [rank, rotary], query_rank, step);
        }
        let mut locals = Vec::new();
        // The query, and then the key and the value unless they are another layer's.
        let mut parts = self.project(x, attention, &mut locals);
        let is_gated = self.style.output == Output::Gated;
        let gate = is_gated.then(|| self.linear(x, "gate_proj", parts[0].width(), self.model.biases.query));
        // Where one projection gives the query and its gate, the gate is a copy.
        let doubled = gate.as_ref().filter(|_| !self.mode.is_fused).map(|gate| gate.map("Reshape"));
        self.normalize_heads(&mut parts, attention);
        drop(doubled);
        let turning = parts.len().min(2);
        self.rotate(&mut parts[..turning], step, &mut locals);
        let query = parts.remove(0);
        let [key, value] = self.update_cache(&query, parts, attention, step)?;

        self.vector(if self.style.scores == Scores::Sinks { attention.heads } else { 0 });
        let mut output = if self.style.output == Output::Differential {
            self.differential([&query, &key, &value], attention, step, &mut locals)?
        } else {
            self.attend([&query, &key, &value], attention, step, false)?
        };
        if let Some(gate) = &gate {
            output = output * gate.map("Sigmoid");
        }
        if self.style.output == Output::Normed {
            output = self.norm(&output, "inner_norm");
        }
        Ok(self.linear(&output, "o_proj", x.width(), self.model.biases.output))
    }

    /// Attention to the encoder's output, whose keys and values the first step computes.
    pub fn cross_attention(&mut self, x: &Tensor, attention: &Attention, step: &mut Step) -> Result<Tensor> {
        let biases = self.model.biases;
        let [width, _] = attention.cached_widths();
        let query = self.linear(x, "q_proj", width, biases.query);
        let mut cached = query.view(&shape![self.batch, self.lengths.source, width]);
        if let Some(encoded) = step.encoded.clone().filter(|_| step.phase == Phase::Prefill) {
            let key = self.linear(&encoded, "k_proj", width, biases.key);
            let fresh = [key, self.linear(&encoded, "v_proj", width, biases.value)];
            cached = self.keep_encoded(&fresh, attention, step)?[0].view(&cached.shape);
        }
        let output = self.attend([&query, &cached, &cached], attention, step, true)?;
        Ok(self.linear(&output, "o_proj", x.width(), biases.output))
    }

    fn project(&mut self, x: &Tensor, attention: &Attention, locals: &mut Vec<Tensor>) -> Vec<Tensor> {
        let biases = self.model.biases;
        let [key_width, value_width] = attention.cached_widths();
        let widths = [attention.heads * attention.key_size, key_width, value_width];
        if self.style.qkv != Qkv::Separate {
            let fused = self.linear(x, "qkv_proj", widths.iter().sum(), biases.query);
            let is_copied = self.style.qkv == Qkv::Regrouped && !self.mode.is_fused;
            let part = |width| if is_copied { fused.narrow(width).then("Reshape") } else { fused.narrow(width) };
            let parts = widths.map(part).into();
            locals.push(fused);
            return parts;
        }
        let mut parts = vec![self.linear(x, "q_proj", widths[0], biases.query)];
        if attention.keys != Keys::Reused {
            parts.push(self.linear(x, "k_proj", key_width, biases.key));
            parts.push(match attention.keys {
                Keys::AlsoValues => self.normalize(&parts[1], "v_norm", self.style.norm),
                _ => self.linear(x, "v_proj", value_width, biases.value),
            });
        }
        parts
    }

    fn normalize_heads(&mut self, parts: &mut [Tensor], attention: &Attention) {
        for (part, name) in parts.iter_mut().zip(["q_norm", "k_norm"]) {
            let weights = match self.style.head_norm {
                HeadNorm::Absent => return,
                HeadNorm::EachHead if self.style.norm == Norm::Layer => 2 * attention.key_size,
                HeadNorm::EachHead => attention.key_size,
                HeadNorm::AllHeads => part.width(),
                HeadNorm::Unweighted => 0,
            };
            self.vector(weights);
            *part = self.normalize(part, name, self.style.norm);
        }
    }

    /// Turns the query and the key by their positions. The whole head counts, even where only a part of it turns.
    fn rotate(&self, parts: &mut [Tensor], step: &Step, locals: &mut Vec<Tensor>) {
        let rotation = self.style.rotation;
        if rotation == Rotation::Absent {
            return;
        }
        let Some(angles) = &step.angles else {
            return parts.iter_mut().for_each(|part| *part = part.map("Rotary"));
        };
        let widened = |part: &Tensor| if rotation == Rotation::InFloat32 { part.to(F32) } else { part.clone() };
        let inputs: Vec<_> = parts.iter().map(widened).collect();
        let halves_swapped = |x: Tensor| {
            let _negated = x.resized("Neg", x.dtype, x.width() / 2);
            x.map("Concat")
        };
        let turned: Vec<_> = inputs.iter().map(|x| x * angles + halves_swapped(x.to(angles.dtype)) * angles).collect();
        let results: Vec<_> = match rotation {
            Rotation::Sliced => turned.iter().map(|part| part.map("Concat")).collect(),
            _ => turned.iter().map(|part| part.to(self.mode.dtype)).collect(),
        };
        if rotation == Rotation::Sliced {
            locals.extend(inputs.into_iter().chain(turned));
        }
        parts.clone_from_slice(&results);
    }

    /// Attends to each half of the values, and norms the difference.
    fn differential(
        &mut self,
        [query, key, value]: [&Tensor; 3],
        attention: &Attention,
        step: &mut Step,
        locals: &mut Vec<Tensor>,
    ) -> Result<Tensor> {
        self.vector(4 * attention.key_size);
        if self.mode.is_fused {
            return self.attend([query, key, value], attention, step, false);
        }
        let halves = [value.map("Repeat"), value.map("Repeat")];
        let first = self.attend([query, key, &halves[0]], attention, step, false)?;
        let both = {
            let second = self.attend([query, key, &halves[1]], attention, step, false)?;
            second.resized("Concat", second.dtype, 2 * second.width())
        };
        let difference = first.then("Mul").then("Sub");
        locals.extend(halves.into_iter().chain([both]));
        Ok(self.normalize(&difference, "groupnorm", Norm::Centered))
    }

    fn latent_attention(
        &mut self,
        x: &Tensor,
        attention: &Attention,
        [rank, rotary]: [i64; 2],
        query_rank: Option<i64>,
        step: &mut Step,
    ) -> Result<Tensor> {
        let &Attention { heads, key_size, value_size, .. } = attention;
        let has_bias = self.model.biases.query;
        let projected = match query_rank {
            Some(query_rank) => {
                let mut narrow = self.linear(x, "q_a_proj", query_rank, has_bias);
                narrow = self.norm(&narrow, "q_a_layernorm");
                self.linear(&narrow, "q_b_proj", heads * key_size, false)
            }
            None => self.linear(x, "q_proj", heads * key_size, false),
        };
        let compressed = self.linear(x, "kv_a_proj", rank + rotary, has_bias);
        let latent = self.norm(&compressed.narrow(rank), "kv_a_layernorm");
        let mut turned = [projected.narrow(heads * rotary), compressed.narrow(rotary)];
        self.rotate(&mut turned, step, &mut Vec::new());
        let [turned_query, turned_key] = turned;
        let [latent, turned_key] = self.update_cache(&projected, vec![latent, turned_key], attention, step)?;
        let query = self.tape.op("Concat", &[&projected, &turned_query], projected.dtype, &projected.shape);

        let expanded_width = heads * ((key_size - rotary).max(0) + value_size);
        let mut locals = Vec::new();
        if self.mode.is_fused {
            // A fused kernel folds this projection into its query and its output, and attends to the cache as it is.
            self.matrix(self.mode.dtype, &[rank, expanded_width]);
            locals.extend([latent, turned_key]);
        } else {
            let expanded = self.linear(&latent, "kv_b_proj", expanded_width, false);
            locals.push(expanded.resized("Concat", expanded.dtype, heads * key_size));
            locals.push(expanded.narrow(heads * value_size));
        }
        let expanded = Attention { key_heads: heads, ..*attention };
        let output = self.attend([&query, &locals[0], &locals[1]], &expanded, step, false)?;
        Ok(self.linear(&output, "o_proj", x.width(), self.model.biases.output))
    }
}
