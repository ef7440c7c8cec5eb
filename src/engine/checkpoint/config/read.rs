//! From a whole config to an architecture: its family, its switches, its input and its head.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::families::{Bias, CROSS_ATTENDING, Family, MULTIMODAL, Pattern, Stacks, family};
use super::keys::{CONTEXT, Config, HEADS, HIDDEN, times};
use super::layers::LayerReader;
use super::towers::towers;
use crate::engine::checkpoint::architecture::{
    Activation, Architecture, Biases, Head, Input, LayerInputs, MAX_COUNT, Unknown, checked_count,
};
use crate::engine::checkpoint::quantization::Quantization;
use crate::engine::checkpoint::style::{HeadNorm, Mlp, Norm, ScoreBias, Scores, Style, Table, Wiring};
use crate::engine::{Dtype, quoted};

/// Each activation's names, its op, and how many tensors transformers' code for it holds at once.
#[rustfmt::skip]
const ACTIVATIONS: &[(&[&str], &str, usize)] = &[
    (&["silu", "swish"], "Silu", 1),
    (&["gelu", "gelu_pytorch_tanh"], "Gelu", 1),
    (&["gelu_10", "quick_gelu"], "Gelu", 2),
    (&["gelu_accurate", "gelu_new", "gelu_python", "gelu_python_tanh"], "Gelu", 3),
    (&["gelu_fast"], "Gelu", 4),
    (&["leaky_relu", "relu", "relu6"], "Relu", 1),
    (&["relu2"], "ReluSquared", 2),
    (&["hardswish", "linear", "mish", "sigmoid", "tanh"], "Activation", 1),
    (&["xielu"], "Xielu", 5),
];

/// The keys on which the memory of `generate` depends. A `generation_config.json` overrides them.
pub(crate) const GENERATION_KEYS: &[&str] =
    &["cache_implementation", "num_beams", "num_return_sequences", "output_logits", "output_scores"];
/// Switches that keep tensors of every layer or step.
const UNCOUNTED_OUTPUTS: [&str; 4] = ["output_attentions", "output_logits", "output_router_logits", "output_scores"];
/// The kinds of cache that grow with the sequence. `generate` takes a saved `hybrid` for the first.
const GROWING_CACHES: [&str; 3] = ["dynamic", "hybrid", "offloaded"];
const MAX_BEAMS: i64 = 1024;

/// An architecture, with what else its config says.
pub(in crate::engine::checkpoint) struct Reading {
    pub architecture: Architecture,
    pub dtype: Option<Dtype>,
    /// The counts that the config leaves to transformers' defaults.
    pub defaulted: BTreeSet<&'static str>,
    pub defaulted_in_towers: BTreeSet<&'static str>,
    /// The class that the config names, if its head is not known and so left out.
    pub unknown_class: Option<String>,
    /// Why it is not known how transformers runs the model, though its blocks are.
    pub doubt: Option<Unknown>,
    pub quantization: Option<Quantization>,
    pub uses_cache: bool,
    /// The sequences that `generate` follows for each one of the batch.
    pub beams: i64,
    pub has_padding_token: bool,
}

