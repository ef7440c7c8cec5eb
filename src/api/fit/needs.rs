//! What a model needs: its weights, and a checkpoint's cache or a graph's activations.

use std::collections::BTreeSet;

use crate::api::model::{Model, ModelError};
use crate::engine::memory::{Cache, CheckpointSettings};
use crate::engine::{
    Budget, Declaration, Diagnostic, DiagnosticCode, Dtype, Error, Footprint, Name, Overrides, Range, Scope, Signature,
    SignatureSpec, check_declared,
};
use crate::formats::Weights;

/// The part of a model's memory that grows with its sizes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GrowingPart {
    Cache,
    Activations,
}

pub(super) struct Needs {
    pub(super) weights: i64,
    pub(super) part: GrowingPart,
    /// The bytes of the growing part, or why they are not known.
    pub(super) footprint: Result<Footprint, String>,
    /// The symbols that a request sets, in the order of the inputs.
    pub(super) request_symbols: Vec<Name>,
    pub(super) scope: Scope,
    pub(super) context_length: Option<i64>,
    /// What the figures assume, and what they leave out.
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl Needs {
    pub(super) fn of(model: &Model, overrides: &Overrides, cache_dtype: Option<Dtype>) -> Result<Self, ModelError> {
        let Some(weights) = &model.weights else {
            return Err(ModelError::no_answer("this states a signature and no weights; name the model's own file"));
        };
        match &model.signature {
            Some(_) if cache_dtype.is_some() => {
                Err(ModelError::Misuse("--cache-dtype is for a checkpoint; a graph's cache is among its inputs".into()))
            }
            Some(signature) => Ok(Self::of_graph(weights, signature)?),
            None if !overrides.inputs.is_empty() => {
                Err(ModelError::Misuse("a checkpoint has no inputs for --input to replace".into()))
            }
            None => Ok(Self::of_checkpoint(weights, model.settings.as_ref(), overrides, cache_dtype)?),
        }
    }

    fn of_graph(weights: &Weights, signature: &Signature) -> Result<Self, Error> {
        let footprint = if signature.peak_nbytes.is_empty() {
            Err("the graph has values whose size is unknown".into())
        } else {
            Ok(Footprint::new(signature, signature.peak_nbytes.clone()).within_proved_limits(signature)?)
        };
        let mut seen = BTreeSet::new();
        let in_inputs = signature.inputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.symbols());
        let assumption = "the activations are those of a runtime that neither fuses ops nor keeps spare memory";
        Ok(Self {
            weights: weights.nbytes()?,
            part: GrowingPart::Activations,
            footprint,
            request_symbols: in_inputs.filter(|name| seen.insert(*name)).cloned().collect(),
            scope: signature.scope.clone(),
            context_length: None,
            diagnostics: vec![Diagnostic::new(DiagnosticCode::IdealRuntime, "", assumption)],
        })
    }

    fn of_checkpoint(
        weights: &Weights,
        settings: Option<&Result<CheckpointSettings, String>>,
        overrides: &Overrides,
        cache_dtype: Option<Dtype>,
    ) -> Result<Self, Error> {
        let signature = checkpoint_signature(overrides)?;
        let cache = match settings {
            Some(Ok(settings)) => settings.cache(),
            Some(Err(reason)) => Err(reason.clone()),
            None => Err("the file does not describe one".into()),
        };
        let mut context_length = None;
        let mut diagnostics = Vec::new();
        let footprint = match cache {
            Ok(cache) => {
                let dtype = cache_dtype.or(cache.dtype).unwrap_or_else(|| main_float_dtype(weights));
                context_length = cache.context_length;
                diagnostics = about_cache(&cache, dtype);
                Ok(Footprint::new(&signature, vec![cache.nbytes(dtype)?]))
            }
            Err(reason) => Err(reason),
        };
        let omission = "activations are not counted, so what fits here is an upper limit";
        diagnostics.push(Diagnostic::new(DiagnosticCode::ActivationsNotCounted, "", omission));
        Ok(Self {
            weights: weights.nbytes()?,
            part: GrowingPart::Cache,
            footprint,
            request_symbols: Cache::SYMBOLS.map(Name::from).into(),
            scope: signature.scope,
            context_length,
            diagnostics,
        })
    }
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
