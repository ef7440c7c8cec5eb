//! The blocks that a family of models is made of. Two blocks differ only where their weights or their memory do.

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub norm: Norm,
    pub wiring: Wiring,
    pub still_named: StillNamed,
    pub table: Table,
    pub past_context: PastContext,
    pub rotation: Rotation,
    pub score_bias: ScoreBias,
    pub qkv: Qkv,
    pub head_norm: HeadNorm,
    pub scores: Scores,
    pub output: Output,
    pub mlp: Mlp,
    pub routing: Routing,
    pub router: Router,
    pub normalizes_embeddings: bool,
    /// Whether the model without a head gives `pooler_output`.
    pub has_pooler: bool,
    /// Whether it builds a mask even where nothing is padded.
    pub always_masks: bool,
    /// Whether a layer's attention weights stay alive through the next layer.
    pub carries_weights: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Norm {
    /// Root mean square, computed in float32.
    Rms,
    /// The same, with its weight applied before the result is narrowed again.
    WideRms,
    /// PyTorch's own kernel.
    Layer,
    LayerWithoutBias,
    /// A layer norm without a bias, written out in float32.
    Centered,
    /// A layer norm in float32, with no weights.
    Unweighted,
}

/// Where a layer has its norms.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wiring {
    Before,
    /// On a block's output, before the residual is added.
    After,
    BeforeAndAfter,
    AfterSum,
    /// Attention and the MLP read one normed input.
    Parallel,
    ParallelWithTwoNorms,
    /// `Before`, with the residual in float32.
    BeforeInFloat32,
    /// Gemma 3n's several streams, of which a layer computes one and corrects the others.
    Streams,
}

/// What of attention a layer's Python variables still hold while its MLP runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StillNamed {
    Nothing,
    Output,
    InputAndOutput,
}

/// The table of positions that is added to the embeddings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Table {
    Absent,
    /// With this many rows before the first position's.
    Learned(i64),
    /// Learned, with the first position after the padding token's id.
    AfterPadding,
    Sinusoidal,
}

/// What happens to a sequence that is longer than the config states.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PastContext {
    Runs,
    Fails,
    /// Padding takes no position, so the data decides.
    MayFail,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rotation {
    Absent,
    Plain,
    /// The angles are float32, so the products are.
    Promoted,
    /// Queries and keys are first copied to float32.
    InFloat32,
    /// A part of each head turns, and views of the rest keep the projections alive.
    Sliced,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScoreBias {
    Absent,
    /// One slope for each head and key.
    Alibi,
    /// The same, merged with the mask into a bias for every score.
    MaskedAlibi,
    /// A learned bias by distance, which the batch shares.
    Relative,
    /// The same, copied for each sequence.
    RelativeForEach,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Qkv {
    Separate,
    /// One projection, of which the three are views.
    Fused,
    /// One projection, of which the three are copies.
    Regrouped,
}

/// The norm on queries and keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HeadNorm {
    Absent,
    EachHead,
    AllHeads,
    Unweighted,
}

/// How attention gets from its scores to its weights. All but the first are *eager*: they hold every score at once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scores {
    /// `scaled_dot_product_attention`
    Sdpa,
    Float32Softmax,
    /// The same, with the scores from before the mask still held.
    UnmaskedToo,
    /// The softmax is in float32 only for a model of float16.
    Softmax,
    /// All steps are in float32.
    Float32,
    /// Each row gets one more column, for a sink.
    Sinks,
    /// The softmax is in the model's dtype, and the weights are not returned.
    Private,
    /// DeBERTa's: queries and keys each also score against a table of distances.
    Disentangled,
}

/// What the kernel of a quantized projection holds beside its result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kernel {
    Plain,
    /// A narrower copy of its input.
    Narrowing,
    /// The steps of rounding its input, in the input's own type.
    Rounding,
    /// Its matrix unpacked, a copy of its input, and sums in 32 bits.
    Unpacking,
}

/// What comes between attention and its last projection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Plain,
    Gated,
    /// A norm, which the MLP has before its last projection too.
    Normed,
    /// The normed difference of two attentions.
    Differential,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mlp {
    Plain,
    Gated,
    /// Gated, with one projection for both halves.
    FusedGate,
    /// Gated, with a variable for every step.
    NamedGate,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Routing {
    /// Tokens are sorted by expert, with a copy for each expert that they go to.
    Grouped,
    /// The same, with biases and a clamped gate.
    Clamped,
    /// The same as `Grouped`, beside the dense MLP, and each with its own norms.
    BesideDense,
    /// Every expert gets every token.
    ToAll,
}

#[derive(Clone, Copy)]
pub(super) struct Router {
    pub has_float32_weight: bool,
    /// If so, the experts' outputs are weighed in float32 too.
    pub has_float32_scores: bool,
    /// Whether it has a float32 parameter for each expert.
    pub has_offsets: bool,
}

impl Style {
    /// The other styles are stated by how they differ from this.
    pub const LLAMA: Self = Self {
        norm: Norm::Rms,
        wiring: Wiring::Before,
        still_named: StillNamed::Nothing,
        table: Table::Absent,
        past_context: PastContext::Runs,
        rotation: Rotation::Plain,
        score_bias: ScoreBias::Absent,
        qkv: Qkv::Separate,
        head_norm: HeadNorm::Absent,
        scores: Scores::Sdpa,
        output: Output::Plain,
        mlp: Mlp::Gated,
        routing: Routing::Grouped,
        router: Router { has_float32_weight: false, has_float32_scores: false, has_offsets: false },
        normalizes_embeddings: false,
        has_pooler: false,
        always_masks: false,
        carries_weights: false,
    };
}
