//! What a checkpoint needs in the runtimes that run its network: transformers, and the ideal one.

use super::request::FitRequest;
use super::runtime::Runtime;
use crate::api::model::{Model, ModelError};
use crate::engine::checkpoint::{Network, OptionalSizes, PROMPT, Serving, TARGET};
use crate::engine::memory::{Part, Parts, Transformers};
use crate::engine::{Diagnostic, DiagnosticCode, Dtype};

/// The parts, and the notes on them.
type Sizing = (Parts, Vec<Diagnostic>);

impl FitRequest {
    pub(super) fn mentions(&self, symbol: &str) -> bool {
        self.bindings.contains_key(symbol) || self.largest.as_deref() == Some(symbol) || self.overrides.mentions(symbol)
    }

    pub(super) fn optional_sizes(&self) -> OptionalSizes {
        OptionalSizes { has_prompt: self.mentions(PROMPT), has_target: self.mentions(TARGET) }
    }
}

/// `runtime` is transformers or the ideal one. Weights that are not known count as 0.
pub(super) fn sized(model: &Model, runtime: Runtime, request: &FitRequest) -> Result<Sizing, ModelError> {
    let weights = model.weight_nbytes_as(request.dtype)?.unwrap_or(0);
    let mut notes: Vec<_> = model.weights.iter().flat_map(|weights| &weights.assumptions).cloned().collect();
    let network = match &model.network {
        Some(Ok(network)) => network,
        unknown => {
            let reason = unknown.iter().find_map(|network| network.as_ref().err()).cloned().unwrap_or_default();
            let unknown = || Part::Unknown(format!("{reason}; export the model to ONNX to size it"));
            return Ok((Parts { weights, cache: unknown(), activations: unknown(), overhead: unknown() }, notes));
        }
    };
    let (parts, mut own_notes) = if runtime == Runtime::Transformers {
        in_transformers(model, network, weights, request)?
    } else {
        in_ideal(network, weights, request)?
    };
    if network.is_multimodal() {
        let message = "images and sound are left out: their towers count only as weights";
        own_notes.push(Diagnostic::new(DiagnosticCode::TextOnly, "", message));
    }
    if network.is_dtype_assumed && request.dtype.is_none() {
        let message = format!("config.json names no dtype, so {} counts; --dtype sets another", network.dtype);
        own_notes.push(Diagnostic::new(DiagnosticCode::ConfigDefaults, "dtype", message));
    }
    own_notes.append(&mut notes);
    Ok((parts, own_notes))
}

fn in_transformers(model: &Model, network: &Network, weights: i64, request: &FitRequest) -> Result<Sizing, ModelError> {
    let dtype = request.dtype.unwrap_or(network.dtype);
    // transformers makes up the weights that a checkpoint lacks, such as a head's, and may unpack quantized ones.
    let added = network.loaded_nbytes(dtype)?.map_or(0, |loaded| (loaded - weights).max(0));
    let copies = model.weights.as_ref().map(|weights| weights.stored_copies_nbytes(request.dtype)).transpose()?;
    let unlisted = added.saturating_add(copies.unwrap_or(0));
    let parts = Transformers { network, dtype }.parts(weights, unlisted, request.optional_sizes())?;

    let call = match (network.generates(), network.beams) {
        (false, _) => "a forward pass".into(),
        (true, 1) => "generate with one beam".into(),
        (true, beams) => format!("generate with the {beams} beams of its settings"),
    };
    let message = format!("for {call} in {dtype} on one GPU, with a padded batch; the overhead is an estimate");
    let mut notes = vec![Diagnostic::new(DiagnosticCode::TransformersCall, dtype.name(), message)];
    if let Some(method) = network.quantization_method()
        && network.may_unpack()
        && network.unknown_quantization.is_none()
    {
        let message = format!(
            "transformers may unpack weights of {method} to {dtype}, so the overhead has {} MiB for that; \
             --runtime ideal keeps them packed",
            added >> 20
        );
        notes.push(Diagnostic::new(DiagnosticCode::QuantizedWeights, method, message));
    }
    if request.cache_dtype.is_some_and(|asked| asked != dtype) {
        let message = format!("transformers caches in {dtype}, as it computes; --cache-dtype is for --runtime ideal");
        notes.push(Diagnostic::new(DiagnosticCode::CacheDtype, dtype.name(), message));
    }
    Ok((parts, notes))
}

fn in_ideal(network: &Network, weights: i64, request: &FitRequest) -> Result<Sizing, ModelError> {
    if request.chunk.is_some_and(|tokens| tokens < 1) {
        return Err(ModelError::Misuse("--chunk takes at least 1 token".into()));
    }
    let usual = network.one_pass();
    let serving = Serving {
        dtype: request.dtype.unwrap_or(usual.dtype),
        cache_dtype: request.cache_dtype.or(request.dtype).unwrap_or(usual.cache_dtype),
        chunk: request.chunk,
        sizes: request.optional_sizes(),
        is_request: false,
        ..usual
    };
    let demand = network.demand(&serving)?;
    let parts =
        Parts { weights, cache: Part::of(demand.cache), activations: Part::Rest(demand.peaks), overhead: Part::of(0) };
    let about_cache = if network.has_decoder() {
        about_cache_dtype(serving.cache_dtype)
    } else {
        Diagnostic::new(DiagnosticCode::NoCache, "", "this model caches no keys or values")
    };
    let floor = "this is a floor, with one kernel for each block and no spare memory; a real runtime takes more";
    Ok((parts, vec![about_cache, Diagnostic::new(DiagnosticCode::IdealRuntime, "", floor)]))
}

pub(super) fn about_cache_dtype(dtype: Dtype) -> Diagnostic {
    let message = format!("the cache holds {dtype}; --cache-dtype sets another");
    Diagnostic::new(DiagnosticCode::CacheDtype, dtype.name(), message)
}
