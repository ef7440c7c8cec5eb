//! The architecture that a GGUF file describes. Its keys give the heads and the states, and its tensors the rest.

use std::collections::BTreeMap;

use serde_json::Value;

use super::architecture::{
    Architecture, Attention, Experts, GatedDelta, Head, Keys, Layer, MAX_COUNT, MAX_TOKENS, Recurrence, StateSpace,
    Unknown, checked_count, checked_layer_count, checked_window, ends_period,
};
use super::style::{HeadNorm, Mlp, Norm, PastContext, Rotation, Style, Table, Wiring};
use crate::engine::{Descriptor, quoted};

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
const ENCODERS: &[&str] = &["bert", "jina-bert-v2", "jina-bert-v3", "modern-bert", "nomic-bert", "t5encoder"];

pub(super) fn read(
    keys: &BTreeMap<String, Value>,
    tensors: &BTreeMap<String, Descriptor>,
) -> Result<Architecture, Unknown> {
    let name = keys.get("general.architecture").and_then(Value::as_str);
    let file = File { keys, tensors, name: name.ok_or("the file has no general.architecture")? };
    let kinds = [UNIFORM, LATENT, HYBRID, LINEAR, RECURRENT, ENCODERS];
    if file.period().is_none() && !kinds.iter().any(|kind| file.is_among(kind)) {
        return Err(format!("this release does not know the architecture {}", quoted(file.name)));
    }
    let hidden = file.required("embedding_length", 0)?;
    let [vocabulary, embedding] = file.shape("token_embd")?.unwrap_or([0, hidden]);
    if embedding != hidden {
        return Err(format!("its embedding_length is {hidden}, but token_embd.weight has rows of {embedding}"));
    }
    // The last blocks may serve only to draft tokens, or read the keys of earlier ones.
    let count = file.required("block_count", 0)? - file.number("nextn_predict_layers", 0)?.unwrap_or(0);
    let reusing_from = count - file.number("attention.shared_kv_layers", 0)?.unwrap_or(0);
    let layer = |index: usize| file.layer(index, hidden, index as i64 >= reusing_from);
    let layers = (0..checked_layer_count(count)?).map(layer).collect::<Result<_, _>>()?;

    let mut model = Architecture::bare(file.style(), hidden, vocabulary);
    if file.is_among(ENCODERS) {
        model.encoder = layers;
    } else {
        (model.decoder, model.head) = (layers, Head::NextToken);
    }
    model.context = match file.shape("position_embd")? {
        Some([rows, _]) => Some(rows),
        None => file.get("context_length").and_then(Value::as_i64).filter(|tokens| (1..=MAX_TOKENS).contains(tokens)),
    };
    Ok(model)
}

struct File<'a> {
    keys: &'a BTreeMap<String, Value>,
    tensors: &'a BTreeMap<String, Descriptor>,
    /// Of its architecture.
    name: &'a str,
}

