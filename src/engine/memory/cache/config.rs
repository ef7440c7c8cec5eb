//! The cache that a `config.json` of transformers describes.

use serde_json::{Map, Value};

use super::families::{CROSS_ATTENDING, ENCODERS, Family, Heads, Pattern, RECURRENT, TEXT_PARTS, family};
use super::layers::{Cache, CachedHeads, Layer, Unknown, checked_layer_count, ends_period};
use crate::engine::Dtype;

// What each setting is called, in newer and in older kinds of model.
const LAYERS: &[&str] = &["num_hidden_layers", "n_layer", "n_layers", "num_layers"];
const HIDDEN_SIZE: &[&str] = &["n_embed", "hidden_size", "n_embd", "d_model"];
const HEADS: &[&str] = &["num_attention_heads", "n_head", "n_heads", "num_heads", "attention_heads"];
#[rustfmt::skip]
const HEAD_SETTINGS: &[&str] = &[
    "num_key_value_heads", "head_dim", "new_decoder_architecture", "num_kv_heads", "multi_query", "kv_lora_rank",
    "qk_rope_head_dim",
];
const CONTEXT_LENGTH: &[&str] = &["max_position_embeddings", "n_positions", "max_seq_len"];

pub(super) fn from_config(config: &Map<String, Value>) -> Result<Cache, Unknown> {
    let outer = Config(config);
    let outer_type = outer.text("model_type").ok_or("config.json has no model_type")?;
    if outer.flag("is_encoder_decoder", false) || CROSS_ATTENDING.contains(&outer_type) {
        return Err(format!("a `{outer_type}` model also caches its encoder's output, whose length is its own"));
    }
    if outer.flag("add_cross_attention", false) {
        return Err("a model with add_cross_attention also caches its encoder's output".into());
    }
    let nested = outer.0.get("text_config").and_then(Value::as_object).map(Config);
    let config = nested.unwrap_or(outer);
    let implied_type = match TEXT_PARTS.iter().find(|(whole, _)| *whole == outer_type) {
        Some((_, text_part)) => text_part,
        None => outer_type,
    };
    let model_type = nested.and_then(|nested| nested.text("model_type")).unwrap_or(implied_type);
    let mut cache = Cache {
        dtype: outer.dtype().or_else(|| config.dtype()),
        context_length: config.number(CONTEXT_LENGTH).ok().flatten(),
        has_other_state: RECURRENT.contains(&model_type),
        ..Cache::default()
    };
    if cache.has_other_state || (ENCODERS.contains(&outer_type) && !outer.flag("is_decoder", false)) {
        return Ok(cache);
    }
    // Older configs of these models give the text part the whole model's type.
    let known = match family(model_type) {
        None if model_type == outer_type => family(implied_type),
        known => known,
    };
    let family = known.ok_or_else(|| format!("this release does not know the model_type `{model_type}`"))?;
    config.add_layers(family, &mut cache)?;
    Ok(cache)
}

#[derive(Clone, Copy)]
struct Config<'a>(&'a Map<String, Value>);

