//! One model's blocks and their sizes, whichever kind of settings stated them.

use super::style::Style;

/// Layers of one stack.
const MAX_LAYERS: i64 = 4096;
/// Of any width or count. A sum of a few products of two of them fits in 63 bits.
pub(super) const MAX_COUNT: i64 = 1 << 24;
/// Of a context or a window.
pub(super) const MAX_TOKENS: i64 = 1 << 40;

/// Why something is not known of a model, in words for the user.
pub(crate) type Unknown = String;

pub(super) struct Architecture {
    pub style: Style,
    pub biases: Biases,
    pub activation: Activation,
    pub input: Input,
    pub hidden: i64,
    /// 0 for a model of images.
    pub vocabulary: i64,
    /// The width of a token's embedding. A projection leads from it to `hidden`, if they differ.
    pub embedding: i64,
    pub token_types: i64,
    /// Layers that see their whole input at once, and cache nothing.
    pub encoder: Vec<Layer>,
    /// If there is an encoder, each of these attends to its output too.
    pub decoder: Vec<Layer>,
    pub head: Head,
    /// Whether the head reuses the embeddings.
    pub is_tied: bool,
    /// The longest input that the model was made for.
    pub context: Option<i64>,
    /// The most tokens that the decoder of an encoder-decoder has positions for.
    pub target_context: Option<i64>,
    /// The rows of the table of positions before the first position's.
    pub position_offset: i64,
    /// The distances that a relative bias tells apart.
    pub buckets: i64,
    /// The masks that the model builds, whether or not a layer reads them.
    pub has_full_mask: bool,
    pub has_window_mask: bool,
    pub layer_inputs: Option<LayerInputs>,
    /// Whether the config asks for the output of every layer.
    pub keeps_hidden_states: bool,
    /// Whether it is the text part of a model that also takes images or sound.
    pub is_multimodal: bool,
    /// The parameters of the parts for those, or why the settings do not give them.
    pub towers: Result<i64, Unknown>,
    /// Whether a decoder's tokens also attend to later ones.
    pub is_bidirectional: bool,
    /// How many layers' weights there are, if the encoder's layers share them.
    pub shared_layers: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Biases {
    pub query: bool,
    pub key: bool,
    pub value: bool,
    pub output: bool,
    pub mlp: bool,
    pub head: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Activation {
    pub op: &'static str,
    /// The most tensors of its input's size that it holds at once, with its result.
    pub tensors: usize,
    pub parameters: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Input {
    Tokens,
    /// The sizes are a height and a width.
    Image {
        channels: i64,
        size: [i64; 2],
        patch: [i64; 2],
    },
    /// A spectrogram, which has two frames for each position of the context.
    Audio {
        bins: i64,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Head {
    Absent,
    NextToken,
    MaskedTokens,
    /// With the number of labels.
    SequenceClasses(i64),
    TokenClasses(i64),
    /// The start and the end of an answer.
    Span,
}

/// Gemma's embeddings for each layer.
#[derive(Clone, Copy)]
pub(super) struct LayerInputs {
    pub vocabulary: i64,
    pub width: i64,
    /// These two are for `Wiring::Streams`.
    pub streams: i64,
    pub laurel_rank: i64,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Layer {
    pub attention: Option<Attention>,
    pub recurrence: Option<Recurrence>,
    /// The width of the MLP that every token passes, or 0. Beside experts, it is the shared one.
    pub mlp: i64,
    pub experts: Option<Experts>,
    /// Whether its input comes straight from another norm, and so gets none.
    pub skips_first_norm: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Attention {
    pub heads: i64,
    pub key_heads: i64,
    /// The elements of one head's query or key.
    pub key_size: i64,
    pub value_size: i64,
    /// The tokens that it attends to, the current one among them.
    pub window: Option<i64>,
    pub keys: Keys,
}

/// Where a layer's keys and values come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Keys {
    Projected,
    /// One projection gives both.
    AlsoValues,
    /// They are an earlier layer's.
    Reused,
    /// They are expanded from one compressed key of `rank` and one rotary key, which are what it caches.
    Latent {
        rank: i64,
        rotary: i64,
        query_rank: Option<i64>,
    },
}

/// A layer with a state of a fixed size. `kernel` is the length of its convolution.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Recurrence {
    ShortConvolution { kernel: i64, has_bias: bool },
    GatedDelta(GatedDelta),
    Mamba(StateSpace),
    Mamba2(StateSpace),
    Rwkv { head_size: i64 },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct GatedDelta {
    pub key_heads: i64,
    pub key_size: i64,
    pub value_heads: i64,
    pub value_size: i64,
    pub kernel: i64,
    /// Whether one projection gives all its inputs, head by head, so that each has to be copied out.
    pub is_interleaved: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct StateSpace {
    pub width: i64,
    pub state: i64,
    pub kernel: i64,
    /// The rank of Mamba's time step, or the heads of Mamba 2, which have a step each.
    pub steps: i64,
    /// These two are Mamba 2's.
    pub groups: i64,
    pub chunk: i64,
    pub has_bias: bool,
    pub has_convolution_bias: bool,
    /// Whether it has learned norms: Mamba on its step and its two matrices, and Mamba 2 on its output.
    pub has_norms: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Experts {
    pub count: i64,
    /// For each token.
    pub chosen: i64,
    pub width: i64,
    /// Whether a learned gate weighs the shared MLP.
    pub gates_shared: bool,
}

impl Architecture {
    /// A model of tokens with no layers, no head and none of what only a few families have.
    pub fn bare(style: Style, hidden: i64, vocabulary: i64) -> Self {
        Self {
            style,
            biases: Biases::default(),
            activation: Activation { op: "Activation", tensors: 1, parameters: 0 },
            input: Input::Tokens,
            hidden,
            vocabulary,
            embedding: hidden,
            token_types: 0,
            encoder: Vec::new(),
            decoder: Vec::new(),
            head: Head::Absent,
            is_tied: false,
            context: None,
            target_context: None,
            position_offset: 0,
            buckets: 0,
            has_full_mask: true,
            has_window_mask: false,
            layer_inputs: None,
            keeps_hidden_states: false,
            is_multimodal: false,
            towers: Ok(0),
            is_bidirectional: false,
            shared_layers: None,
        }
    }

    pub fn has_experts(&self) -> bool {
        self.decoder.iter().any(|layer| layer.experts.is_some())
    }

    pub fn is_encoder_decoder(&self) -> bool {
        !self.encoder.is_empty() && !self.decoder.is_empty()
    }
}

impl Attention {
    /// Attention to every token, with a key and a value for each head.
    pub fn plain(heads: i64, size: i64) -> Self {
        Self { heads, key_heads: heads, key_size: size, value_size: size, window: None, keys: Keys::Projected }
    }

    /// The elements of one token's keys and values, as the cache holds them.
    pub fn cached_widths(&self) -> [i64; 2] {
        match self.keys {
            Keys::Latent { rank, rotary, .. } => [rank, rotary],
            _ => [self.key_heads * self.key_size, self.key_heads * self.value_size],
        }
    }
}

impl GatedDelta {
    pub fn convolved_width(&self) -> i64 {
        2 * self.key_heads * self.key_size + self.value_heads * self.value_size
    }
}

impl StateSpace {
    pub fn convolved_width(&self) -> i64 {
        self.width + 2 * self.groups * self.state
    }
}

pub(super) fn checked_layer_count(count: i64) -> Result<usize, Unknown> {
    match count {
        ..=0 => Err("it has no layers".into()),
        1..=MAX_LAYERS => Ok(count as usize),
        _ => Err(format!("it claims {count} layers, and the limit is {MAX_LAYERS}")),
    }
}

/// The next token completes a window, so one of a single token would cache nothing.
pub(super) fn checked_window(tokens: i64) -> Result<i64, Unknown> {
    if tokens < 2 { Err(format!("a layer has a window of {tokens} tokens")) } else { Ok(tokens) }
}

/// A setting as a whole number from 0 to `most`. Converters write some of them as floats.
pub(super) fn checked_count(key: &str, value: &serde_json::Value, most: i64) -> Result<i64, Unknown> {
    match value.as_f64() {
        Some(number) if number > most as f64 => Err(format!("its {key} is {value}, and the limit is {most}")),
        Some(number) if number >= 0.0 && number.fract() == 0.0 => Ok(number as i64),
        _ => Err(format!("its {key} is not a count")),
    }
}

/// Whether a layer is the last of its run of `period`, as the full layers among sliding ones are.
pub(super) fn ends_period(index: usize, period: i64) -> bool {
    (index as i64 + 1).checked_rem(period) == Some(0)
}