pub(in crate::engine::checkpoint) fn read(outer: &Map<String, Value>) -> Result<Reading, Unknown> {
    let outer_type = outer.get("model_type").and_then(Value::as_str).ok_or("config.json has no model_type")?;
    let nested = outer.get("text_config").and_then(Value::as_object);
    let stated = nested.unwrap_or(outer);
    let either = |key: &str| [outer, stated].into_iter().find_map(|map| map.get(key).filter(|value| !value.is_null()));
    let is_on = |key| either(key).is_some_and(|value| value == true);

    let usual_part = MULTIMODAL.iter().find(|(whole, _)| *whole == outer_type).map(|(_, part)| *part);
    // Older configs give the text part the whole model's type, or none.
    let own_type = stated.get("model_type").and_then(Value::as_str).filter(|own| *own != outer_type);
    let model_type = own_type.or(usual_part).unwrap_or(outer_type);
    let Some((family, config)) = family(model_type).zip(Config::new(stated, model_type)) else {
        return Err(format!("this release does not know the model_type {}", quoted(model_type)));
    };
    let is_multimodal = model_type != outer_type;
    let attends_across = is_on("is_encoder_decoder") || is_on("add_cross_attention");
    if (attends_across && family.stacks != Stacks::Both) || CROSS_ATTENDING.contains(&outer_type) {
        return Err(format!("this {} also caches an encoder's output, which it does not describe", quoted(outer_type)));
    }
    if is_multimodal && family.stacks != Stacks::Decoder {
        return Err(format!("this release does not know the model_type {}", quoted(outer_type)));
    }
    // Elsewhere the setting concerns only the tokens of an image.
    let is_bidirectional = |setting: &Value| setting == "all" || (setting == true && model_type == "gemma3_text");
    let is_bidirectional = either("use_bidirectional_attention").is_some_and(is_bidirectional);
    if family.stacks == Stacks::Encoder && is_on("is_decoder") {
        return Err("this release does not know this encoder as a decoder".into());
    }

    let class = outer.get("architectures").and_then(|classes| classes[0].as_str()).unwrap_or_default();
    let head = head(class, family.stacks, outer, &config)?;
    // EmbeddingGemma is the one that is known.
    if is_bidirectional && (outer_type != "gemma3_text" || head != Some(Head::Absent)) {
        return Err("this release does not know this decoder with bidirectional attention".into());
    }
    if head == Some(Head::MaskedTokens) && config.is_off("legacy") {
        return Err("this release knows only the legacy head of this model for masked tokens".into());
    }
    let mut architecture = architecture(&config, &family, model_type)?;
    architecture.head = head.unwrap_or(if family.stacks == Stacks::Encoder { Head::Absent } else { Head::NextToken });
    if family.stacks == Stacks::Both && class.ends_with("EncoderModel") {
        architecture.decoder.clear();
    }
    architecture.is_multimodal = is_multimodal;
    architecture.is_bidirectional = is_bidirectional;
    let mut defaulted_in_towers = BTreeSet::new();
    if is_multimodal {
        match read_whole(outer, outer_type, stated, &mut architecture) {
            Ok(defaulted) => defaulted_in_towers = defaulted,
            Err(reason) => architecture.towers = Err(reason),
        }
    }
    // DeBERTa collects them whether or not they are wanted.
    architecture.keeps_hidden_states = is_on("output_hidden_states") || family.style.scores == Scores::Disentangled;
    let attention = either("attn_implementation").or_else(|| either("_attn_implementation"));
    if attention.is_some_and(|name| name == "eager") && architecture.style.scores == Scores::Sdpa {
        architecture.style.scores = Scores::Float32Softmax;
    }
    let doubt = if is_multimodal && usual_part.is_none() {
        Some(format!("this release does not know what a {} does around its text part", quoted(outer_type)))
    } else if outer.contains_key("auto_map") && !is_named_after(class, outer_type) {
        Some(format!("its class {} comes with code of its own, which may differ from transformers'", quoted(class)))
    } else if let Some(kind) = either("cache_implementation").and_then(Value::as_str)
        && !GROWING_CACHES.contains(&kind)
    {
        Some(format!("its settings ask for a {} cache, which is not counted", kind.escape_debug()))
    } else {
        let asked = UNCOUNTED_OUTPUTS.into_iter().find(|&key| is_on(key));
        asked.map(|key| format!("its config asks for {key}, which are not counted"))
    };
    let mut beams: i64 = 1;
    for key in ["num_beams", "num_return_sequences"] {
        if let (Some(count), Head::NextToken) = (either(key), architecture.head) {
            beams = beams.max(checked_count(key, count, MAX_BEAMS)?);
        }
    }
    Ok(Reading {
        architecture,
        dtype: either("dtype").or_else(|| either("torch_dtype")).and_then(|name| name.as_str()?.parse().ok()),
        unknown_class: head.is_none().then(|| class.into()),
        doubt,
        quantization: either("quantization_config").or_else(|| either("quantization")).map(Quantization::read),
        defaulted_in_towers,
        uses_cache: !config.is_off("use_cache") && either("use_cache").and_then(Value::as_bool) != Some(false),
        beams,
        has_padding_token: config.get("pad_token_id").or_else(|| either("pad_token_id")).is_some_and(Value::is_number),
        defaulted: config.into_defaulted(),
    })
}

