//! What a model needs in one runtime: its parts as formulas, and the sizes at which they hold.

use std::collections::BTreeSet;

use super::checkpoint::{self, about_cache_dtype};
use super::request::FitRequest;
use super::runtime::Runtime;
use crate::api::model::{Model, ModelError};
use crate::engine::checkpoint::{BATCH, CheckpointSettings, Network, PROMPT, SEQ, TARGET};
use crate::engine::memory::llama_cpp::{CACHE_DTYPES, DEFAULT_CHUNK, LlamaCpp, MAX_CHUNK};
use crate::engine::memory::{ContextLength, Parts, onnxruntime, pytorch};
use crate::engine::{
    Budget, Declaration, Diagnostic, DiagnosticCode, Dtype, Error, Footprint, Name, Range, Scope, Signature,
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
        if model.is_checkpoint() {
            return Self::of_checkpoint(model, runtime, request);
        }
        let (Some(weights), Some(signature)) = (&model.weights, &model.signature) else {
            return Err(ModelError::no_answer(
                "this states a signature and no weights; name the model's own file, or each step of an ensemble",
            ));
        };
        if request.cache_dtype.is_some() {
            return Err(ModelError::Misuse(
                "--cache-dtype is for a checkpoint; a graph's cache is among its inputs".into(),
            ));
        }
        check_options(model, runtime, request)?;
        let estimate = match runtime {
            Runtime::OnnxRuntime => in_onnxruntime(model, weights)?,
            Runtime::PyTorch => in_pytorch(model, weights)?,
            Runtime::Transformers | Runtime::LlamaCpp | Runtime::Ideal => ideal_graph(weights, signature)?,
        };
        Ok(Self::of_graph(estimate, signature)?)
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

    fn of_checkpoint(model: &Model, runtime: Runtime, request: &FitRequest) -> Result<Self, ModelError> {
        check_options(model, runtime, request)?;
        if !request.overrides.inputs.is_empty() {
            return Err(ModelError::Misuse("--input is not for fitting a checkpoint; bound its sizes instead".into()));
        }
        let network = model.network.as_ref().and_then(|network| network.as_ref().ok());
        let (Estimate { parts, context_length, diagnostics }, limits) = match &model.weights {
            Some(weights) if runtime == Runtime::LlamaCpp => {
                (in_llama_cpp(model, weights, request)?, LlamaCpp::limits()?.into())
            }
            _ => {
                let (parts, diagnostics) = checkpoint::sized(model, runtime, request)?;
                let estimate =
                    Estimate { parts, context_length: network.and_then(Network::context_length), diagnostics };
                (estimate, network.map(Network::limits).transpose()?.unwrap_or_default())
            }
        };
        // llama.cpp has limits of its own, so the network's do not bound its sizes.
        let signature = checkpoint_signature(network.filter(|_| runtime != Runtime::LlamaCpp), request)?;
        let is_free = |name: &str| !request.mentions(name) || request.largest.as_deref() == Some(name);
        // Where nothing is said of `seq`, the answer is a trade over it, which ends at the context by itself.
        let has_long_prompt =
            request.bindings.get(PROMPT).zip(context_length).is_some_and(|(&prompt, most)| prompt > most);
        let is_traded = !request.mentions(SEQ)
            && !has_long_prompt
            && is_free(BATCH)
            && request.largest.as_deref().is_none_or(|name| name == BATCH);
        let limits = limits
            .into_iter()
            .filter(|limit| runtime == Runtime::LlamaCpp || !is_traded || !limit.condition.symbols().contains(SEQ));
        let request_symbols =
            [BATCH, SEQ, PROMPT, TARGET].into_iter().filter(|name| signature.scope.contains_key(*name));
        Ok(Self {
            footprint: Footprint::new(&signature, parts.beside_weights()?).with_plan(parts.plan()).with_limits(limits),
            parts,
            context_length: context_length.map(|tokens| ContextLength { symbol: SEQ.into(), tokens }),
            request_symbols: request_symbols.map(Name::from).collect(),
            scope: signature.scope,
            diagnostics,
        })
    }
}

fn check_options(model: &Model, runtime: Runtime, request: &FitRequest) -> Result<(), ModelError> {
    if request.dtype.is_some() && !model.is_for_transformers() {
        return Err(ModelError::Misuse(
            "--dtype is for safetensors; this format is loaded in the types that it stores, so convert the file".into(),
        ));
    }
    if request.chunk.is_some() && !(model.is_checkpoint() && matches!(runtime, Runtime::LlamaCpp | Runtime::Ideal)) {
        return Err(ModelError::Misuse(format!(
            "--chunk is for llama.cpp, or a checkpoint with --runtime ideal, and the runtime is {}",
            runtime.name()
        )));
    }
    Ok(())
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

/// A signature with no ports, which holds a checkpoint's sizes under the user's ranges and constraints.
fn checkpoint_signature(network: Option<&Network>, request: &FitRequest) -> Result<Signature, Error> {
    let mut symbols = match network {
        Some(network) => network.symbols(request.optional_sizes()),
        None => {
            let optional = [PROMPT, TARGET].into_iter().filter(|name| request.mentions(name));
            [BATCH, SEQ].into_iter().chain(optional).map(|name| Declaration::bare(name.into())).collect()
        }
    };
    let known: Scope = symbols.iter().map(|symbol| (symbol.name.clone(), Range::ANY)).collect();
    check_declared(&known, request.overrides.symbols.iter().map(|symbol| symbol.name.clone()), "the model")?;
    symbols.extend(request.overrides.symbols.iter().cloned());
    let mut constraints = request.overrides.constraints.clone();
    constraints.extend(known.contains_key(PROMPT).then(|| format!("{PROMPT} <= {SEQ}")));
    SignatureSpec { symbols, constraints, ..Default::default() }.build(&Budget::default())
}
