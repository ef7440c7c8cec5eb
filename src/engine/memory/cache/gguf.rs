//! The cache that the keys of a GGUF file describe.

use std::collections::BTreeMap;

use serde_json::Value;

use super::layers::{Cache, CachedHeads, Layer, Unknown, checked_layer_count, ends_period};
use crate::engine::Dtype;

/// Architectures whose layers all attend in the same way.
#[rustfmt::skip]
const UNIFORM: &[&str] = &[
    "apertus", "arcee", "baichuan", "bitnet", "bloom", "chatglm", "command-r", "dbrx", "deci", "deepseek", "ernie4_5",
    "ernie4_5-moe", "exaone", "falcon", "gemma", "glm4", "glm4moe", "gpt2", "gptj", "gptneox", "granite", "granitemoe",
    "hunyuan-dense", "hunyuan-moe", "internlm2", "llama", "minicpm", "minimax-m2", "mistral3", "mpt", "nemotron", "olmo",
    "olmoe", "openelm", "phi2", "phi3", "phimoe", "qwen", "qwen2", "qwen2moe", "qwen2vl", "qwen3", "qwen3moe", "qwen3vl",
    "qwen3vlmoe", "seed_oss", "smollm3", "stablelm", "starcoder", "starcoder2",
];
/// Those whose layers slide, but for the last of each run of this many.
const PERIODIC: &[(&str, i64)] =
    &[("cohere2", 4), ("exaone4", 4), ("gemma2", 2), ("gemma3", 6), ("gemma3n", 5), ("gpt-oss", 2), ("olmo2", 4)];
/// Those with latent attention.
const LATENT: &[&str] = &["deepseek2", "minicpm3", "mistral4"];
/// Those whose layers are recurrent where they have no key-value heads.
const HYBRID: &[&str] = &["granitehybrid", "jamba", "lfm2", "lfm2moe"];
/// Those with linear attention, but for the last of each `full_attention_interval`.
const LINEAR: &[&str] = &["qwen35", "qwen35moe", "qwen3next"];
const RECURRENT: &[&str] = &["mamba", "mamba2", "rwkv6", "rwkv7"];
const ENCODERS: &[&str] = &["bert", "clip", "jina-bert-v2", "jina-bert-v3", "modern-bert", "nomic-bert", "t5encoder"];

pub(super) fn from_gguf(keys: &BTreeMap<String, Value>) -> Result<Cache, Unknown> {
    let architecture = keys.get("general.architecture").and_then(Value::as_str);
    let model = Keys { keys, architecture: architecture.ok_or("the file has no general.architecture")? };
    let context_length = model.number("context_length", 0).ok().flatten();
    // The file states no dtype for it, and this is llama.cpp's default.
    let dtype = Some(Dtype::Float16);
    let mut cache = Cache { dtype, context_length, has_other_state: model.is_among(RECURRENT), ..Cache::default() };
    if model.is_among(RECURRENT) || model.is_among(ENCODERS) {
        return Ok(cache);
    }
    if model.period().is_none() && ![UNIFORM, LATENT, HYBRID, LINEAR].iter().any(|kinds| model.is_among(kinds)) {
        return Err(format!("this release does not know the architecture `{}`", model.architecture));
    }
    // The last blocks may read the keys of earlier ones, or serve only to draft tokens.
    let mut count = model.required("block_count", 0)?;
    for key in ["attention.shared_kv_layers", "nextn_predict_layers"] {
        count = (count - model.number(key, 0)?.unwrap_or(0)).max(0);
    }
    for index in 0..checked_layer_count(count)? {
        model.add_layer(index, &mut cache)?;
    }
    Ok(cache)
}

struct Keys<'a> {
    keys: &'a BTreeMap<String, Value>,
    architecture: &'a str,
}

impl Keys<'_> {
    fn is_among(&self, architectures: &[&str]) -> bool {
        architectures.contains(&self.architecture)
    }

    fn period(&self) -> Option<i64> {
        PERIODIC.iter().find(|(architecture, _)| *architecture == self.architecture).map(|(_, period)| *period)
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(&format!("{}.{key}", self.architecture))
    }

    /// A setting of one layer, which the file states for all layers at once or for each.
    fn number(&self, key: &str, layer: usize) -> Result<Option<i64>, Unknown> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let value = if value.is_array() { &value[layer] } else { value };
        // The converter writes `shared_kv_layers` as a float.
        let number = value.as_i64().or(value.as_f64().filter(|float| float.fract() == 0.0).map(|float| float as i64));
        number.filter(|number| *number >= 0).map(Some).ok_or_else(|| format!("its {key} is not a count"))
    }

    fn required(&self, key: &str, layer: usize) -> Result<i64, Unknown> {
        self.number(key, layer)?.ok_or_else(|| format!("the file has no {}.{key}", self.architecture))
    }

    fn add_layer(&self, index: usize, cache: &mut Cache) -> Result<(), Unknown> {
        if let Some(rank) = self.number("attention.kv_lora_rank", index)?.filter(|_| self.is_among(LATENT)) {
            let value_size = self.required("rope.dimension_count", index)?;
            return cache.add(Layer::Full, CachedHeads { count: 1, key_size: rank, value_size });
        }
        let all = self.required("attention.head_count", index)?;
        let heads = self.number("attention.head_count_kv", index)?.unwrap_or(all);
        if heads == 0 {
            let layer = if self.is_among(HYBRID) { Layer::Recurrent } else { Layer::Stateless };
            return cache.add(layer, CachedHeads::default());
        }
        let size = |key| match self.number(key, index)? {
            Some(size) => Ok::<_, Unknown>(size),
            None => {
                Ok(self.required("embedding_length", index)?.checked_div(all).ok_or("it has no attention heads")?)
            }
        };
        let layer = self.layer(index)?;
        let key_size = size("attention.key_length")?;
        let value_size = size("attention.value_length")?;
        cache.add(layer, CachedHeads { count: heads, key_size, value_size })
    }

    fn layer(&self, index: usize) -> Result<Layer, Unknown> {
        if self.is_among(LINEAR) {
            let attends = ends_period(index, self.number("full_attention_interval", index)?.unwrap_or(4));
            return Ok(if attends { Layer::Full } else { Layer::Recurrent });
        }
        const PATTERN: &str = "attention.sliding_window_pattern";
        let slides = match self.get(PATTERN) {
            Some(Value::Array(layers)) => layers.get(index).is_some_and(|slides| slides == true || slides == 1),
            _ => !self.number(PATTERN, index)?.or(self.period()).is_some_and(|period| ends_period(index, period)),
        };
        match self.number("attention.sliding_window", index)? {
            Some(window @ 1..) if slides => Ok(Layer::Window(window)),
            _ => Ok(Layer::Full),
        }
    }
}