/// Adds what a multimodal model has around its `text` part. Gives the counts that its towers leave to their defaults.
fn read_whole(
    outer: &Map<String, Value>,
    outer_type: &str,
    text: &Map<String, Value>,
    model: &mut Architecture,
) -> Result<BTreeSet<&'static str>, Unknown> {
    let whole = Config::new(outer, outer_type).ok_or("this release does not know its towers")?;
    // Only Qwen 2 takes its text part's keys from the top. The others then have sizes of their own.
    let is_qwen2 = matches!(outer_type, "qwen2_vl" | "qwen2_5_vl");
    if !is_qwen2 && !outer.get("text_config").is_some_and(Value::is_object) {
        return Err("it has no text_config".into());
    }
    let towers = towers(outer, &whole, model.hidden)?;
    model.towers = Ok(towers.elements);
    // Llama 4's head is its text part's own.
    if outer_type != "llama4" {
        const TIE: &str = "tie_word_embeddings";
        let follows_text = is_qwen2 || matches!(outer_type, "llava" | "llava_onevision");
        // A head that is stored with values of its own stays apart, so it counts wherever the two parts disagree.
        model.is_tied = match text.get(TIE).and_then(Value::as_bool) {
            Some(is_text_tied) => is_text_tied && (follows_text || whole.is_on(TIE)),
            None => whole.is_on(TIE) && (model.is_tied || whole.stated(TIE).is_some()),
        };
    }
    Ok(towers.defaulted)
}

/// Whether the class may be the family's own. For `bert`, `JinaBertModel` is not.
fn is_named_after(class: &str, model_type: &str) -> bool {
    let first_word = model_type.split(['_', '-']).next().unwrap_or_default();
    class.is_empty() || class.to_ascii_lowercase().starts_with(first_word)
}

/// Absent for a class that is not one of transformers' usual ones.
fn head(class: &str, stacks: Stacks, outer: &Map<String, Value>, config: &Config) -> Result<Option<Head>, Unknown> {
    let is_bart = config.declares("decoder_ffn_dim") && !config.declares("num_mel_bins");
    let labels = || match (outer.get("id2label").and_then(Value::as_object), outer.get("num_labels")) {
        (Some(labels), _) => Ok(labels.len() as i64),
        (None, Some(count)) => checked_count("num_labels", count, MAX_COUNT),
        (None, None) => Ok(if is_bart { 3 } else { 2 }),
    };
    let task = class.rsplit_once("For").map_or("", |(_, task)| task);
    Ok(Some(match (task, stacks) {
        ("", Stacks::Encoder) if class.is_empty() => Head::Absent,
        ("", Stacks::Decoder | Stacks::Both) if class.is_empty() || class.ends_with("LMHeadModel") => Head::NextToken,
        ("", _) if class.ends_with("Model") => Head::Absent,
        ("CausalLM", Stacks::Decoder) | ("ConditionalGeneration", Stacks::Decoder | Stacks::Both) => Head::NextToken,
        ("SequenceClassification", Stacks::Both) if is_bart => Head::SequenceClasses(labels()?),
        (_, Stacks::Both) => return Err(format!("this release does not know the class {}", quoted(class))),
        ("MaskedLM", Stacks::Encoder) if config.declares("vocab_size") => Head::MaskedTokens,
        ("SequenceClassification" | "ImageClassification", _) => Head::SequenceClasses(labels()?),
        ("TokenClassification", _) => Head::TokenClasses(labels()?),
        ("QuestionAnswering", _) => Head::Span,
        _ => return Ok(None),
    }))
}

