//! What a model needs in one runtime: its parts as formulas, and the sizes at which they hold.

use std::collections::BTreeSet;

use super::request::FitRequest;
use super::runtime::Runtime;
use crate::api::model::{Model, ModelError};
use crate::engine::memory::llama_cpp::{CACHE_DTYPES, DEFAULT_CHUNK, LlamaCpp, MAX_CHUNK};
use crate::engine::memory::{Cache, CheckpointSettings, ContextLength, Part, Parts, onnxruntime, pytorch};
use crate::engine::{
    Budget, Declaration, Diagnostic, DiagnosticCode, Dtype, Error, Footprint, Name, Overrides, Range, Scope, Signature,
    SignatureSpec, check_declared,
};
use crate::formats::Weights;

pub(super) struct Needs {
    pub(super) parts: Parts,
    /// The bytes beside the weights, at the sizes where the model runs.
    pub(super) footprint: Footprint,
    /// The symbols that a request sets, in the order of the inputs.
    pub(super) request_symbols: Vec<Name>,
    pub(super) scope: Scope,
    pub(super) context_length: Option<ContextLength>,
    /// What the figures assume, and what they leave out.
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// What a runtime says of one model.
struct Estimate {
    parts: Parts,
    /// In tokens. A graph has none, since its signature has its limits.
    context_length: Option<i64>,
    diagnostics: Vec<Diagnostic>,
}

impl Needs {
    /// The runtime is one that loads the model.
    pub(super) fn of(model: &Model, runtime: Runtime, request: &FitRequest) -> Result<Self, ModelError> {
        let Some(weights) = &model.weights else {
            return Err(ModelError::no_answer(
                "this states a signature and no weights; name the model's own file, or each step of an ensemble",
            ));
        };
        if model.signature.is_some() && request.cache_dtype.is_some() {
            return Err(ModelError::Misuse(
                "--cache-dtype is for a checkpoint; a graph's cache is among its inputs".into(),
            ));
        }
        if request.dtype.is_some() && !weights.is_safetensors() {
            return Err(ModelError::Misuse(
                "--dtype is for safetensors; this format is loaded in the types that it stores, so convert the file"
                    .into(),
            ));
        }
        if model.signature.is_none() && !request.overrides.inputs.is_empty() {
            return Err(ModelError::Misuse("a checkpoint has no inputs for --input to replace".into()));
        }
        if request.chunk.is_some() && runtime != Runtime::LlamaCpp {
            return Err(ModelError::Misuse(format!("--chunk is for llama.cpp, and the runtime is {}", runtime.name())));
        }
        let estimate = match (runtime, &model.signature) {
            (Runtime::OnnxRuntime, _) => in_onnxruntime(model, weights)?,
            (Runtime::PyTorch, _) => in_pytorch(model, weights)?,
            (Runtime::LlamaCpp, _) => in_llama_cpp(model, weights, request)?,
            (Runtime::Ideal, Some(signature)) => ideal_graph(weights, signature)?,
            (Runtime::Ideal, None) => ideal_checkpoint(weights, model.settings.as_ref(), request)?,
        };
        Ok(match &model.signature {
            Some(signature) => Self::of_graph(estimate, signature)?,
            None if runtime == Runtime::LlamaCpp => {
                let needs = Self::of_checkpoint(estimate, &request.overrides)?;
                Self { footprint: needs.footprint.with_limits(LlamaCpp::limits()?), ..needs }
            }
            None => Self::of_checkpoint(estimate, &request.overrides)?,
        })
    }

    fn of_graph(Estimate { parts, diagnostics, .. }: Estimate, signature: &Signature) -> Result<Self, Error> {
        let mut seen = BTreeSet::new();
        let in_inputs = signature.inputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.symbols());
        Ok(Self {
            footprint: Footprint::new(signature, parts.beside_weights()?).within_proved_limits(signature)?,
            parts,
            request_symbols: in_inputs.filter(|name| seen.insert(*name)).cloned().collect(),
            scope: signature.scope.clone(),
            context_length: None,
            diagnostics,
        })
    }

    fn of_checkpoint(estimate: Estimate, overrides: &Overrides) -> Result<Self, Error> {
        let Estimate { parts, context_length, diagnostics } = estimate;
        let signature = checkpoint_signature(overrides)?;
        let [batch, seq] = Cache::SYMBOLS.map(Name::from);
        Ok(Self {
            footprint: Footprint::new(&signature, parts.beside_weights()?).with_plan(parts.plan()),
            parts,
            context_length: context_length.map(|tokens| ContextLength { symbol: seq.clone(), tokens }),
            request_symbols: vec![batch, seq],
            scope: signature.scope,
            diagnostics,
        })
    }
}

fn in_onnxruntime(model: &Model, weights: &Weights) -> Result<Estimate, ModelError> {
    let (Some(signature), Some(loading_nbytes)) = (&model.signature, &model.loading_nbytes) else {
        return Err(ModelError::no_answer("the model has no ONNX graph"));
    };
    Ok(Estimate {
        parts: Parts::of_loaded_graph(weights.nbytes()?, signature, loading_nbytes)?
            .times(model.instances.unwrap_or(1))?,
        context_length: None,
        diagnostics: onnxruntime::assumptions(model.instances),
    })
}

fn in_pytorch(model: &Model, weights: &Weights) -> Result<Estimate, ModelError> {
    let (Some(signature), Some(loading_nbytes)) = (&model.signature, &model.eager_loading_nbytes) else {
        return Err(ModelError::no_answer("the model is no exported program"));
    };
    let parts = Parts::of_loaded_graph(weights.nbytes()?, signature, loading_nbytes)?;
    Ok(Estimate { parts, context_length: None, diagnostics: vec![pytorch::heap_holes()] })
}

