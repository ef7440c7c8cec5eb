//! The families of models that are known, by `model_type`, and the blocks that each is made of.
//!
//! A family's sizes and switches are the keys of its row in `defaults.jsonl`. `.ci/transformers` traces each family.

use crate::engine::checkpoint::style::{
    HeadNorm, Mlp, Norm, Output, PastContext, Qkv, Rotation, Router, Routing, ScoreBias, Scores, StillNamed, Style,
    Table, Wiring,
};

#[derive(Clone, Copy)]
pub(super) struct Family {
    pub stacks: Stacks,
    pub pattern: Pattern,
    /// On queries, keys and values; on attention's output; in the MLP; and in the head.
    pub biases: [Bias; 4],
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stacks {
    Decoder,
    Encoder,
    Both,
}

/// The kind of each layer where the config has no `layer_types`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    /// All slide if there is a window.
    Uniform,
    /// Sliding, but for the last of each run of this many. The key, if not empty, states another period.
    Sliding(&'static str, i64),
    /// Sliding, but for every sixth and the last.
    SlidingToFull,
    /// Sliding, but for the first of each `global_attn_every_n_layers`.
    Local,
    /// All slide under `use_sliding_window`.
    Switched,
    /// Under `use_sliding_window`, those from `max_window_layers` on slide.
    SlidingFrom,
    /// Under `use_sliding_window`, every other one below `max_window_layers` slides.
    AlternatingBelow,
    /// Under `use_sliding_window`, those without rotary positions slide.
    SlidingWithoutRope,
    /// Those with rotary positions attend within chunks.
    ChunkedWithRope,
    /// Recurrent, but for the last of each `full_attention_interval`.
    Linear,
    /// Attention at `attn_layer_offset` in each `attn_layer_period`, and recurrent elsewhere.
    Periodic,
    /// Attention at `full_attn_idxs`, and recurrent elsewhere.
    Listed,
    /// Attention and a recurrent state in every layer.
    Hybrid,
    Recurrent,
}

#[derive(Clone, Copy)]
pub(super) enum Bias {
    No,
    Yes,
    /// If the family has this switch, and it is on.
    If(&'static str),
}

use Bias::{If, No, Yes};
use Pattern::*;
use Stacks::{Both, Decoder, Encoder};

const SWITCHED: [Bias; 4] = [If("attention_bias"), If("attention_bias"), If("mlp_bias"), If("lm_head_bias")];
const SWITCHED_QKV: [Bias; 4] = [If("attention_bias"), If("attention_out_bias"), If("mlp_bias"), No];
const NO_BIASES: [Bias; 4] = [No; 4];
const IN_LAYERS: [Bias; 4] = [Yes, Yes, Yes, No];
const IN_QKV: [Bias; 4] = [Yes, No, No, No];

const fn in_layers_if(key: &'static str) -> [Bias; 4] {
    [If(key), If(key), If(key), No]
}

const LLAMA: Style = Style::LLAMA;
const FLOAT32_SCORES: Router = Router { has_float32_scores: true, ..LLAMA.router };
const FLOAT32_ROUTER: Router = Router { has_float32_weight: true, ..FLOAT32_SCORES };

const QWEN3: Style = Style { head_norm: HeadNorm::EachHead, ..LLAMA };
const DEEPSEEK: Style = Style { router: FLOAT32_ROUTER, ..LLAMA };
const GEMMA3: Style = Style { wiring: Wiring::BeforeAndAfter, ..QWEN3 };
const MAMBA: Style = Style { wiring: Wiring::BeforeInFloat32, rotation: Rotation::Absent, ..LLAMA };
const COHERE: Style = Style { norm: Norm::Centered, wiring: Wiring::Parallel, rotation: Rotation::InFloat32, ..LLAMA };
const OLMO2: Style = Style {
    norm: Norm::WideRms,
    wiring: Wiring::After,
    rotation: Rotation::Promoted,
    head_norm: HeadNorm::AllHeads,
    ..LLAMA
};
/// Layer norms and a plain MLP.
const CLASSIC: Style = Style { norm: Norm::Layer, mlp: Mlp::Plain, ..LLAMA };
const PHI: Style = Style { rotation: Rotation::Sliced, head_norm: HeadNorm::EachHead, ..CLASSIC };
const GPTJ: Style =
    Style { wiring: Wiring::Parallel, rotation: Rotation::Sliced, past_context: PastContext::Fails, ..CLASSIC };
/// The same with a table of positions.
const TABLED: Style =
    Style { table: Table::Learned(0), past_context: PastContext::Fails, rotation: Rotation::Absent, ..CLASSIC };
const GPT2: Style = Style { qkv: Qkv::Fused, still_named: StillNamed::Output, ..TABLED };
const BLOOM: Style = Style {
    rotation: Rotation::Absent,
    score_bias: ScoreBias::Alibi,
    qkv: Qkv::Fused,
    carries_weights: true,
    ..CLASSIC
};
const BERT: Style = Style { wiring: Wiring::AfterSum, normalizes_embeddings: true, has_pooler: true, ..TABLED };
const ROBERTA: Style = Style { table: Table::AfterPadding, past_context: PastContext::MayFail, ..BERT };
const BART: Style = Style { table: Table::Learned(2), has_pooler: false, ..BERT };

type Row = (&'static [&'static str], Stacks, Pattern, [Bias; 4], Style);

#[rustfmt::skip]
const FAMILIES: &[Row] = &[
    (&["gemma", "granite", "granitemoe", "llama", "minicpm3", "ministral", "ministral3", "mistral", "mistral4"],
        Decoder, Uniform, SWITCHED, LLAMA),
    (&["afmoe"], Decoder, Sliding("global_attn_every_n_layers", 4), SWITCHED, Style {
        norm: Norm::WideRms, output: Output::Gated, router: Router { has_offsets: true, ..FLOAT32_SCORES }, ..GEMMA3 }),
    (&["apertus"], Decoder, Uniform, SWITCHED, Style { mlp: Mlp::Plain, ..QWEN3 }),
    (&["arcee"], Decoder, Uniform, SWITCHED, Style { mlp: Mlp::Plain, ..LLAMA }),
    (&["biogpt"], Decoder, Uniform, IN_LAYERS, Style { table: Table::Learned(2), ..TABLED }),
    (&["bitnet"], Decoder, Uniform, SWITCHED, Style { output: Output::Normed, ..LLAMA }),
    (&["bloom"], Decoder, Uniform, IN_LAYERS, Style {
        scores: Scores::UnmaskedToo, normalizes_embeddings: true, ..BLOOM }),
    (&["codegen"], Decoder, Uniform, [No, No, Yes, Yes], Style { qkv: Qkv::Regrouped, ..GPTJ }),
    (&["cohere"], Decoder, Uniform, SWITCHED, Style { head_norm: HeadNorm::AllHeads, ..COHERE }),
    (&["cohere2"], Decoder, Sliding("sliding_window_pattern", 4), SWITCHED, COHERE),
    (&["ctrl"], Decoder, Uniform, [Yes; 4], Style {
        table: Table::Sinusoidal, still_named: StillNamed::InputAndOutput, ..TABLED }),
    (&["deepseek_v2"], Decoder, Uniform, SWITCHED, Style { rotation: Rotation::InFloat32, ..DEEPSEEK }),
    (&["deepseek_v3", "glm4_moe_lite"], Decoder, Uniform, SWITCHED, DEEPSEEK),
    (&["diffllama"], Decoder, Uniform, SWITCHED, Style { output: Output::Differential, ..LLAMA }),
    (&["ernie4_5"], Decoder, Uniform, in_layers_if("use_bias"), Style { rotation: Rotation::Promoted, ..LLAMA }),
    (&["ernie4_5_moe"], Decoder, Uniform, [If("use_bias"); 4], Style {
        rotation: Rotation::Promoted, router: Router { has_float32_weight: true, has_offsets: true, ..LLAMA.router },
        ..LLAMA }),
    (&["exaone4"], Decoder, Sliding("sliding_window_pattern", 4), NO_BIASES, Style { wiring: Wiring::After, ..QWEN3 }),
    (&["falcon"], Decoder, Uniform, in_layers_if("bias"), Style {
        qkv: Qkv::Fused, still_named: StillNamed::InputAndOutput, always_masks: true, ..CLASSIC }),
    (&["falcon_h1"], Decoder, Hybrid, SWITCHED, LLAMA),
    (&["falcon_mamba", "mamba", "mamba2"], Decoder, Recurrent, NO_BIASES, MAMBA),
    (&["gemma2"], Decoder, Sliding("", 2), SWITCHED, Style {
        wiring: Wiring::BeforeAndAfter, scores: Scores::Float32Softmax, ..LLAMA }),
    (&["gemma3_text"], Decoder, Sliding("sliding_window_pattern", 6), SWITCHED, GEMMA3),
    (&["gemma3n_text"], Decoder, Sliding("", 5), SWITCHED, Style {
        wiring: Wiring::Streams, mlp: Mlp::NamedGate, ..QWEN3 }),
    (&["gemma4_text"], Decoder, SlidingToFull, SWITCHED, Style {
        routing: Routing::BesideDense, router: FLOAT32_SCORES, ..GEMMA3 }),
    (&["glm"], Decoder, Uniform, SWITCHED_QKV, Style { mlp: Mlp::FusedGate, ..LLAMA }),
    (&["glm4"], Decoder, Uniform, SWITCHED_QKV, Style { wiring: Wiring::BeforeAndAfter, mlp: Mlp::FusedGate, ..LLAMA }),
    (&["glm4_moe"], Decoder, Uniform, SWITCHED_QKV, Style { router: FLOAT32_ROUTER, ..QWEN3 }),
    (&["gpt2", "gpt_bigcode"], Decoder, Uniform, IN_LAYERS, GPT2),
    (&["gpt_neo"], Decoder, Uniform, [No, Yes, Yes, No], Style {
        qkv: Qkv::Separate, scores: Scores::Float32, carries_weights: true, ..GPT2 }),
    (&["gpt_neox"], Decoder, Uniform, [If("attention_bias"), If("attention_bias"), Yes, No], Style {
        wiring: Wiring::ParallelWithTwoNorms, qkv: Qkv::Fused, ..CLASSIC }),
    (&["gpt_oss"], Decoder, Sliding("", 2), SWITCHED, Style {
        norm: Norm::WideRms, scores: Scores::Sinks, routing: Routing::Clamped, ..LLAMA }),
    (&["gptj"], Decoder, Uniform, [No, No, Yes, Yes], GPTJ),
    (&["granitemoehybrid"], Decoder, Recurrent, SWITCHED, Style { mlp: Mlp::FusedGate, ..LLAMA }),
    (&["helium"], Decoder, Uniform, SWITCHED_QKV, Style { norm: Norm::WideRms, ..LLAMA }),
    (&["hunyuan_v1_dense", "qwen3_vl_moe_text", "qwen3_vl_text"], Decoder, Uniform, SWITCHED, QWEN3),
    (&["hunyuan_v1_moe"], Decoder, Uniform, SWITCHED, Style { router: FLOAT32_ROUTER, ..QWEN3 }),
    (&["jamba"], Decoder, Periodic, NO_BIASES, Style { rotation: Rotation::Absent, ..LLAMA }),
    (&["lfm2"], Decoder, Listed, NO_BIASES, QWEN3),
    (&["llama4_text"], Decoder, ChunkedWithRope, SWITCHED, Style {
        rotation: Rotation::InFloat32, head_norm: HeadNorm::Unweighted, routing: Routing::ToAll,
        still_named: StillNamed::Output, ..LLAMA }),
    (&["minimax_m2"], Decoder, Uniform, NO_BIASES, Style {
        head_norm: HeadNorm::AllHeads, router: FLOAT32_SCORES, ..LLAMA }),
    (&["mixtral"], Decoder, Uniform, NO_BIASES, Style { router: FLOAT32_SCORES, ..LLAMA }),
    (&["mpt"], Decoder, Uniform, NO_BIASES, Style {
        norm: Norm::LayerWithoutBias, scores: Scores::Float32Softmax, still_named: StillNamed::Output,
        past_context: PastContext::Fails, ..BLOOM }),
    (&["nemotron"], Decoder, Uniform, SWITCHED, CLASSIC),
    (&["olmo"], Decoder, Uniform, SWITCHED, Style { norm: Norm::Unweighted, rotation: Rotation::Promoted, ..LLAMA }),
    (&["olmo2"], Decoder, Uniform, SWITCHED, OLMO2),
    (&["olmo3"], Decoder, Sliding("", 4), SWITCHED, OLMO2),
    (&["olmoe"], Decoder, Uniform, SWITCHED, Style { head_norm: HeadNorm::AllHeads, ..LLAMA }),
    (&["opt"], Decoder, Uniform, in_layers_if("enable_bias"), Style {
        table: Table::Learned(2), past_context: PastContext::MayFail, ..TABLED }),
    (&["persimmon"], Decoder, Uniform, IN_LAYERS, Style { qkv: Qkv::Fused, ..PHI }),
    (&["phi"], Decoder, Uniform, [Yes; 4], Style { wiring: Wiring::Parallel, ..PHI }),
    (&["phi3"], Decoder, Uniform, NO_BIASES, Style { qkv: Qkv::Fused, mlp: Mlp::FusedGate, ..LLAMA }),
    (&["phimoe"], Decoder, Uniform, SWITCHED, Style { norm: Norm::Layer, ..LLAMA }),
    (&["qwen2", "qwen2_5_vl_text", "qwen2_vl_text"], Decoder, SlidingFrom, IN_QKV, LLAMA),
    (&["qwen2_moe"], Decoder, AlternatingBelow, [If("qkv_bias"), No, No, No], LLAMA),
    (&["qwen3"], Decoder, SlidingFrom, SWITCHED, QWEN3),
    (&["qwen3_5_moe_text", "qwen3_5_text", "qwen3_next"], Decoder, Linear, SWITCHED, Style {
        output: Output::Gated, ..QWEN3 }),
    (&["qwen3_moe"], Decoder, Switched, SWITCHED, QWEN3),
    (&["seed_oss"], Decoder, Uniform, SWITCHED_QKV, LLAMA),
    (&["smollm3"], Decoder, SlidingWithoutRope, SWITCHED, LLAMA),
    (&["stablelm"], Decoder, Uniform, [If("use_qkv_bias"), No, No, No], Style {
        wiring: Wiring::Parallel, head_norm: HeadNorm::AllHeads, mlp: Mlp::Gated,
        still_named: StillNamed::InputAndOutput, ..PHI }),
    (&["starcoder2"], Decoder, Uniform, in_layers_if("use_bias"), CLASSIC),
    (&["vaultgemma"], Decoder, Sliding("", 2), SWITCHED, Style { scores: Scores::Float32Softmax, ..LLAMA }),
    (&["xglm"], Decoder, Uniform, IN_LAYERS, Style {
        table: Table::Sinusoidal, past_context: PastContext::Runs, scores: Scores::Softmax, ..TABLED }),

    (&["albert", "bert"], Encoder, Uniform, [Yes; 4], BERT),
    (&["camembert", "roberta", "xlm-roberta"], Encoder, Uniform, [Yes; 4], ROBERTA),
    (&["deberta-v2"], Encoder, Uniform, [Yes; 4], Style {
        table: Table::Absent, past_context: PastContext::Runs, scores: Scores::Disentangled, has_pooler: false,
        ..BERT }),
    (&["distilbert", "electra"], Encoder, Uniform, [Yes; 4], Style { has_pooler: false, ..BERT }),
    (&["modernbert"], Encoder, Local, [If("attention_bias"), If("attention_bias"), If("mlp_bias"), If("decoder_bias")],
        Style {
            rotation: Rotation::Promoted, qkv: Qkv::Fused, mlp: Mlp::FusedGate, still_named: StillNamed::Output,
            normalizes_embeddings: true, ..CLASSIC }),
    (&["mpnet"], Encoder, Uniform, [Yes; 4], Style {
        score_bias: ScoreBias::RelativeForEach, scores: Scores::Private, ..ROBERTA }),
    (&["vit"], Encoder, Uniform, [If("qkv_bias"), Yes, Yes, Yes], Style { has_pooler: true, ..TABLED }),

    (&["bart"], Both, Uniform, IN_LAYERS, BART),
    (&["mbart"], Both, Uniform, IN_LAYERS, Style { wiring: Wiring::Before, ..BART }),
    (&["mt5", "t5"], Both, Uniform, NO_BIASES, Style {
        rotation: Rotation::Absent, score_bias: ScoreBias::Relative, ..LLAMA }),
    (&["whisper"], Both, Uniform, IN_LAYERS, TABLED),
];

/// Models of text and images whose text passes only through their text part, with that part's usual type.
#[rustfmt::skip]
pub(super) const MULTIMODAL: &[(&str, &str)] = &[
    ("gemma3", "gemma3_text"), ("gemma3n", "gemma3n_text"), ("gemma4", "gemma4_text"), ("llama4", "llama4_text"),
    ("llava", "llama"), ("mistral3", "mistral"), ("qwen2_5_vl", "qwen2_5_vl_text"), ("qwen2_vl", "qwen2_vl_text"),
    ("qwen3_5", "qwen3_5_text"), ("qwen3_5_moe", "qwen3_5_moe_text"), ("qwen3_vl", "qwen3_vl_text"),
    ("qwen3_vl_moe", "qwen3_vl_moe_text"), ("idefics3", "llama"), ("internvl", "qwen2"), ("llava_next", "llama"),
    ("llava_onevision", "qwen2"), ("smolvlm", "llama"),
];

/// Models whose attention to an image is cached beside their text part's keys.
pub(super) const CROSS_ATTENDING: &[&str] = &["idefics", "mllama"];

pub(super) fn family(model_type: &str) -> Option<Family> {
    let &(_, stacks, pattern, biases, style) = FAMILIES.iter().find(|row| row.0.contains(&model_type))?;
    Some(Family { stacks, pattern, biases, style })
}
