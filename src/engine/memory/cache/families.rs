//! The kinds of model whose caches we know, with the defaults that transformers gives their configs.
//!
//! A config nested in another states only what differs from these. `.ci/formats` runs a model of each kind.

/// Which heads keep keys and values.
#[derive(Clone, Copy)]
pub(super) enum Heads {
    /// Every head.
    All,
    /// `num_key_value_heads` of `head_dim`. Their defaults are given; 0 is all heads, or an equal share of the width.
    Grouped(i64, i64),
    /// One head under `multi_query`, and `num_kv_heads` in Falcon's newer decoder.
    MultiQuery,
    /// One compressed key of `kv_lora_rank` and one rotary key of `qk_rope_head_dim`, with their defaults.
    Latent(i64, i64),
}

/// The kind of each layer where the config has no `layer_types`.
#[derive(Clone, Copy)]
pub(super) enum Pattern {
    /// All slide if there is a window.
    Uniform,
    /// Sliding, but for the last of each run of this many. The key, if not empty, states another period.
    Sliding(&'static str, i64),
    /// All slide under `use_sliding_window`.
    Switched,
    /// Under `use_sliding_window`, those from `max_window_layers` on slide. The default for that is given.
    SlidingFrom(i64),
    /// Under `use_sliding_window`, every other one below `max_window_layers` slides.
    AlternatingBelow,
    /// Under `use_sliding_window`, those without rotary positions slide.
    SlidingWithoutRope,
    /// Those with rotary positions attend within chunks.
    ChunkedWithRope,
    /// Linear attention, but for the last of each `full_attention_interval`.
    Linear,
    /// Attention at `attn_layer_offset` in each `attn_layer_period`, and Mamba elsewhere.
    Jamba,
    /// Attention at `full_attn_idxs`, and convolutions elsewhere.
    Listed,
    /// Attention and a recurrent state in every layer.
    Hybrid,
    /// The config has to list them.
    Stated,
}

pub(super) struct Family {
    pub(super) model_type: &'static str,
    pub(super) layers: i64,
    pub(super) hidden_size: i64,
    pub(super) attention_heads: i64,
    pub(super) heads: Heads,
    /// 0 for none.
    pub(super) window: i64,
    pub(super) pattern: Pattern,
}

macro_rules! families {
    ($($model_type:literal $layers:literal $hidden_size:literal $attention_heads:literal $heads:expr, $window:literal $pattern:expr;)*) => {
        const FAMILIES: &[Family] = {
            use {Heads::*, Pattern::*};
            &[$(Family {
                model_type: $model_type,
                layers: $layers,
                hidden_size: $hidden_size,
                attention_heads: $attention_heads,
                heads: $heads,
                window: $window,
                pattern: $pattern,
            }),*]
        };
    };
}

families! {
    "afmoe" 32 2048 16 Grouped(0, 128), 1024 Sliding("global_attn_every_n_layers", 4);
    "apertus" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "arcee" 32 2560 32 Grouped(0, 0), 0 Uniform;
    "biogpt" 24 1024 16 All, 0 Uniform;
    "bitnet" 30 2560 20 Grouped(5, 0), 0 Uniform;
    "bloom" 2 64 8 All, 0 Uniform;
    "codegen" 28 4096 16 All, 0 Uniform;
    "cohere" 40 8192 64 Grouped(0, 0), 0 Uniform;
    "cohere2" 40 8192 64 Grouped(0, 0), 4096 Sliding("sliding_window_pattern", 4);
    "ctrl" 48 1280 16 All, 0 Uniform;
    "deepseek_v2" 32 4096 32 Latent(512, 64), 0 Uniform;
    "deepseek_v3" 61 7168 128 Latent(512, 64), 0 Uniform;
    "diffllama" 16 2048 32 Grouped(0, 0), 0 Uniform;
    "ernie4_5" 18 1024 16 Grouped(2, 128), 0 Uniform;
    "ernie4_5_moe" 28 2560 20 Grouped(4, 0), 0 Uniform;
    "exaone4" 32 4096 32 Grouped(32, 0), 4096 Sliding("sliding_window_pattern", 4);
    "falcon" 32 4544 71 MultiQuery, 0 Uniform;
    "falcon_h1" 32 4096 32 Grouped(8, 0), 0 Hybrid;
    "gemma" 28 3072 16 Grouped(16, 256), 0 Uniform;
    "gemma2" 26 2304 8 Grouped(4, 256), 4096 Sliding("", 2);
    "gemma3_text" 26 2304 8 Grouped(4, 256), 4096 Sliding("sliding_window_pattern", 6);
    "gemma3n_text" 35 2048 8 Grouped(2, 256), 512 Sliding("", 5);
    "gemma4_text" 30 2304 8 Grouped(4, 256), 512 Stated;
    "glm" 40 4096 32 Grouped(2, 128), 0 Uniform;
    "glm4" 40 4096 32 Grouped(2, 128), 0 Uniform;
    "glm4_moe" 46 4096 96 Grouped(8, 0), 0 Uniform;
    "glm4_moe_lite" 47 2048 20 Latent(512, 64), 0 Uniform;
    "gpt2" 12 768 12 All, 0 Uniform;
    "gpt_bigcode" 12 768 12 MultiQuery, 0 Uniform;
    "gpt_neo" 24 2048 16 All, 0 Uniform;
    "gpt_neox" 44 6144 64 All, 0 Uniform;
    "gpt_oss" 36 2880 64 Grouped(8, 64), 128 Sliding("", 2);
    "gptj" 28 4096 16 All, 0 Uniform;
    "granite" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "granitemoe" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "granitemoehybrid" 32 4096 32 Grouped(0, 0), 0 Stated;
    "helium" 24 2560 20 Grouped(20, 128), 0 Uniform;
    "hunyuan_v1_dense" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "hunyuan_v1_moe" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "jamba" 32 4096 32 Grouped(8, 0), 0 Jamba;
    "lfm2" 32 2560 32 Grouped(8, 0), 0 Listed;
    "llama" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "llama4_text" 48 5120 40 Grouped(8, 128), 0 ChunkedWithRope;
    "minicpm3" 62 2560 40 Latent(256, 32), 0 Uniform;
    "minimax_m2" 62 3072 48 Grouped(8, 128), 0 Uniform;
    "ministral" 32 4096 32 Grouped(8, 0), 4096 Uniform;
    "ministral3" 34 4096 32 Grouped(8, 128), 0 Uniform;
    "mistral" 32 4096 32 Grouped(8, 0), 4096 Uniform;
    "mistral4" 36 4096 32 Latent(256, 64), 0 Uniform;
    "mixtral" 32 4096 32 Grouped(8, 0), 0 Uniform;
    "mpt" 24 2048 16 All, 0 Uniform;
    "nemotron" 32 6144 48 Grouped(0, 0), 0 Uniform;
    "olmo" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "olmo2" 32 4096 32 Grouped(0, 0), 0 Uniform;
    "olmo3" 32 4096 32 Grouped(0, 0), 4096 Sliding("", 4);
    "olmoe" 16 2048 16 Grouped(0, 0), 0 Uniform;
    "opt" 12 768 12 All, 0 Uniform;
    "persimmon" 36 4096 64 All, 0 Uniform;
    "phi" 24 2048 32 Grouped(0, 0), 0 Uniform;
    "phi3" 32 3072 32 Grouped(0, 0), 0 Uniform;
    "phimoe" 32 4096 32 Grouped(8, 0), 0 Uniform;
    "qwen2" 32 4096 32 Grouped(32, 0), 4096 SlidingFrom(28);
    "qwen2_5_vl_text" 80 8192 64 Grouped(8, 0), 4096 SlidingFrom(80);
    "qwen2_moe" 24 2048 16 Grouped(16, 0), 4096 AlternatingBelow;
    "qwen2_vl_text" 80 8192 64 Grouped(8, 0), 4096 SlidingFrom(80);
    "qwen3" 32 4096 32 Grouped(32, 128), 4096 SlidingFrom(28);
    "qwen3_5_moe_text" 40 2048 16 Grouped(2, 256), 0 Linear;
    "qwen3_5_text" 32 4096 16 Grouped(4, 256), 0 Linear;
    "qwen3_moe" 24 2048 32 Grouped(4, 0), 4096 Switched;
    "qwen3_next" 48 2048 16 Grouped(2, 256), 0 Linear;
    "qwen3_vl_moe_text" 24 2048 16 Grouped(16, 0), 0 Uniform;
    "qwen3_vl_text" 32 4096 32 Grouped(32, 128), 0 Uniform;
    "seed_oss" 64 4096 80 Grouped(8, 128), 0 Uniform;
    "smollm3" 36 2048 16 Grouped(4, 0), 0 SlidingWithoutRope;
    "stablelm" 32 2560 32 Grouped(32, 0), 0 Uniform;
    "starcoder2" 30 3072 24 Grouped(2, 0), 0 Uniform;
    "vaultgemma" 26 2304 8 Grouped(4, 256), 4096 Sliding("", 2);
    "xglm" 24 1024 16 All, 0 Uniform;
}

/// Encoders, which see their whole input at once and cache nothing.
#[rustfmt::skip]
pub(super) const ENCODERS: &[&str] = &[
    "albert", "bert", "camembert", "clip", "convnext", "deberta", "deberta-v2", "dinov2", "distilbert", "electra",
    "modernbert", "mpnet", "resnet", "roberta", "siglip", "vit", "wav2vec2", "xlm-roberta",
];

/// Models that keep a state of a fixed size in every layer, and no keys.
pub(super) const RECURRENT: &[&str] = &["falcon_mamba", "mamba", "mamba2", "rwkv"];

/// Models whose text part leaves out its `model_type`, or lies flat in the outer config, and that part's type.
pub(super) const TEXT_PARTS: &[(&str, &str)] = &[
    ("gemma3", "gemma3_text"),
    ("gemma3n", "gemma3n_text"),
    ("llama4", "llama4_text"),
    ("qwen2_5_vl", "qwen2_5_vl_text"),
    ("qwen2_vl", "qwen2_vl_text"),
];

/// Models whose attention to an image is cached beside their text part's keys.
pub(super) const CROSS_ATTENDING: &[&str] = &["idefics", "mllama"];

pub(super) fn family(model_type: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.model_type == model_type)
}