fn ideal_graph(weights: &Weights, signature: &Signature) -> Result<Estimate, Error> {
    let assumption = "the activations are those of a runtime that neither fuses ops nor keeps spare memory";
    Ok(Estimate {
        parts: Parts::of_live_tensors(weights.nbytes()?, signature),
        context_length: None,
        diagnostics: vec![Diagnostic::new(DiagnosticCode::IdealRuntime, "", assumption)],
    })
}

fn ideal_checkpoint(
    weights: &Weights,
    settings: Option<&Result<CheckpointSettings, String>>,
    request: &FitRequest,
) -> Result<Estimate, Error> {
    let cache = match settings {
        Some(Ok(settings)) => settings.cache(),
        Some(Err(reason)) => Err(reason.clone()),
        None => Err("the file does not describe one".into()),
    };
    let mut context_length = None;
    let mut diagnostics = Vec::new();
    let cache = match cache {
        Ok(cache) => {
            let dtype =
                request.cache_dtype.or(request.dtype).or(cache.dtype).unwrap_or_else(|| main_float_dtype(weights));
            context_length = cache.context_length;
            diagnostics = about_cache(&cache, dtype);
            Part::of(cache.nbytes(dtype)?)
        }
        Err(reason) => Part::Unknown(reason),
    };
    diagnostics.extend(weights.assumptions.iter().cloned());
    let omission = "activations are not counted, so what fits here is an upper limit";
    diagnostics.push(Diagnostic::new(DiagnosticCode::ActivationsNotCounted, "", omission));
    let activations = Part::LeftOut("not counted");
    let parts = Parts { weights: weights.nbytes_as(request.dtype)?, cache, activations, overhead: Part::of(0) };
    Ok(Estimate { parts, context_length, diagnostics })
}

fn in_llama_cpp(model: &Model, weights: &Weights, request: &FitRequest) -> Result<Estimate, ModelError> {
    let Some(Ok(CheckpointSettings::Gguf(keys))) = &model.settings else {
        return Err(ModelError::Misuse("llama.cpp loads only GGUF".into()));
    };
    let cache_dtype = request.cache_dtype.unwrap_or(Dtype::Float16);
    if !CACHE_DTYPES.contains(&cache_dtype) {
        let names: Vec<_> = CACHE_DTYPES.iter().map(|dtype| dtype.short_name()).collect();
        let message = format!("llama.cpp has no cache of {cache_dtype}; --cache-dtype takes {}", names.join(", "));
        return Err(ModelError::Misuse(message));
    }
    let chunk = request.chunk.unwrap_or(DEFAULT_CHUNK);
    if !(1..=MAX_CHUNK).contains(&chunk) {
        return Err(ModelError::Misuse(format!("--chunk takes from 1 to {MAX_CHUNK} tokens")));
    }
    let context = LlamaCpp { keys, tensors: &weights.tensors, cache_dtype, chunk };
    let flags = format!("this is llama.cpp on a CPU, with -c batch*seq -np batch -ub {chunk}");
    let diagnostics = vec![Diagnostic::new(DiagnosticCode::LlamaCppFlags, "", flags), about_cache_dtype(cache_dtype)];
    Ok(Estimate { parts: context.parts(weights.nbytes()?)?, context_length: context.context_length(), diagnostics })
}

/// A signature with no ports, which holds the cache's symbols under the user's ranges and constraints.
fn checkpoint_signature(overrides: &Overrides) -> Result<Signature, Error> {
    let names = Cache::SYMBOLS.map(Name::from);
    let known = names.iter().map(|name| (name.clone(), Range { min: 1, max: None })).collect();
    check_declared(&known, overrides.symbols.iter().map(|symbol| symbol.name.clone()), "the model")?;
    let symbols = names.into_iter().map(Declaration::bare).chain(overrides.symbols.iter().cloned()).collect();
    SignatureSpec { symbols, constraints: overrides.constraints.clone(), ..Default::default() }
        .build(&Budget::default())
}

fn about_cache(cache: &Cache, dtype: Dtype) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    if cache.widths.is_empty() {
        diagnostics.push(Diagnostic::new(DiagnosticCode::NoCache, "", "this model caches no keys or values"));
    } else {
        diagnostics.push(about_cache_dtype(dtype));
    }
    if cache.has_other_state {
        let message = "the state of recurrent layers is not counted";
        diagnostics.push(Diagnostic::new(DiagnosticCode::StateNotCounted, "", message));
    }
    diagnostics
}

fn about_cache_dtype(dtype: Dtype) -> Diagnostic {
    let message = format!("the cache holds {dtype}; --cache-dtype sets another");
    Diagnostic::new(DiagnosticCode::CacheDtype, dtype.name(), message)
}

/// The dtype of most of the weights. transformers computes in it where the config names none.
fn main_float_dtype(weights: &Weights) -> Dtype {
    let elements_of = |dtype: &Dtype| {
        let tensors = weights.tensors.values().filter(|tensor| tensor.dtype() == *dtype);
        tensors.filter_map(|tensor| tensor.numel().ok()?.as_int()).fold(0, i64::saturating_add)
    };
    [Dtype::Float64, Dtype::Float16, Dtype::Bfloat16, Dtype::Float32]
        .into_iter()
        .max_by_key(elements_of)
        .unwrap_or(Dtype::Float32)
}