fn architecture(config: &Config, family: &Family, model_type: &str) -> Result<Architecture, Unknown> {
    let hidden = config.count(HIDDEN)?;
    let vocabulary = if config.declares("vocab_size") { config.count("vocab_size")? } else { 0 };
    let mut model = Architecture::bare(style(config, family.style)?, hidden, vocabulary);
    let layers = LayerReader { config, family, hidden };
    match family.stacks {
        Stacks::Decoder => model.decoder = layers.first_stack()?,
        Stacks::Encoder | Stacks::Both => model.encoder = layers.first_stack()?,
    }
    if family.stacks == Stacks::Both {
        model.decoder = layers.second_stack(&model.encoder)?;
    }
    model.input = input(config)?;
    model.activation = activation(config, model_type)?;
    let [qkv, output, mlp, head] = family.biases.map(|bias| match bias {
        Bias::No => false,
        Bias::Yes => true,
        Bias::If(key) => config.is_on(key),
    });
    let key = qkv && !matches!(model.input, Input::Audio { .. });
    model.biases = Biases { query: qkv, key, value: qkv, output, mlp, head };
    model.embedding = config.optional(config.one_of(&["word_embed_proj_dim", "embedding_size"]))?.unwrap_or(hidden);
    if model.style.scores == Scores::Disentangled {
        model.token_types = config.optional("type_vocab_size")?.unwrap_or(0);
        model.buckets = disentangled_buckets(config, hidden)?;
    } else {
        model.token_types = if config.declares("type_vocab_size") { config.count("type_vocab_size")? } else { 0 };
        model.buckets = config.optional("relative_attention_num_buckets")?.unwrap_or(0);
    }
    model.shared_layers = shared_layers(config, model.encoder.len())?;
    model.is_tied = is_tied(config);
    model.layer_inputs = layer_inputs(config)?;
    read_positions(config, &mut model)?;
    read_masks(config, family.pattern, &mut model);
    Ok(model)
}

/// The rows of DeBERTa's table of distances. Only the form of attention that version 3 has is known.
fn disentangled_buckets(config: &Config, hidden: i64) -> Result<i64, Unknown> {
    let is_absent_or = |key, usual: i64| config.stated(key).is_none_or(|value| value == usual);
    let is_known = config.is_on("relative_attention")
        && config.is_off("position_biased_input")
        && config.stated("share_att_key").is_some_and(|value| value == true)
        && is_absent_or("conv_kernel_size", 0)
        && is_absent_or("embedding_size", hidden)
        && is_absent_or("attention_head_size", hidden / config.count(HEADS)?);
    if !is_known {
        return Err("this release knows DeBERTa only with the attention and the embeddings of version 3".into());
    }
    // A count below 1 stands for none.
    let is_stated = |key: &&'static str| config.stated(key).and_then(Value::as_f64).is_some_and(|count| count >= 1.0);
    let key = ["position_buckets", "max_relative_positions"].into_iter().find(is_stated).unwrap_or(CONTEXT);
    times(key, 2, config.count(key)?)
}

/// ALBERT's layers take turns with the weights of a few.
fn shared_layers(config: &Config, layers: usize) -> Result<Option<usize>, Unknown> {
    if !config.declares("num_hidden_groups") {
        return Ok(None);
    }
    let groups = config.count("num_hidden_groups")? as usize;
    if groups > layers || config.count("inner_group_num")? > 1 {
        return Err("this release knows ALBERT only with one layer in a group, and no unused group".into());
    }
    Ok(Some(groups))
}

/// The family's style, as the config's switches change it.
fn style(config: &Config, mut style: Style) -> Result<Style, Unknown> {
    if config.is_off("use_parallel_residual") || config.is_off("residual_in_fp32") {
        style.wiring = Wiring::Before;
    }
    if config.is_off("do_layer_norm_before") {
        style.wiring = Wiring::AfterSum;
    }
    if config.is_on("parallel_attn") {
        let usual_norms = if config.is_on("new_decoder_architecture") { 2 } else { 1 };
        let has_two = config.optional("num_ln_in_parallel_attn")?.unwrap_or(usual_norms) == 2;
        style.wiring = if has_two { Wiring::ParallelWithTwoNorms } else { Wiring::Parallel };
    }
    if config.is_on("alibi") {
        style.score_bias = ScoreBias::MaskedAlibi;
    }
    if config.is_off("use_qk_norm") || config.is_off("qk_layernorm") {
        style.head_norm = HeadNorm::Absent;
    }
    if config.is_off("norm_bias") {
        style.norm = Norm::LayerWithoutBias;
    }
    if let Some(kind) = config.text("feed_forward_proj") {
        style.mlp = if kind.starts_with("gated-") { Mlp::NamedGate } else { Mlp::Plain };
    }
    Ok(style)
}