impl File<'_> {
    fn is_among(&self, architectures: &[&str]) -> bool {
        architectures.contains(&self.name)
    }

    fn period(&self) -> Option<i64> {
        PERIODIC.iter().find(|(architecture, _)| *architecture == self.name).map(|(_, period)| *period)
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(&format!("{}.{key}", self.name))
    }

    /// A setting of one layer, which the file states for all layers at once or for each.
    fn number(&self, key: &str, layer: usize) -> Result<Option<i64>, Unknown> {
        let Some(value) = self.get(key) else { return Ok(None) };
        checked_count(key, if value.is_array() { &value[layer] } else { value }, MAX_COUNT).map(Some)
    }

    fn required(&self, key: &str, layer: usize) -> Result<i64, Unknown> {
        self.number(key, layer)?.ok_or_else(|| format!("the file has no {}.{key}", self.name))
    }

    /// The sizes of a module's weight, if the file has it with that rank.
    fn shape<const RANK: usize>(&self, module: &str) -> Result<Option<[i64; RANK]>, Unknown> {
        let sizes = self.tensors.get(&format!("{module}.weight")).and_then(|tensor| tensor.sizes().ok());
        let Some(sizes) = sizes.and_then(|sizes| <[i64; RANK]>::try_from(sizes).ok()) else { return Ok(None) };
        if sizes.iter().any(|size| !(1..=MAX_COUNT).contains(size)) {
            return Err(format!("{module}.weight has a size that is 0 or past the limit of {MAX_COUNT}"));
        }
        Ok(Some(sizes))
    }

    /// T5's encoder has a prefix of its own.
    fn module(&self, layer: usize, name: &str) -> String {
        format!("{}blk.{layer}.{name}", if self.name == "t5encoder" { "enc." } else { "" })
    }

    fn style(&self) -> Style {
        let has = |ending: &str| self.tensors.keys().any(|name| name.ends_with(ending));
        let has_table = self.tensors.contains_key("position_embd.weight");
        let rows = |name| self.shape(&self.module(0, name)).ok().flatten();
        let has_fused_gate =
            matches!((rows("ffn_up"), rows("ffn_down")), (Some([up, _]), Some([_, down])) if up > down);
        Style {
            norm: if has("_norm.bias") { Norm::Layer } else { Norm::Rms },
            wiring: if has("layer_output_norm.weight") { Wiring::AfterSum } else { Wiring::Before },
            table: if has_table { Table::Learned(0) } else { Table::Absent },
            past_context: if has_table { PastContext::Fails } else { PastContext::Runs },
            rotation: if has_table { Rotation::Absent } else { Rotation::Plain },
            head_norm: if has("attn_q_norm.weight") { HeadNorm::EachHead } else { HeadNorm::Absent },
            mlp: match (has("ffn_gate.weight") || has("ffn_gate_shexp.weight"), has_fused_gate) {
                (true, _) => Mlp::Gated,
                (false, true) => Mlp::FusedGate,
                (false, false) => Mlp::Plain,
            },
            normalizes_embeddings: has("token_embd_norm.weight"),
            ..Style::LLAMA
        }
    }

    fn layer(&self, index: usize, hidden: i64, reuses_keys: bool) -> Result<Layer, Unknown> {
        let mut layer = self.feed_forward(index)?;
        let interval = self.number("full_attention_interval", index)?.unwrap_or(4);
        if self.is_among(RECURRENT) || (self.is_among(LINEAR) && !ends_period(index, interval)) {
            layer.recurrence = Some(self.recurrence()?);
            return Ok(layer);
        }
        layer.attention = self.attention(index, hidden)?;
        match &mut layer.attention {
            Some(attention) if reuses_keys => attention.keys = Keys::Reused,
            None if self.is_among(HYBRID) => layer.recurrence = Some(self.recurrence()?),
            _ => {}
        }
        Ok(layer)
    }

    fn feed_forward(&self, index: usize) -> Result<Layer, Unknown> {
        let mut layer = Layer::default();
        for name in ["ffn_down", "ffn_down_shexp", "channel_mix_value"] {
            layer.mlp += self.shape(&self.module(index, name))?.map_or(0, |[_, width]| width);
        }
        if let Some([count, _, width]) = self.shape(&self.module(index, "ffn_down_exps"))? {
            let chosen = self.required("expert_used_count", index)?;
            layer.experts = Some(Experts { count, chosen, width, gates_shared: false });
        }
        Ok(layer)
    }

    fn attention(&self, index: usize, hidden: i64) -> Result<Option<Attention>, Unknown> {
        let heads = self.required("attention.head_count", index)?;
        let key_heads = self.number("attention.head_count_kv", index)?.unwrap_or(heads);
        if key_heads == 0 {
            return Ok(None);
        }
        let share = hidden.checked_div(heads).ok_or("it has no attention heads")?;
        let size = |key: &str| match self.number(&format!("attention.{key}_length_mla"), index)? {
            Some(size) => Ok(size),
            None => self.number(&format!("attention.{key}_length"), index).map(|size| size.unwrap_or(share)),
        };
        let mut attention =
            Attention { key_heads, value_size: size("value")?, ..Attention::plain(heads, size("key")?) };
        if let Some(rank) = self.number("attention.kv_lora_rank", index)?.filter(|_| self.is_among(LATENT)) {
            let query_rank = self.number("attention.q_lora_rank", index)?.filter(|&rank| rank > 0);
            attention.keys = Keys::Latent { rank, rotary: self.required("rope.dimension_count", index)?, query_rank };
            return Ok(Some(attention));
        }
        for (name, width) in ["attn_k", "attn_v"].into_iter().zip(attention.cached_widths()) {
            let module = self.module(index, name);
            if let Some([rows, _]) = self.shape(&module)?.filter(|[rows, _]| *rows != width) {
                return Err(format!("{module}.weight has {rows} rows, but the file's keys give it {width}"));
            }
        }
        attention.window = self.window(index)?;
        Ok(Some(attention))
    }

    fn window(&self, index: usize) -> Result<Option<i64>, Unknown> {
        const PATTERN: &str = "attention.sliding_window_pattern";
        let slides = match self.get(PATTERN) {
            Some(Value::Array(layers)) => layers.get(index).is_some_and(|slides| slides == true || slides == 1),
            _ => !self.number(PATTERN, index)?.or(self.period()).is_some_and(|period| ends_period(index, period)),
        };
        match self.number("attention.sliding_window", index)? {
            Some(window @ 1..) if slides => checked_window(window).map(Some),
            _ => Ok(None),
        }
    }

    fn recurrence(&self) -> Result<Recurrence, Unknown> {
        let key = |name| self.required(name, 0);
        if self.name.starts_with("rwkv") {
            return Ok(Recurrence::Rwkv { head_size: key("wkv.head_size")? });
        }
        if self.name.starts_with("lfm2") {
            return Ok(Recurrence::ShortConvolution { kernel: key("shortconv.l_cache")?, has_bias: false });
        }
        let common = StateSpace {
            width: key("ssm.inner_size")?,
            state: key("ssm.state_size")?,
            kernel: key("ssm.conv_kernel")?,
            steps: key("ssm.time_step_rank")?,
            ..StateSpace::default()
        };
        Ok(match self.name {
            "jamba" | "mamba" => Recurrence::Mamba(common),
            "granitehybrid" | "mamba2" => Recurrence::Mamba2(StateSpace { groups: key("ssm.group_count")?, ..common }),
            _ => Recurrence::GatedDelta(GatedDelta {
                key_heads: key("ssm.group_count")?,
                key_size: common.state,
                value_heads: common.steps,
                value_size: common.width.checked_div(common.steps).ok_or("its ssm.time_step_rank is 0")?,
                kernel: common.kernel,
                is_interleaved: false,
            }),
        })
    }
}