impl<'a> Config<'a> {
    fn text(self, key: &str) -> Option<&'a str> {
        self.0.get(key)?.as_str()
    }

    fn flag(self, key: &str, default: bool) -> bool {
        self.0.get(key).map_or(default, |value| value == true)
    }

    fn list(self, key: &str) -> Option<&'a [Value]> {
        self.0.get(key)?.as_array().map(Vec::as_slice)
    }

    fn dtype(self) -> Option<Dtype> {
        self.text("dtype").or_else(|| self.text("torch_dtype"))?.parse().ok()
    }

    /// The first of these keys that is there and not null.
    fn number(self, keys: &[&str]) -> Result<Option<i64>, Unknown> {
        let stated = keys.iter().find_map(|key| self.0.get_key_value(*key).filter(|(_, value)| !value.is_null()));
        let Some((key, value)) = stated else { return Ok(None) };
        value.as_i64().filter(|number| *number >= 0).map(Some).ok_or_else(|| format!("its {key} is not a count"))
    }

    fn number_or(self, key: &str, default: i64) -> Result<i64, Unknown> {
        Ok(self.number(&[key])?.unwrap_or(default))
    }

    /// A setting that null turns off, and that has its default only where the key is left out. A default of 0 is off.
    fn nullable(self, key: &str, default: i64) -> Result<Option<i64>, Unknown> {
        if self.0.contains_key(key) {
            self.number(&[key])
        } else if default > 0 {
            Ok(Some(default))
        } else {
            Ok(None)
        }
    }

    fn add_layers(self, family: &Family, cache: &mut Cache) -> Result<(), Unknown> {
        // Elsewhere the setting concerns only the tokens of an image.
        let is_encoder = |setting: &Value| setting == "all" || (setting == true && family.model_type == "gemma3_text");
        if self.0.get("use_bidirectional_attention").is_some_and(is_encoder) {
            return Err("its attention is bidirectional, so it is not a decoder".into());
        }
        let count = checked_layer_count(self.number(LAYERS)?.unwrap_or(family.layers))?;
        let stated = self.list("layer_types");
        if let Some(stated) = stated.filter(|stated| stated.len() != count) {
            return Err(format!("it has {count} layers, but {} layer_types", stated.len()));
        }
        // The last layers may read the keys of earlier ones.
        let sharing =
            self.number_or("num_kv_shared_layers", if family.model_type == "gemma3n_text" { 15 } else { 0 })?;
        for index in 0..count.saturating_sub(usize::try_from(sharing).unwrap_or(count)) {
            let layer = match stated {
                Some(stated) => self.stated_layer(family, &stated[index])?,
                None => self.implied_layer(family, index)?,
            };
            let heads = Config(&self.of_layer(family, index, layer)?).heads(family)?;
            cache.add(layer, heads)?;
        }
        cache.has_other_state |= matches!(family.pattern, Pattern::Hybrid);
        Ok(())
    }

    /// The settings that size a layer's heads, with those that the config overrides for this layer.
    fn of_layer(self, family: &Family, index: usize, layer: Layer) -> Result<Map<String, Value>, Unknown> {
        let settings = |map: &'a Map<_, _>| {
            let keys = HEAD_SETTINGS.iter().chain(HEADS).chain(HIDDEN_SIZE);
            keys.filter_map(|&key| Some((key.to_owned(), map.get(key)?.clone())))
        };
        let mut merged: Map<_, _> = settings(self.0).collect();
        if let Some(overrides) = self.0.get("per_layer_config").and_then(Value::as_object) {
            // The layers' numbers are padded to one width.
            let own = (1..=4).find_map(|width| overrides.get(&format!("{index:0width$}"))?.as_object());
            merged.extend(own.into_iter().flat_map(settings));
        } else if family.model_type == "gemma4_text" && layer == Layer::Full {
            merged.insert("head_dim".into(), self.number_or("global_head_dim", 512)?.into());
            let heads = self.number(&["num_global_key_value_heads"])?.filter(|_| self.flag("attention_k_eq_v", false));
            merged.extend(heads.map(|heads| ("num_key_value_heads".into(), heads.into())));
        }
        Ok(merged)
    }

    fn heads(self, family: &Family) -> Result<CachedHeads, Unknown> {
        let all = self.number(HEADS)?.unwrap_or(family.attention_heads);
        let hidden_size = self.number(HIDDEN_SIZE)?.unwrap_or(family.hidden_size);
        let share = hidden_size.checked_div(all).ok_or("it has no attention heads")?;
        let (count, size) = match family.heads {
            Heads::All => (all, share),
            Heads::Grouped(heads, size) => (
                self.nullable("num_key_value_heads", heads)?.unwrap_or(all),
                self.nullable("head_dim", size)?.unwrap_or(share),
            ),
            Heads::MultiQuery if self.flag("new_decoder_architecture", false) => {
                (self.number_or("num_kv_heads", all)?, share)
            }
            Heads::MultiQuery => (if self.flag("multi_query", true) { 1 } else { all }, share),
            Heads::Latent(rank, rotary) => {
                let key_size = self.number_or("kv_lora_rank", rank)?;
                let value_size = self.number_or("qk_rope_head_dim", rotary)?;
                return Ok(CachedHeads { count: 1, key_size, value_size });
            }
        };
        Ok(CachedHeads { count, key_size: size, value_size: size })
    }

    fn stated_layer(self, family: &Family, kind: &Value) -> Result<Layer, Unknown> {
        let windowed = |key: &str, default| {
            self.nullable(key, default)?.map(Layer::Window).ok_or_else(|| format!("it has a {kind} layer and no {key}"))
        };
        match kind.as_str().unwrap_or_default() {
            "full_attention" | "attention" | "hybrid" => Ok(Layer::Full),
            "sliding_attention" => windowed("sliding_window", family.window),
            "chunked_attention" => windowed("attention_chunk_size", 8192),
            "linear_attention" | "conv" | "mamba" => Ok(Layer::Recurrent),
            "moe" | "mlp" => Ok(Layer::Stateless),
            _ => Err(format!("this release does not know the layer type {kind}")),
        }
    }

    fn implied_layer(self, family: &Family, index: usize) -> Result<Layer, Unknown> {
        let place = index as i64;
        let is_switched_on = self.flag("use_sliding_window", false);
        let ends = |key, default| self.number_or(key, default).map(|period| ends_period(index, period));
        let has_rope = || match self.list("no_rope_layers").and_then(|layers| layers.get(index)) {
            // Despite its name, the list has 1 for a layer with rotary positions.
            Some(stated) => Ok(stated != 0),
            None => ends("no_rope_layer_interval", 4).map(|ends| !ends),
        };
        let attends_if = |attends| Ok(if attends { Layer::Full } else { Layer::Recurrent });
        let slides = match family.pattern {
            Pattern::Uniform => true,
            Pattern::Sliding(key, period) => !ends(key, period)?,
            Pattern::Switched => is_switched_on,
            Pattern::SlidingFrom(first) => is_switched_on && place >= self.number_or("max_window_layers", first)?,
            Pattern::AlternatingBelow => {
                is_switched_on && place % 2 == 0 && place < self.number_or("max_window_layers", 28)?
            }
            Pattern::SlidingWithoutRope => is_switched_on && !has_rope()?,
            Pattern::ChunkedWithRope if has_rope()? => {
                return Ok(self.nullable("attention_chunk_size", 8192)?.map_or(Layer::Full, Layer::Window));
            }
            Pattern::ChunkedWithRope | Pattern::Hybrid => false,
            Pattern::Linear => return attends_if(ends("full_attention_interval", 4)?),
            Pattern::Jamba => {
                let offset = place.checked_rem(self.number_or("attn_layer_period", 8)?);
                return attends_if(offset == Some(self.number_or("attn_layer_offset", 4)?));
            }
            Pattern::Listed => {
                return attends_if(self.list("full_attn_idxs").is_none_or(|all| all.contains(&place.into())));
            }
            Pattern::Stated => return Err("it has no layer_types".into()),
        };
        match self.nullable("sliding_window", family.window)? {
            Some(window) if slides => Ok(Layer::Window(window)),
            _ => Ok(Layer::Full),
        }
    }
}
