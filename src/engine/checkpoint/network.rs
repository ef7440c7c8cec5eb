//! A checkpoint's architecture once it is checked against its tensors, and what that allocates.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::architecture::{Architecture, Head, Input, Unknown};
use super::blocks::{Mode, Tally, Trace, cache_nbytes, trace};
use super::config::{self, Reading};
use super::gguf;
use super::quantization::Quantization;
use super::sizes::{BATCH, Lengths, OptionalSizes, PROMPT, SEQ, TARGET, symbol};
use super::stored::Stored;
use super::style::{Kernel, Qkv, Routing, Scores, Table};
use crate::engine::graph::{self, Precision};
use crate::engine::wording::joined;
use crate::engine::{Budget, Context, Descriptor, Diagnostic, DiagnosticCode, Dtype, Error, Range, Size, quoted};

/// The steps of work for one run and its peak, which are about a second's worth.
const MAX_STEPS: u64 = 50_000_000;
/// Parts of the names of counts that no tensor's shape confirms.
const UNCONFIRMED: &[&str] = &["chunk", "head", "moe_k", "per_tok", "position", "top", "window"];
/// The tokens with which Whisper's decoder starts: its own start, a language, a task, and whether to give times.
const AUDIO_PROMPT: i64 = 4;

/// What a checkpoint says about its architecture.
pub(crate) enum CheckpointSettings {
    /// The `config.json` of transformers.
    Transformers(Map<String, Value>),
    /// The keys of a GGUF file.
    Gguf(BTreeMap<String, Value>),
}

pub(crate) struct Network {
    pub(super) architecture: Architecture,
    /// What it computes in, unless it is loaded in another type.
    pub dtype: Dtype,
    pub is_gguf: bool,
    /// Whether neither the settings nor the tensors name that type.
    pub is_dtype_assumed: bool,
    pub(super) quantization: Option<Quantization>,
    uses_cache: bool,
    /// The sequences that transformers follows for each one of the batch, as its settings ask.
    pub beams: i64,
    pub(super) has_padding_token: bool,
    /// Why the files may not run as their settings describe.
    pub doubt: Option<Unknown>,
    /// Why it is not known what transformers makes of its quantized weights.
    pub unknown_quantization: Option<Unknown>,
    /// What was taken on trust in reading it.
    pub diagnostics: Vec<Diagnostic>,
}

/// How a runtime serves a network.
#[derive(Clone, Copy)]
pub(crate) struct Serving {
    /// With one kernel for each block and the least cache, or else as transformers does.
    pub is_fused: bool,
    pub dtype: Dtype,
    pub cache_dtype: Dtype,
    /// The most tokens of one prefill step. It is for a fused decoder.
    pub chunk: Option<i64>,
    pub sizes: OptionalSizes,
    /// Whether the inputs are a signature's: they give all of the target at once, and any mask and positions.
    pub is_request: bool,
}

/// The bytes that serving takes beside the weights.
pub(crate) struct Demand {
    /// At its largest.
    pub cache: Size,
    /// The most that is live at once, with the cache as it is by then, is the largest of these.
    pub peaks: Vec<Size>,
}

impl Network {
    /// With no `tensors`, a config is taken at its word. `stored_dtype` is the type that transformers loads them in.
    pub fn of(
        settings: &CheckpointSettings,
        tensors: &BTreeMap<String, Descriptor>,
        stored_dtype: Option<Dtype>,
    ) -> Result<Self, Unknown> {
        match settings {
            CheckpointSettings::Gguf(keys) => {
                let architecture = gguf::read(keys, tensors)?;
                let doubt = (architecture.vocabulary == 0).then(|| "the file has no token_embd.weight".into());
                Ok(Self { is_gguf: true, doubt, ..Self::plain(architecture, Dtype::Float32) })
            }
            CheckpointSettings::Transformers(config) => Self::of_config(config::read(config)?, tensors, stored_dtype),
        }
    }

    fn plain(architecture: Architecture, dtype: Dtype) -> Self {
        Self {
            architecture,
            dtype,
            is_gguf: false,
            is_dtype_assumed: false,
            quantization: None,
            uses_cache: true,
            beams: 1,
            has_padding_token: true,
            doubt: None,
            unknown_quantization: None,
            diagnostics: Vec::new(),
        }
    }

