//! The state of one run: how it is made, the weights that it has met, and what its current step shares among layers.

use super::tape::{Tape, Tensor};
use crate::engine::checkpoint::architecture::Architecture;
use crate::engine::checkpoint::sizes::Lengths;
use crate::engine::checkpoint::style::{Kernel, Style};
use crate::engine::{Context, Dtype, Size};

#[derive(Clone, Copy)]
pub(in crate::engine::checkpoint) struct Mode {
    pub is_fused: bool,
    /// Whether a layer is left out, but for its cache, where an equal one comes later. The later one has more of the
    /// cache beside it, so the peak is the same.
    pub is_abridged: bool,
    /// Whether the last step of decoding follows the first pass.
    pub decodes: bool,
    /// The most tokens of one step of a fused decoder.
    pub chunk: Option<i64>,
    /// Whether `generate` reads the whole sequence again for each token.
    pub repeats_prefill: bool,
    /// The sequences for each one of the batch. An encoder counts with all of them, though it runs before they part.
    pub beams: i64,
    /// Whether even a lone sequence may be padded, and each sequence may have positions of its own.
    pub is_request: bool,
    pub kernel: Kernel,
    pub dtype: Dtype,
    pub cache_dtype: Dtype,
}

/// Some of a model's weights.
#[derive(Clone, Copy, Default)]
pub(in crate::engine::checkpoint) struct Count {
    pub elements: i128,
    pub float32_elements: i128,
    pub matrix_elements: i128,
    pub nbytes: i128,
    /// The matrices that a quantizer may pack.
    pub projections: Matrices,
    pub experts: Matrices,
}

#[derive(Clone, Copy, Default)]
pub(in crate::engine::checkpoint) struct Matrices {
    pub elements: i128,
    pub rows_and_columns: i128,
    /// The elements of the largest.
    pub largest: i128,
}

impl Matrices {
    pub(super) fn add(&mut self, [count, rows, columns]: [i64; 3]) {
        self.elements = self.elements.saturating_add(product(&[count, rows, columns]));
        self.rows_and_columns = self.rows_and_columns.saturating_add(product(&[count, rows.saturating_add(columns)]));
        self.largest = self.largest.max(product(&[rows, columns]));
    }
}

/// The weights of a run that does not decode, and so meets each once.
#[derive(Default)]
pub(in crate::engine::checkpoint) struct Tally {
    pub encoder: Vec<Count>,
    pub decoder: Vec<Count>,
    /// Those outside the layers. While a layer runs, its own.
    pub(super) current: Count,
    /// The matrices outside the layers that a checkpoint must have, each with what it is.
    pub tables: Vec<(&'static str, [i64; 2])>,
}

impl Tally {
    /// The weights outside the layers, once the run has ended.
    pub fn outside(&self) -> Count {
        self.current
    }

    pub fn nbytes(&self) -> i128 {
        let counts = self.encoder.iter().chain(&self.decoder).chain([&self.current]);
        counts.fold(0, |sum, count| sum.saturating_add(count.nbytes))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Encoding,
    /// The decoder's first step, which allocates the cache.
    Prefill,
    /// A later step, with the cache at its largest.
    Decoding,
}

/// What the layers of one pass through a stack share.
pub(super) struct Step {
    pub phase: Phase,
    /// The tokens that there are keys for.
    pub seen: Size,
    /// The sequences that a mask has rows for. With no padding, attention needs no mask.
    pub masked: Size,
    /// The cosines and sines of rotary positions, in an eager run.
    pub angles: Option<Tensor>,
    pub score_bias: Option<Tensor>,
    /// The output of the encoder.
    pub encoded: Option<Tensor>,
    pub layer_inputs: Option<Tensor>,
    /// The attention weights of the last layer that returned them.
    pub attention_weights: Option<Tensor>,
}

pub(super) struct Run<'a> {
    pub cx: &'a Context<'a>,
    pub model: &'a Architecture,
    pub style: Style,
    pub mode: Mode,
    pub batch: Size,
    pub lengths: &'a Lengths,
    pub tape: Tape,
    /// The name of the layer that is running, with its dot.
    pub place: String,
    pub tally: Tally,
    /// What outlives a pass: the cache, and any hidden states that the config asks for.
    pub kept: Vec<Tensor>,
}

fn product(sizes: &[i64]) -> i128 {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size.into()))
}

impl Run<'_> {
    /// Names what follows after a block of the current layer.
    pub fn enter(&self, block: &str) {
        self.tape.enter(format!("{}{block}.", self.place));
    }

    pub fn parameter(&mut self, dtype: Dtype, sizes: &[i64]) {
        let (count, elements) = (&mut self.tally.current, product(sizes));
        let nbytes = elements.saturating_mul((dtype.bits().unwrap_or(0) / 8).into());
        count.nbytes = count.nbytes.saturating_add(nbytes);
        count.elements = count.elements.saturating_add(elements);
        if dtype == Dtype::Float32 {
            count.float32_elements = count.float32_elements.saturating_add(elements);
        }
    }

    /// A weight that is no matrix, such as a bias.
    pub fn vector(&mut self, elements: i64) {
        self.parameter(self.mode.dtype, &[elements]);
    }

    pub fn matrix(&mut self, dtype: Dtype, sizes: &[i64]) {
        self.parameter(dtype, sizes);
        self.tally.current.matrix_elements = self.tally.current.matrix_elements.saturating_add(product(sizes));
    }

    /// A matrix outside the layers, whose shape a request's limits or outputs rest on.
    pub fn table(&mut self, what: &'static str, shape: [i64; 2]) {
        self.parameter(self.mode.dtype, &shape);
        self.tally.tables.push((what, shape));
    }
}
