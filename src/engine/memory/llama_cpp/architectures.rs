//! What llama.cpp's `src/models` does with each architecture, where its keys and tensors do not show it.
//!
//! The tensors show the rest: fused or separate projections, norms of heads, gates, experts and learned positions.

#[derive(Clone, Copy)]
pub(super) struct Architecture {
    pub norm: Norm,
    pub wiring: Wiring,
    pub attention: AttentionKind,
    pub rotary: Rotary,
    pub windows: Windows,
    /// The layers that have a state in place of attention, and their kind.
    pub recurrent: Option<(Placement, Recurrence)>,
    pub routing: Routing,
    pub last_layers: LastLayers,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Norm {
    Rms,
    Layer,
}

/// How a layer joins its mixer, which is attention or a recurrence, and its feed-forward block.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wiring {
    /// Each is normed, run and added in turn. These are the first addends of the two sums, which the sums overwrite.
    Sequential(Addend, Addend),
    /// As `Sequential`, with each norm after its block.
    NormsAfter,
    /// Both read the layer's input, and the three are summed in this order.
    Parallel([Addend; 3]),
    /// Parallel or sequential, as `use_parallel_residual` says.
    NeoX,
    /// Sequential, but with no `ffn_norm` both blocks read one norm.
    StableLm,
    MixerOnly,
    Gemma3n,
    Rwkv,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Addend {
    Residual,
    Mixer,
    FeedForward,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AttentionKind {
    Plain,
    /// The queries' projection also gives a gate for the result.
    Gated,
    /// Keys and values come from one compressed vector. With `key_length_mla`, only that is cached.
    Latent,
    /// The same, but whole heads are always cached.
    LatentExpanded,
}

/// The layers that rotate their queries and keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rotary {
    All,
    None,
    AllButEveryFourth,
    /// The sliding layers, or all if the model has no window.
    Sliding,
    /// All, unless `rope.scaling.finetuned` is false.
    Switched,
    /// All, in a model of this many layers. Other sizes use ALiBi.
    AtDepth(usize),
}

/// The layers that slide. A period `n` means all but the last of each `n`, and `sliding_window_pattern` replaces it.
#[derive(Clone, Copy)]
pub(super) enum Windows {
    /// None, even if the file states a window.
    Never,
    Required {
        period: i64,
    },
    IfStated {
        period: i64,
    },
    /// The window is 4,096 unless it is stated. With a `depth`, only a model of that many layers slides.
    Defaulted {
        period: i64,
        depth: Option<usize>,
    },
    AllIfStated,
}

#[derive(Clone, Copy)]
pub(super) enum Placement {
    All,
    WithoutKeyHeads,
    /// All but the last of each `full_attention_interval`.
    BetweenAttention,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recurrence {
    Mamba,
    Mamba2,
    ShortConvolution,
    /// The gated delta rule of Qwen3-Next, which repeats its key heads.
    DeltaNetRepeated,
    DeltaNet,
    Rwkv6,
    Rwkv7,
}

/// What becomes of the weights of the chosen experts.
#[derive(Clone, Copy)]
pub(super) enum Routing {
    Unchanged,
    Normalized,
    /// Normalized if `expert_weights_norm` says so.
    Stated,
    Softmax,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LastLayers {
    Ordinary,
    /// The last `nextn_predict_layers` only draft tokens, and do not run.
    Drafting,
    /// Those from this one on read the cache of earlier ones. llama.cpp fixes the number, and reads no key for it.
    SharingFrom(usize),
}

/// They cache nothing, and llama.cpp runs them only on sequences that fit in one step.
#[rustfmt::skip]
pub(super) const ENCODERS: &[&str] = &[
    "bert", "clip", "jina-bert-v2", "jina-bert-v3", "modern-bert", "nomic-bert", "t5encoder",
];

const LLAMA: Architecture = Architecture {
    norm: Norm::Rms,
    wiring: Wiring::Sequential(Addend::Mixer, Addend::FeedForward),
    attention: AttentionKind::Plain,
    rotary: Rotary::All,
    windows: Windows::Never,
    recurrent: None,
    routing: Routing::Normalized,
    last_layers: LastLayers::Ordinary,
};

#[rustfmt::skip]
pub(super) fn named(name: &str) -> Option<Architecture> {
    use {Addend::*, Architecture as Row, Placement::*, Recurrence::*, Windows::*, Wiring::*};
    let layer_normed = Row { norm: Norm::Layer, ..LLAMA };
    let command_r = Row { wiring: Parallel([FeedForward, Residual, Mixer]), ..layer_normed };
    let residual_first = Row { wiring: Sequential(Residual, Residual), ..LLAMA };
    let lfm2 = Row { recurrent: Some((WithoutKeyHeads, ShortConvolution)), ..residual_first };
    let gated = Row { attention: AttentionKind::Gated, ..LLAMA };
    Some(match name {
        "apertus" | "arcee" | "bitnet" | "chatglm" | "deci" | "ernie4_5" | "ernie4_5-moe" | "exaone" | "gemma"
        | "hunyuan-dense" | "hunyuan-moe" | "internlm2" | "llama" | "minicpm" | "minimax-m2" | "mistral3" | "qwen"
        | "qwen2" | "qwen2vl" | "qwen3" | "qwen3moe" | "qwen3vl" | "qwen3vlmoe" | "seed_oss" => LLAMA,
        "baichuan" => Row { rotary: Rotary::AtDepth(32), ..LLAMA },
        "bloom" | "gpt2" | "mpt" | "starcoder" => Row { rotary: Rotary::None, ..layer_normed },
        "cohere2" => Row { rotary: Rotary::Sliding, windows: Required { period: 4 }, ..command_r },
        "command-r" => command_r,
        "dbrx" | "nemotron" | "olmo" | "starcoder2" => layer_normed,
        "deepseek" | "olmoe" | "qwen2moe" => Row { routing: Routing::Unchanged, ..LLAMA },
        "deepseek2" | "mistral4" => Row { attention: AttentionKind::Latent, routing: Routing::Stated, ..LLAMA },
        "exaone4" => Row {
            wiring: NormsAfter, rotary: Rotary::Sliding, windows: Defaulted { period: 4, depth: Some(64) }, ..LLAMA
        },
        "falcon" => Row { wiring: Parallel([FeedForward, Mixer, Residual]), ..layer_normed },
        "gemma2" => Row { windows: Defaulted { period: 2, depth: None }, ..LLAMA },
        "gemma3" => Row { windows: IfStated { period: 6 }, ..LLAMA },
        "gemma3n" => Row {
            wiring: Gemma3n, windows: Required { period: 5 }, last_layers: LastLayers::SharingFrom(20), ..LLAMA
        },
        "glm4" | "glm4moe" => Row { routing: Routing::Stated, last_layers: LastLayers::Drafting, ..LLAMA },
        "gpt-oss" => Row { windows: Required { period: 2 }, routing: Routing::Softmax, ..LLAMA },
        "gptneox" => Row { wiring: NeoX, ..layer_normed },
        "granite" | "granitemoe" => Row { rotary: Rotary::Switched, ..LLAMA },
        "granitehybrid" => Row { rotary: Rotary::Switched, recurrent: Some((WithoutKeyHeads, Mamba2)), ..LLAMA },
        "jamba" => Row {
            rotary: Rotary::None, recurrent: Some((WithoutKeyHeads, Mamba)), routing: Routing::Unchanged,
            ..residual_first
        },
        "lfm2" => Row { windows: AllIfStated, ..lfm2 },
        "lfm2moe" => lfm2,
        "mamba" => Row { wiring: MixerOnly, recurrent: Some((All, Mamba)), ..LLAMA },
        "mamba2" => Row { wiring: MixerOnly, recurrent: Some((All, Mamba2)), ..LLAMA },
        "minicpm3" => Row { attention: AttentionKind::LatentExpanded, ..LLAMA },
        "olmo2" => Row { wiring: NormsAfter, windows: IfStated { period: 4 }, ..LLAMA },
        "openelm" => Row { wiring: Sequential(Residual, FeedForward), ..LLAMA },
        "phi2" => Row { wiring: Parallel([Mixer, FeedForward, Residual]), ..layer_normed },
        "phi3" | "phimoe" => Row { wiring: Sequential(Mixer, Residual), ..LLAMA },
        "qwen35" | "qwen35moe" => Row {
            recurrent: Some((BetweenAttention, DeltaNet)), last_layers: LastLayers::Drafting, ..gated
        },
        "qwen3next" => Row { recurrent: Some((BetweenAttention, DeltaNetRepeated)), ..gated },
        "rwkv6" => Row { wiring: Rwkv, recurrent: Some((All, Rwkv6)), ..layer_normed },
        "rwkv7" => Row { wiring: Rwkv, recurrent: Some((All, Rwkv7)), ..layer_normed },
        "smollm3" => Row { rotary: Rotary::AllButEveryFourth, ..LLAMA },
        "stablelm" => Row { wiring: StableLm, ..layer_normed },
        _ => return None,
    })
}