    fn of_config(
        reading: Reading,
        tensors: &BTreeMap<String, Descriptor>,
        stored_dtype: Option<Dtype>,
    ) -> Result<Self, Unknown> {
        let Reading { architecture, mut defaulted, quantization, doubt, uses_cache, beams, has_padding_token, .. } =
            reading;
        let is_computed_in =
            |dtype: &Dtype| matches!(dtype, Dtype::Float16 | Dtype::Bfloat16 | Dtype::Float32 | Dtype::Float64);
        // They differ only where a text part names a type of its own.
        let named =
            stored_dtype.into_iter().chain(reading.dtype.filter(is_computed_in)).max_by_key(|dtype| dtype.bits());
        // transformers writes the type into every config that it saves. gpt-oss was published in bfloat16 without it.
        let is_mxfp4 = quantization.as_ref().is_some_and(|quantization| quantization.method == "mxfp4");
        let dtype = named.unwrap_or(if is_mxfp4 { Dtype::Bfloat16 } else { Dtype::Float32 });
        let stored = Stored::of(tensors);
        let is_quantized = quantization.is_some() || stored.is_packed;
        let mut network =
            Self { quantization, doubt, uses_cache, beams, has_padding_token, ..Self::plain(architecture, dtype) };
        network.is_dtype_assumed = named.is_none();
        network.unknown_quantization = network.unknown_loading(stored.is_packed);

        let tally = network.tally(dtype).map_err(|error| error.to_string())?;
        if stored.has_layers() {
            let forbids_more_layers = defaulted.iter().any(|key| key.ends_with("layers") || key.ends_with("layer"));
            match stored.compare(&network.architecture, &tally, forbids_more_layers) {
                Ok(()) => defaulted.retain(|key| UNCONFIRMED.iter().any(|part| key.contains(part))),
                // A method may pack its matrices in any way.
                Err(difference) if is_quantized => network.doubt = Some(difference),
                Err(difference) => return Err(disagreement(&difference, &defaulted)),
            }
        } else if !tensors.is_empty() {
            let doubt =
                "the checkpoint has none of the layers that config.json describes; name that file to size those";
            network.doubt = Some(doubt.into());
            defaulted.clear();
        }
        network.note_defaults("config.json", &defaulted);
        if tensors.is_empty() {
            network.note_defaults("the config of a tower", &reading.defaulted_in_towers);
            let bounded = network.quantization_method().filter(|_| network.undescribed_weights().is_none());
            let message = "config.json only bounds the packed weights; the checkpoint's folder may give less";
            let bound = bounded.map(|method| Diagnostic::new(DiagnosticCode::QuantizedWeights, method, message));
            network.diagnostics.extend(bound);
        }
        if let Some(class) = reading.unknown_class {
            let loader = if network.generates() { "AutoModelForCausalLM" } else { "AutoModel" };
            let message =
                format!("the class {} is not known, so the model counts as {loader} loads it", quoted(&class));
            network.diagnostics.push(Diagnostic::new(DiagnosticCode::UnknownHead, class, message));
        }
        Ok(network)
    }

    fn note_defaults(&mut self, config: &str, keys: &BTreeSet<&str>) {
        if !keys.is_empty() {
            let keys = joined(keys);
            let message = format!("{config} leaves out {keys}, so transformers' defaults count");
            self.diagnostics.push(Diagnostic::new(DiagnosticCode::ConfigDefaults, keys.to_string(), message));
        }
    }

    pub(super) fn mode(&self, serving: &Serving) -> Mode {
        let quantization = self.quantization.as_ref().filter(|_| !serving.is_fused);
        Mode {
            is_fused: serving.is_fused,
            is_abridged: true,
            decodes: true,
            chunk: serving.chunk,
            repeats_prefill: !self.uses_cache,
            beams: if serving.is_fused { 1 } else { self.beams },
            is_request: serving.is_request,
            kernel: quantization.map_or(Kernel::Plain, |quantization| quantization.kernel),
            dtype: serving.dtype,
            cache_dtype: serving.cache_dtype,
        }
    }

    /// One pass over a request's inputs, with one kernel for each block.
    pub fn one_pass(&self) -> Serving {
        Serving {
            is_fused: true,
            dtype: self.dtype,
            // The file states no dtype for it, and this is llama.cpp's default.
            cache_dtype: if self.is_gguf { Dtype::Float16 } else { self.dtype },
            chunk: None,
            sizes: OptionalSizes { has_prompt: false, has_target: self.takes_target() },
            is_request: true,
        }
    }

