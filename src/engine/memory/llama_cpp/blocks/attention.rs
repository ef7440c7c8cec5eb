//! Attention through the cache. On a CPU llama.cpp chooses flash attention, which keeps no scores.

use super::builder::{Builder, Built};
use crate::engine::Dtype;
use crate::engine::memory::llama_cpp::architectures::{AttentionKind, Recurrence, Wiring};
use crate::engine::memory::llama_cpp::file::Unknown;
use crate::engine::memory::llama_cpp::ggml::{Extent, Tensor};
use crate::engine::memory::llama_cpp::model::{Attention, Caches};

/// What a step brings to attention.
#[derive(Clone, Copy)]
struct Heads {
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
}

impl Builder<'_> {
    pub fn attention(&mut self, layer: Attention, input: Tensor) -> Built {
        let mut attended = match self.model.architecture.attention {
            AttentionKind::Plain => {
                let heads = self.projected(layer, input)?;
                self.attend_plainly(layer, heads)
            }
            AttentionKind::Gated => self.gated_attention(layer, input)?,
            AttentionKind::Latent | AttentionKind::LatentExpanded => self.latent_attention(layer, input)?,
        };
        if self.has("attn_sub_norm") {
            attended = self.norm(attended);
        }
        self.linear("attn_output", attended)
    }

    /// `build_qkv`
    fn projected(&mut self, layer: Attention, input: Tensor) -> Result<Heads, Unknown> {
        let (query_width, key_width) = (layer.heads * layer.key_size, layer.key_heads * layer.key_size);
        let value_width = layer.key_heads * layer.value_size;
        if self.has("attn_qkv") {
            let all = self.linear("attn_qkv", input)?;
            return Ok(Heads {
                queries: all.part(query_width),
                keys: all.part(key_width),
                values: all.part(value_width),
            });
        }
        let queries = self.linear("attn_q", input)?.part(query_width);
        let keys = self.linear("attn_k", input)?.part(key_width);
        Ok(Heads { queries, keys, values: self.linear("attn_v", input)?.part(value_width) })
    }

    fn attend_plainly(&mut self, layer: Attention, heads: Heads) -> Tensor {
        let queries = self.normed_and_rotated(layer, heads.queries, "attn_q_norm");
        let queries = self.tempered(queries);
        let keys = self.normed_and_rotated(layer, heads.keys, "attn_k_norm");
        let is_gemma3n = self.model.architecture.wiring == Wiring::Gemma3n;
        let values = if is_gemma3n { self.norm(heads.values) } else { heads.values };
        self.attend(layer, Heads { queries, keys, values })
    }

    fn normed_and_rotated(&mut self, layer: Attention, mut heads: Tensor, norm: &str) -> Tensor {
        if self.has(norm) {
            heads = self.norm(heads);
        }
        if layer.rotates { self.graph.elementwise([heads, self.positions]) } else { heads }
    }

    fn tempered(&mut self, queries: Tensor) -> Tensor {
        if !self.model.file.has_factor("attention.temperature_scale") {
            return queries;
        }
        self.graph.elementwise([queries, self.temperatures])
    }

    fn gated_attention(&mut self, layer: Attention, input: Tensor) -> Built {
        let heads = self.projected(layer, input)?;
        let attended = self.attend_plainly(layer, heads);
        // The gate is the other half of the queries' projection.
        let mut gate = self.copy(heads.queries);
        if matches!(self.model.architecture.recurrent, Some((_, Recurrence::DeltaNetRepeated))) {
            gate = gate.reshaped();
        }
        Ok(self.graph.elementwise([attended, gate]))
    }

    fn latent_attention(&mut self, layer: Attention, input: Tensor) -> Built {
        let rank = self.model.file.required("attention.kv_lora_rank")?;
        let queries = if self.has("attn_q") {
            self.linear("attn_q", input)?
        } else {
            self.linears(["attn_q_a", "attn_q_b"], input)?
        };
        let compressed = self.linear("attn_kv_a_mqa", input)?;
        let rotary_size = (compressed.width - rank).max(0);
        let rotary_queries = self.graph.elementwise([queries.part(layer.heads * rotary_size), self.positions]);
        let rotary_key = self.graph.elementwise([compressed.part(rotary_size), self.positions]);
        let latent = self.norm(compressed.part(rank));
        let width = layer.heads * layer.key_size;

        if layer.caches == Caches::LatentKeys {
            let absorbed = self.graph.fresh(layer.heads * rank, &[queries]);
            let queries = self.graph.fresh(width, &[absorbed, rotary_queries]);
            let queries = self.tempered(queries);
            let keys = self.graph.fresh(layer.key_size, &[latent, rotary_key]);
            let attended = self.attend(layer, Heads { queries, keys, values: latent });
            let expanded = self.graph.fresh(layer.heads * self.matrix("attn_v_b")?.outputs, &[attended]);
            let joined = self.copy(expanded);
            self.graph.run(joined);
            return Ok(joined);
        }
        let expanded = self.linear("attn_kv_b", latent)?;
        let values = self.graph.fresh(layer.heads * layer.value_size, &[expanded]);
        let queries = self.graph.fresh(width, &[queries, rotary_queries]);
        let queries = self.tempered(queries);
        let rotary_keys = self.graph.fresh(rotary_queries.width, &[rotary_key]);
        let keys = self.graph.fresh(width, &[expanded, rotary_keys]);
        Ok(self.attend(layer, Heads { queries, keys, values }))
    }

    /// `build_attn`: stores the step's keys and values, and attends to all that the cache has room for.
    fn attend(&mut self, layer: Attention, heads: Heads) -> Tensor {
        let mut cache = if layer.slides { self.sliding_cache } else { self.full_cache };
        if layer.caches == Caches::LatentKeys {
            (cache.key_rotation, cache.value_rotation) = (None, None);
        }
        let queries = self.spread(heads.queries, cache.key_rotation);
        let keys = self.spread(heads.keys, cache.key_rotation);
        let values = self.spread(heads.values, cache.value_rotation);

        self.graph.run(queries);
        if layer.caches != Caches::Nothing {
            for tensor in if self.model.window.is_some() { [keys, values] } else { [values, keys] } {
                self.graph.run(tensor);
            }
            self.graph.store(&[keys, cache.key_places]);
        }
        if layer.caches == Caches::KeysAndValues {
            self.graph.store(&[values, cache.value_places]);
        }

        let mut operands = vec![queries];
        if self.cache_dtype == Dtype::Float32 {
            for size in [layer.key_size, layer.value_size] {
                let as_float16 = Extent::Cells { slides: layer.slides, bytes: 2 * layer.key_heads * size };
                operands.push(self.graph.fresh_of(as_float16, &[]));
            }
        }
        operands.push(cache.mask);
        let attended = self.graph.fresh(layer.heads * layer.value_size, &operands);
        self.graph.run(attended);
        match cache.value_rotation {
            Some(rotation) => self.graph.fresh(attended.width, &[rotation, attended]).reshaped(),
            None => attended.reshaped(),
        }
    }

    /// `ggml_mul_mat_aux`
    fn spread(&mut self, mut heads: Tensor, rotation: Option<Tensor>) -> Tensor {
        let Some(rotation) = rotation else { return heads };
        // A part of a fused projection is not contiguous.
        if heads.is_view && self.has("attn_qkv") {
            heads = self.copy(heads);
        }
        self.graph.fresh(heads.width, &[rotation, heads])
    }
}
