//! The blocks of each layer, and their sizes.

use serde_json::Value;

use super::families::{Family, Pattern};
use super::keys::{CHOSEN_EXPERTS, Config, EXPERTS, HEADS, LAYERS, times};
use super::recurrence::recurrence;
use crate::engine::checkpoint::architecture::{
    Attention, Experts, Keys, Layer, MAX_COUNT, Unknown, checked_count, checked_layer_count, checked_window,
    ends_period,
};
use crate::engine::checkpoint::style::Routing;

const MLP: &[&str] =
    &["intermediate_size", "n_inner", "ffn_dim", "dff", "ffn_hidden_size", "hidden_dim", "d_ff", "encoder_ffn_dim"];
const SHARED_EXPERTS: &[&str] = &["n_shared_experts", "num_shared_experts", "moe_num_shared_experts"];

/// How a layer mixes its tokens.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Full,
    Window(i64),
    Recurrent,
    Hybrid,
}

pub(super) struct LayerReader<'a> {
    pub config: &'a Config<'a>,
    pub family: &'a Family,
    pub hidden: i64,
}

impl LayerReader<'_> {
    /// The only stack, or an encoder-decoder's encoder.
    pub fn first_stack(&self) -> Result<Vec<Layer>, Unknown> {
        let count = checked_layer_count(self.config.tokens(LAYERS)?.unwrap_or(0))?;
        let stated = self.config.stated("layer_types").and_then(Value::as_array);
        if let Some(stated) = stated.filter(|stated| stated.len() != count) {
            return Err(format!("it has {count} layers, but {} layer_types", stated.len()));
        }
        let reusing_from = count as i64 - self.config.optional("num_kv_shared_layers")?.unwrap_or(0);
        let mut layers = Vec::with_capacity(count);
        for index in 0..count {
            let kind = match stated {
                _ if self.family.pattern == Pattern::SlidingToFull && index + 1 == count => Kind::Full,
                Some(stated) => self.stated_kind(&stated[index])?,
                None => self.implied_kind(index)?,
            };
            layers.push(self.layer(index, kind, index as i64 >= reusing_from)?);
        }
        Ok(layers)
    }

    /// An encoder-decoder's decoder, whose layers are like the `encoder`'s where the config does not say.
    pub fn second_stack(&self, encoder: &[Layer]) -> Result<Vec<Layer>, Unknown> {
        let config = self.config;
        let count = config.optional(config.one_of(&["decoder_layers", "num_decoder_layers"]))?;
        let mut layer = encoder.first().cloned().unwrap_or_default();
        if config.declares("decoder_attention_heads") {
            let heads = config.count("decoder_attention_heads")?;
            layer.attention = Some(Attention::plain(heads, self.share(heads)?));
            layer.mlp = config.count("decoder_ffn_dim")?;
        }
        Ok(vec![layer; checked_layer_count(count.unwrap_or(encoder.len() as i64))?])
    }

    fn layer(&self, index: usize, kind: Kind, reuses_keys: bool) -> Result<Layer, Unknown> {
        let mut layer = self.feed_forward(index)?;
        if kind != Kind::Recurrent {
            let mut attention = self.attention(index, kind)?;
            if reuses_keys {
                attention.keys = Keys::Reused;
                layer.mlp *= if self.config.is_on("use_double_wide_mlp") { 2 } else { 1 };
            }
            layer.attention = Some(attention);
        }
        if matches!(kind, Kind::Recurrent | Kind::Hybrid) {
            layer.recurrence = Some(recurrence(self.config, self.hidden)?);
        }
        layer.skips_first_norm = index == 0 && self.family.pattern == Pattern::Local;
        Ok(layer)
    }

    fn window(&self) -> Result<Option<i64>, Unknown> {
        let key = self.config.one_of(&["sliding_window", "local_attention"]);
        self.config.tokens(key)?.map(checked_window).transpose()
    }

    fn chunk(&self) -> Result<Option<i64>, Unknown> {
        self.config.tokens("attention_chunk_size")?.map(checked_window).transpose()
    }

    fn stated_kind(&self, kind: &Value) -> Result<Kind, Unknown> {
        let windowed = |window: Option<i64>, key| {
            window.map(Kind::Window).ok_or_else(|| format!("it has a {kind} layer and no {key}"))
        };
        match kind.as_str().unwrap_or_default() {
            "full_attention" | "attention" => Ok(Kind::Full),
            "sliding_attention" => windowed(self.window()?, "sliding_window"),
            "chunked_attention" => windowed(self.chunk()?, "attention_chunk_size"),
            "linear_attention" | "conv" | "mamba" => Ok(Kind::Recurrent),
            "hybrid" => Ok(Kind::Hybrid),
            _ => Err(format!("this release does not know the layer type {kind}")),
        }
    }

    fn implied_kind(&self, index: usize) -> Result<Kind, Unknown> {
        let config = self.config;
        let place = index as i64;
        let is_switched_on = config.is_on("use_sliding_window");
        let period = |key, usual| config.any_count(key).map(|stated| stated.unwrap_or(usual));
        let is_before_windows = || config.optional("max_window_layers").map(|first| Some(place) < first);
        let has_rope = || match config.list("no_rope_layers").and_then(|layers| layers.get(index)) {
            // Despite its name, the list has 1 for a layer with rotary positions.
            Some(stated) => Ok(stated != 0),
            None => config.count("no_rope_layer_interval").map(|period| !ends_period(index, period)),
        };
        let attends_if = |attends| Ok(if attends { Kind::Full } else { Kind::Recurrent });
        let slides = match self.family.pattern {
            Pattern::Uniform => true,
            Pattern::Sliding(key, usual) => !ends_period(index, period(key, usual)?),
            Pattern::SlidingToFull => !ends_period(index, 6),
            Pattern::Local => place.checked_rem(period("global_attn_every_n_layers", 3)?) != Some(0),
            Pattern::Switched => is_switched_on,
            Pattern::SlidingFrom => is_switched_on && !is_before_windows()?,
            Pattern::AlternatingBelow => is_switched_on && place % 2 == 0 && is_before_windows()?,
            Pattern::SlidingWithoutRope => is_switched_on && !has_rope()?,
            Pattern::ChunkedWithRope if has_rope()? => return Ok(self.chunk()?.map_or(Kind::Full, Kind::Window)),
            Pattern::ChunkedWithRope => false,
            Pattern::Linear => return attends_if(ends_period(index, period("full_attention_interval", 4)?)),
            Pattern::Periodic => {
                let offset = place % config.count("attn_layer_period")?;
                return attends_if(Some(offset) == config.optional("attn_layer_offset")?);
            }
            Pattern::Listed => {
                return attends_if(config.list("full_attn_idxs").is_none_or(|all| all.contains(&place.into())));
            }
            Pattern::Hybrid => return Ok(Kind::Hybrid),
            Pattern::Recurrent => return Ok(Kind::Recurrent),
        };
        Ok(if slides { self.window()?.map_or(Kind::Full, Kind::Window) } else { Kind::Full })
    }

    /// One head's equal share of the width.
    fn share(&self, heads: i64) -> Result<i64, Unknown> {
        match self.hidden / heads {
            0 => Err(format!("it has {heads} attention heads for a width of {}", self.hidden)),
            share => Ok(share),
        }
    }

    fn attention(&self, index: usize, kind: Kind) -> Result<Attention, Unknown> {
        let config = self.config;
        let heads = config.count(HEADS)?;
        let window = if let Kind::Window(tokens) = kind { Some(tokens) } else { None };
        if config.declares("kv_lora_rank") {
            return Ok(Attention { window, ..self.latent_attention(heads)? });
        }
        let is_grouped = config.declares("num_key_value_heads");
        let mut size = if is_grouped { config.any_count("head_dim")? } else { config.optional("d_kv")? };
        let mut key_heads = if config.is_on("new_decoder_architecture") {
            config.optional("num_kv_heads")?
        } else if config.is_on("multi_query") {
            Some(1)
        } else {
            config.optional("num_key_value_heads")?
        };
        let is_global = self.family.pattern == Pattern::SlidingToFull && kind == Kind::Full;
        let shares_projection = is_global && config.is_on("attention_k_eq_v");
        if let Some(layers) = config.stated("per_layer_config") {
            // The layers' numbers are padded to one width.
            let own = (1..=4).find_map(|width| layers.get(format!("{index:0width$}"))?.as_object());
            for (key, value) in own.into_iter().flatten() {
                match key.as_str() {
                    "head_dim" => size = Some(checked_count(key, value, MAX_COUNT)?),
                    "num_key_value_heads" => key_heads = Some(checked_count(key, value, MAX_COUNT)?),
                    _ => return Err(format!("this release does not know a layer's own {}", key.escape_debug())),
                }
            }
        } else if is_global {
            size = config.any_count("global_head_dim")?.or(Some(512));
            key_heads = config.any_count("num_global_key_value_heads")?.filter(|_| shares_projection).or(key_heads);
        }
        let key_heads = key_heads.unwrap_or(heads);
        if heads.checked_rem(key_heads) != Some(0) {
            return Err(format!("its {heads} attention heads do not divide among {key_heads} key-value heads"));
        }
        let size = size.filter(|&size| size > 0).map_or_else(|| self.share(heads), Ok)?;
        let keys = if shares_projection { Keys::AlsoValues } else { Keys::Projected };
        Ok(Attention { key_heads, window, keys, ..Attention::plain(heads, size) })
    }

    fn latent_attention(&self, heads: i64) -> Result<Attention, Unknown> {
        let config = self.config;
        let rotary = config.count("qk_rope_head_dim")?;
        let keys =
            Keys::Latent { rank: config.count("kv_lora_rank")?, rotary, query_rank: config.optional("q_lora_rank")? };
        let value_size = config.optional("v_head_dim")?.map_or_else(|| self.share(heads), Ok)?;
        Ok(Attention { keys, value_size, ..Attention::plain(heads, config.count("qk_nope_head_dim")? + rotary) })
    }

    /// A layer with only its MLP and its experts.
    fn feed_forward(&self, index: usize) -> Result<Layer, Unknown> {
        let config = self.config;
        if !self.has_experts(index)? {
            return Ok(Layer { mlp: self.dense_width(index)?, ..Layer::default() });
        }
        let width = config.count(config.one_of(&["moe_intermediate_size", "intermediate_size"]))?;
        let shared = config.one_of(&["shared_expert_intermediate_size", "shared_intermediate_size"]);
        let mlp = if let Some(shared) = config.optional(shared)? {
            shared
        } else if self.family.style.routing == Routing::BesideDense {
            self.dense_width(index)?
        } else if self.family.style.routing == Routing::ToAll || config.declares("moe_topk") {
            width
        } else {
            times("shared experts' width", config.optional(config.one_of(SHARED_EXPERTS))?.unwrap_or(0), width)?
        };
        let (count, chosen) = (config.count_at(EXPERTS, index)?, config.count_at(CHOSEN_EXPERTS, index)?);
        if chosen > count {
            return Err(format!("it chooses {chosen} of {count} experts"));
        }
        let gates_shared = config.declares("shared_expert_intermediate_size");
        Ok(Layer { mlp, experts: Some(Experts { count, chosen, width, gates_shared }), ..Layer::default() })
    }

    fn has_experts(&self, index: usize) -> Result<bool, Unknown> {
        let config = self.config;
        if !config.declares(EXPERTS) || config.is_off("enable_moe_block") || config.optional(EXPERTS)? == Some(0) {
            return Ok(false);
        }
        let place = index as i64;
        if config.declares("mlp_layer_types") {
            let stated = config.list("mlp_layer_types").and_then(|kinds| kinds.get(index));
            return Ok(stated.map_or(index > 0, |kind| kind == "sparse"));
        }
        if let Some(listed) = config.list("moe_layers") {
            return Ok(listed.contains(&place.into()));
        }
        if config.declares("expert_layer_period") {
            let offset = place % config.count("expert_layer_period")?;
            return Ok(Some(offset) == config.optional("expert_layer_offset")? && config.count(EXPERTS)? > 1);
        }
        let first = config.one_of(&["first_k_dense_replace", "num_dense_layers", "moe_layer_start_index"]);
        let last = config.get("moe_layer_end_index").and_then(Value::as_i64).filter(|&last| last != -1);
        let step = config.one_of(&["decoder_sparse_step", "moe_layer_interval", "interleave_moe_layer_step"]);
        Ok((config.optional(first)?.unwrap_or(0)..=last.unwrap_or(place)).contains(&place)
            && ends_period(index, config.optional(step)?.unwrap_or(1))
            && !config.list("mlp_only_layers").is_some_and(|dense| dense.contains(&place.into())))
    }

    fn dense_width(&self, index: usize) -> Result<i64, Unknown> {
        let config = self.config;
        if config.declares("state_size") {
            return Ok(0);
        }
        if config.declares("block_auto_adjust_ff_dim") {
            return self.adjusted_width();
        }
        let key = config.one_of(&["intermediate_size_mlp", "shared_intermediate_size", config.one_of(MLP)]);
        // The families whose default is null take four times the hidden size, as those without the key do.
        if config.get(key).is_none_or(Value::is_null) && config.defaults_to_null(key) {
            return times(key, 4, self.hidden);
        }
        config.count_at(key, index)
    }

    /// LFM2 states a width from which its MLP's is worked out.
    fn adjusted_width(&self) -> Result<i64, Unknown> {
        let config = self.config;
        let stated = config.any_count("block_ff_dim")?.map_or_else(|| config.count("intermediate_size"), Ok)?;
        if !config.is_on("block_auto_adjust_ff_dim") {
            return Ok(stated);
        }
        let Some(factor) = config.get("block_ffn_dim_multiplier").and_then(Value::as_f64) else {
            return Ok(2 * stated / 3);
        };
        let scaled = checked_count("MLP's width", &(factor * (2 * stated / 3) as f64).trunc().into(), MAX_COUNT)?;
        let multiple = config.count("block_multiple_of")?;
        Ok((scaled + multiple - 1) / multiple * multiple)
    }
}