    pub(super) fn lengths(&self, cx: &Context, serving: &Serving) -> Result<Lengths, Error> {
        let model = &self.architecture;
        let seq = symbol(SEQ);
        let source = match (model.input, model.context) {
            (Input::Image { .. } | Input::Audio { .. }, Some(positions)) => positions.into(),
            _ => seq.clone(),
        };
        // With no cache, each step reads the whole sequence as a prompt.
        let is_all_prompt = !serving.is_fused && !self.uses_cache;
        if !model.is_encoder_decoder() {
            let total = source.clone();
            let prompt = if serving.sizes.has_prompt && !is_all_prompt { symbol(PROMPT) } else { seq };
            return Ok(Lengths { source, prompt, total });
        }
        let total = match model.target_context {
            _ if serving.sizes.has_target => symbol(TARGET),
            Some(most) if model.input != Input::Tokens => cx.min(&source, &most.into())?,
            _ => seq,
        };
        let prompt = match model.input {
            _ if serving.is_request || is_all_prompt || !self.generates() => total.clone(),
            Input::Audio { .. } => AUDIO_PROMPT.into(),
            Input::Tokens | Input::Image { .. } => Size::ONE,
        };
        Ok(Lengths { source, prompt, total })
    }

    /// Does some work on sizes that are each at least 1.
    pub(super) fn with_context<T>(work: impl FnOnce(&Context) -> Result<T, Error>) -> Result<T, Error> {
        let scope = [BATCH, SEQ, PROMPT, TARGET].map(|name| (name.into(), Range { min: 1, max: None }));
        work(&Context::over(scope.into(), &Budget::new(MAX_STEPS)))
    }

    /// The run that a signature describes.
    pub(super) fn first_pass(&self, cx: &Context, dtype: Dtype, is_abridged: bool) -> Result<Trace, Error> {
        let serving = Serving { dtype, ..self.one_pass() };
        let mode = Mode { is_abridged, decodes: false, ..self.mode(&serving) };
        trace(cx, &self.architecture, mode, &self.lengths(cx, &serving)?)
    }

    pub(super) fn tally(&self, dtype: Dtype) -> Result<Tally, Error> {
        Self::with_context(|cx| Ok(self.first_pass(cx, dtype, true)?.tally))
    }

    pub fn demand(&self, serving: &Serving) -> Result<Demand, Error> {
        Self::with_context(|cx| {
            let (model, mode, lengths) = (&self.architecture, self.mode(serving), self.lengths(cx, serving)?);
            let cache = cache_nbytes(cx, model, mode, &lengths)?;
            let recording = trace(cx, model, mode, &lengths)?.recording;
            let peaks = graph::peak(cx, &recording.graph(serving.is_fused), Precision::Close)?.sums;
            Ok(Demand { cache, peaks })
        })
    }

    /// About what it keeps on the heap.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.architecture.encoder) + size_of_val(&*self.architecture.decoder)
    }

    pub fn generates(&self) -> bool {
        self.architecture.head == Head::NextToken
    }

    pub fn has_decoder(&self) -> bool {
        !self.architecture.decoder.is_empty()
    }

    pub fn is_multimodal(&self) -> bool {
        self.architecture.is_multimodal
    }

    /// Whether a request has tokens for a decoder beside those for its encoder. A classifier's decoder reads the same.
    pub(super) fn takes_target(&self) -> bool {
        self.architecture.is_encoder_decoder() && matches!(self.architecture.head, Head::NextToken | Head::Absent)
    }

    /// The tokens that it chooses among, or 0.
    pub fn choices(&self) -> i64 {
        if self.generates() { self.architecture.vocabulary } else { 0 }
    }

    /// The bytes of the tables that transformers computes as it loads the model.
    pub fn buffer_nbytes(&self) -> i64 {
        let Architecture { style, hidden, context, decoder, .. } = &self.architecture;
        let positions = context.filter(|_| style.table != Table::Absent).unwrap_or(0);
        // GPT-Neo has a triangle of booleans in each layer, and GPT-BigCode one for all.
        let triangles =
            if style.scores == Scores::Float32 { decoder.len() as i64 } else { (style.qkv == Qkv::Fused).into() };
        let sinusoids = if style.table == Table::Sinusoidal { 4 * positions * hidden } else { 0 };
        triangles * positions * positions + sinusoids
    }

    /// For the largest layer of grouped experts: their count, those chosen for a token, and the elements of one.
    pub fn largest_experts(&self) -> Option<[i64; 3]> {
        let model = &self.architecture;
        let experts =
            model.decoder.iter().filter_map(|layer| layer.experts).filter(|_| model.style.routing != Routing::ToAll);
        experts
            .map(|experts| [experts.count, experts.chosen, 3 * experts.width * model.hidden])
            .reduce(|most, other| std::array::from_fn(|place| most[place].max(other[place])))
    }
}

fn disagreement(difference: &str, defaulted: &BTreeSet<&str>) -> Unknown {
    let advice = if defaulted.is_empty() {
        "give the config.json that was saved with it".into()
    } else {
        format!("state {}, which config.json leaves out", joined(defaulted))
    };
    format!("config.json disagrees with the checkpoint: {difference}; {advice}")
}