fn input(config: &Config) -> Result<Input, Unknown> {
    if config.declares("num_mel_bins") {
        return Ok(Input::Audio { bins: config.count("num_mel_bins")? });
    }
    if !config.declares("image_size") {
        return Ok(Input::Tokens);
    }
    let pair = |key| Ok::<_, Unknown>([config.count_at(key, 0)?, config.count_at(key, 1)?]);
    let (size, patch) = (pair("image_size")?, pair("patch_size")?);
    if size[0] < patch[0] || size[1] < patch[1] {
        return Err("its patch_size is more than its image_size".into());
    }
    Ok(Input::Image { channels: config.count("num_channels")?, size, patch })
}

fn activation(config: &Config, model_type: &str) -> Result<Activation, Unknown> {
    let key = config.one_of(&["hidden_activation", "hidden_act", "activation_function", "activation"]);
    let name = match (config.text("feed_forward_proj"), model_type) {
        (Some("gated-gelu"), _) => "gelu_new",
        (Some(kind), _) => kind.trim_start_matches("gated-"),
        // These have no key for it.
        (None, "bloom") => "gelu_fast",
        (None, "ctrl") => "relu",
        (None, "lfm2") => "silu",
        (None, "mpt") => "gelu",
        (None, _) => config.text(key).ok_or_else(|| format!("its {key} is not a name"))?,
    };
    match ACTIVATIONS.iter().find(|(names, ..)| names.contains(&name)) {
        Some(&(_, op, tensors)) => Ok(Activation { op, tensors, parameters: if name == "xielu" { 2 } else { 0 } }),
        None => Err(format!("this release does not know the activation {}", quoted(name))),
    }
}

fn is_tied(config: &Config) -> bool {
    if config.declares("feed_forward_proj") {
        // T5 ties its head where the stored values are equal. They differ in the versions that do not scale.
        return ["tie_word_embeddings", "scale_decoder_outputs"]
            .into_iter()
            .all(|key| config.stated(key).is_none_or(|value| value == true));
    }
    config.stated("tie_embedding").map_or(config.is_on("tie_word_embeddings"), |older_key| older_key == true)
}

fn layer_inputs(config: &Config) -> Result<Option<LayerInputs>, Unknown> {
    let Some(width @ 1..) = config.optional("hidden_size_per_layer_input")? else { return Ok(None) };
    Ok(Some(LayerInputs {
        vocabulary: config.count("vocab_size_per_layer_input")?,
        width,
        streams: config.optional("altup_num_inputs")?.unwrap_or(1),
        laurel_rank: config.optional("laurel_rank")?.unwrap_or(0),
    }))
}

fn read_positions(config: &Config, model: &mut Architecture) -> Result<(), Unknown> {
    let key = config.one_of(&[CONTEXT, "max_seq_len", "max_source_positions"]);
    model.position_offset = match model.style.table {
        Table::Learned(offset) => offset,
        Table::AfterPadding if model.style.score_bias == ScoreBias::RelativeForEach => 2,
        Table::AfterPadding => 1 + config.optional("pad_token_id")?.ok_or("it has no pad_token_id")?,
        Table::Absent | Table::Sinusoidal => 0,
    };
    model.context = match (model.input, model.style.table) {
        (Input::Image { size, patch, .. }, _) => Some(1 + (size[0] / patch[0]) * (size[1] / patch[1])),
        (_, Table::AfterPadding) => Some(config.count(key)? - model.position_offset),
        (_, Table::Learned(_) | Table::Sinusoidal) => Some(config.count(key)?),
        (_, Table::Absent) => config.tokens(key)?,
    };
    if model.context.is_some_and(|tokens| tokens < 1) {
        return Err(format!("its {key} leaves no position for a token"));
    }
    if model.is_encoder_decoder() && model.style.table != Table::Absent {
        model.target_context = Some(config.count(config.one_of(&["max_target_positions", key]))?);
    }
    Ok(())
}

/// A family with kinds of layers builds a mask for each kind that it may have.
fn read_masks(config: &Config, pattern: Pattern, model: &mut Architecture) {
    let attentions = || model.encoder.iter().chain(&model.decoder).filter_map(|layer| layer.attention);
    let has_full = config.declares("layer_types") || attentions().any(|attention| attention.window.is_none());
    let has_window = attentions().any(|attention| attention.window.is_some())
        || matches!(
            pattern,
            Pattern::Sliding(..) | Pattern::SlidingToFull | Pattern::Local | Pattern::AlternatingBelow
        );
    (model.has_full_mask, model.has_window_mask) = (has_full, has_window);
}
