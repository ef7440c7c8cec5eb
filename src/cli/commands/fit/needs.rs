//! What a model needs: its weights, and a checkpoint's cache or a graph's activations.

use std::collections::BTreeSet;

use crate::cli::error::{Error, Result};
use crate::engine::{
    self, Budget, Declaration, Descriptor, Dtype, Footprint, Name, Range, Scope, Signature, SignatureSpec, Size,
};
use crate::formats::{Cache, Limits, Model};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Cache,
    Activations,
}

pub(super) struct Needs {
    pub(super) weights: i64,
    /// The part that grows with the sizes.
    pub(super) part: Part,
    /// Its bytes, or why they are not known.
    pub(super) footprint: Result<Footprint, String>,
    /// The symbols that a request sets, in the order of the inputs.
    pub(super) request_symbols: Vec<Name>,
    pub(super) scope: Scope,
    pub(super) context_length: Option<i64>,
    /// What the user should know about the figures.
    pub(super) remarks: Vec<String>,
}

impl Needs {
    pub(super) fn of(model: &Model, limits: &Limits, cache_dtype: Option<Dtype>) -> Result<Self> {
        let weights = model.weight_nbytes()?;
        match (&model.signature, &model.cache) {
            _ if model.is_signature_only => {
                Err(Error::failed("this states a signature and no weights; name the model's own file"))
            }
            (None, _) if !limits.inputs.is_empty() => {
                Err(Error::Usage("a checkpoint has no inputs for --input to replace".into()))
            }
            (Some(_), _) if cache_dtype.is_some() => {
                Err(Error::Usage("--cache-dtype is for a checkpoint; a graph's cache is among its inputs".into()))
            }
            (Some(signature), _) => Ok(Self::of_graph(weights, signature)?),
            (None, Some(Ok(cache))) => {
                let dtype = cache_dtype.or(cache.dtype).unwrap_or_else(|| main_float_dtype(model));
                Ok(Self::of_checkpoint(weights, Ok((cache, dtype)), limits)?)
            }
            (None, cache) => {
                let reason = cache.as_ref().and_then(|cache| cache.as_ref().err());
                let reason = reason.map_or("the file does not describe one", String::as_str);
                Ok(Self::of_checkpoint(weights, Err(reason), limits)?)
            }
        }
    }

    fn new(weights: i64, part: Part, signature: &Signature, footprint: Result<Footprint, String>) -> Self {
        let mut seen = BTreeSet::new();
        let in_inputs =
            signature.inputs.iter().filter_map(|port| port.tensor.as_ref()).flat_map(|tensor| tensor.symbols());
        Self {
            weights,
            part,
            footprint,
            request_symbols: in_inputs.filter(|name| seen.insert(*name)).cloned().collect(),
            scope: signature.scope.clone(),
            context_length: None,
            remarks: Vec::new(),
        }
    }

    fn of_graph(weights: i64, signature: &Signature) -> Result<Self, engine::Error> {
        let footprint = match &signature.peak_nbytes[..] {
            [] => Err("the graph has values whose size is unknown".into()),
            candidates => Ok(Footprint::new(signature, candidates.to_vec()).within_proved_limits(signature)?),
        };
        let remark = "the activations are those of a runtime that neither fuses ops nor keeps spare memory";
        let remarks = vec![remark.into()];
        Ok(Self { remarks, ..Self::new(weights, Part::Activations, signature, footprint) })
    }

    fn of_checkpoint(
        weights: i64,
        cache: Result<(&Cache, Dtype), &str>,
        limits: &Limits,
    ) -> Result<Self, engine::Error> {
        let names = Cache::SYMBOLS.map(Name::from);
        let known = names.iter().map(|name| (name.clone(), Range { min: 1, max: None })).collect();
        engine::check_declared(&known, limits.symbols.iter().map(|limit| limit.name.clone()), "the model")?;
        let symbols = names.iter().cloned().map(Declaration::bare).chain(limits.symbols.iter().cloned()).collect();
        let spec = SignatureSpec { symbols, constraints: limits.constraints.clone(), ..Default::default() };
        let signature = spec.build(&Budget::default())?;
        let footprint = match cache {
            Ok((cache, dtype)) => Ok(Footprint::new(&signature, vec![cache_nbytes(cache, dtype)?])),
            Err(reason) => Err(reason.into()),
        };
        let mut needs =
            Self { request_symbols: names.into(), ..Self::new(weights, Part::Cache, &signature, footprint) };
        if let Ok((cache, dtype)) = cache {
            needs.context_length = cache.context_length;
            needs.remarks.push(match cache.widths.len() {
                0 => "this model caches no keys or values".into(),
                _ => format!("the cache holds {dtype}; --cache-dtype sets another"),
            });
            needs.remarks.extend(cache.has_other_state.then(|| "the state of recurrent layers is not counted".into()));
        }
        needs.remarks.push("activations are not counted, so what fits here is an upper limit".into());
        Ok(needs)
    }
}

fn cache_nbytes(cache: &Cache, dtype: Dtype) -> Result<Size, engine::Error> {
    let [batch, seq] = Cache::SYMBOLS;
    let mut terms = vec!["0".to_owned()];
    for (kept, &width) in &cache.widths {
        let tokens = kept.map_or(seq.into(), |kept| format!("min({seq}, {kept})"));
        terms.push(format!("{}*{batch}*{tokens}", Descriptor::new(dtype, &[width])?.nbytes()?));
    }
    terms.join(" + ").parse()
}

/// What transformers computes in where the config does not say: the dtype of most of the weights.
fn main_float_dtype(model: &Model) -> Dtype {
    let elements_of = |dtype: &Dtype| {
        let tensors = model.tensors.values().filter(|tensor| tensor.dtype() == *dtype);
        tensors.filter_map(|tensor| tensor.numel().ok()?.as_int()).fold(0, i64::saturating_add)
    };
    [Dtype::Float64, Dtype::Float16, Dtype::Bfloat16, Dtype::Float32]
        .into_iter()
        .max_by_key(elements_of)
        .unwrap_or(Dtype::Float32)
}
