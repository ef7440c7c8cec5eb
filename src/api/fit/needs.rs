//! What a model needs in one runtime: its parts as formulas, and the sizes at which they hold.

use std::collections::BTreeSet;

use super::request::FitRequest;
use super::runtime::Runtime;
use crate::api::model::{Model, ModelError};
use crate::engine::memory::{Cache, CheckpointSettings, ContextLength, Part, Parts};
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
            return Err(ModelError::no_answer("this states a signature and no weights; name the model's own file"));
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
        let estimate = match (runtime, &model.signature) {
            (Runtime::Ideal, Some(signature)) => ideal_graph(weights, signature)?,
            (Runtime::Ideal, None) => ideal_checkpoint(weights, model.settings.as_ref(), request)?,
        };
        Ok(match &model.signature {
            Some(signature) => Self::of_graph(estimate, signature)?,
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
            footprint: Footprint::new(&signature, parts.beside_weights()?),
            parts,
            context_length: context_length.map(|tokens| ContextLength { symbol: seq.clone(), tokens }),
            request_symbols: vec![batch, seq],
            scope: signature.scope,
            diagnostics,
        })
    }
}

fn ideal_graph(weights: &Weights, signature: &Signature) -> Result<Estimate, Error> {
    let activations = if signature.peak_nbytes.is_empty() {
        Part::Unknown("the graph has values whose size is unknown".into())
    } else {
        Part::Bytes(signature.peak_nbytes.clone())
    };
    let cache = Part::LeftOut("among the activations");
    let assumption = "the activations are those of a runtime that neither fuses ops nor keeps spare memory";
    Ok(Estimate {
        parts: Parts { weights: weights.nbytes()?, cache, activations, overhead: Part::of(0) },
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
        let message = format!("the cache holds {dtype}; --cache-dtype sets another");
        diagnostics.push(Diagnostic::new(DiagnosticCode::CacheDtype, dtype.name(), message));
    }
    if cache.has_other_state {
        let message = "the state of recurrent layers is not counted";
        diagnostics.push(Diagnostic::new(DiagnosticCode::StateNotCounted, "", message));
    }
    diagnostics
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
