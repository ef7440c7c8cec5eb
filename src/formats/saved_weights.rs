//! Weights as an import keeps them. The names of these fields are stored, so they never change.

use serde::{Deserialize, Serialize};

use super::casts::Casts;
use super::error::Problem;
use super::weights::Weights;
use crate::engine::checkpoint::CheckpointSettings;
use crate::engine::{self, Diagnostic, DiagnosticCode, Dtype, Quantity, Totals};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct SavedWeights {
    /// Each one's name, dtype and shape.
    tensors: Vec<(String, String, Vec<i64>)>,
    unnamed_count: i64,
    unnamed_numel: i64,
    /// Only a lower bound if there are strings among them.
    unnamed_nbytes: i64,
    has_unnamed_strings: bool,
    without_own_bytes: Vec<String>,
    payload_nbytes: u64,
    is_safetensors: bool,
    loading_dtype: Option<String>,
    assumptions: SavedDiagnostics,
}

impl SavedWeights {
    pub(crate) fn of(weights: &Weights) -> Result<Self, engine::Error> {
        // With every field named, a new one cannot be forgotten.
        let Weights { tensors, unnamed, without_own_bytes, payload_nbytes, casts, assumptions } = weights;
        let mut saved_tensors = Vec::with_capacity(tensors.len());
        for (name, tensor) in tensors {
            saved_tensors.push((name.clone(), tensor.dtype().name().into(), tensor.sizes()?.to_vec()));
        }
        Ok(Self {
            tensors: saved_tensors,
            unnamed_count: unnamed.count,
            unnamed_numel: unnamed.numel.bounds.lower.unwrap_or_default(),
            unnamed_nbytes: unnamed.nbytes.bounds.lower.unwrap_or_default(),
            has_unnamed_strings: unnamed.nbytes.exact.is_none(),
            without_own_bytes: without_own_bytes.iter().cloned().collect(),
            payload_nbytes: payload_nbytes.unsigned_abs(),
            is_safetensors: casts.is_some(),
            loading_dtype: weights.loading_dtype().map(|dtype| dtype.name().into()),
            assumptions: SavedDiagnostics::of(assumptions),
        })
    }

    pub(crate) fn restore(self, settings: Option<&CheckpointSettings>) -> Result<Weights, Problem> {
        let mut weights = Weights::default();
        for (name, dtype, shape) in self.tensors {
            weights.add(name, dtype.parse()?, &shape)?;
        }
        let mut unnamed_nbytes = Quantity::from(self.unnamed_nbytes);
        if self.has_unnamed_strings {
            (unnamed_nbytes.exact, unnamed_nbytes.bounds.upper) = (None, None);
        }
        // No count of tensors that is added to this one can then overflow.
        let unnamed_count = self.unnamed_count.clamp(0, u32::MAX.into());
        weights.unnamed = Totals::counted(unnamed_count, self.unnamed_numel, unnamed_nbytes);
        weights.without_own_bytes.extend(self.without_own_bytes);
        weights.add_payload(self.payload_nbytes)?;
        weights.assumptions = self.assumptions.restore();
        if self.is_safetensors {
            let loading_dtype = self.loading_dtype.map(|name| name.parse::<Dtype>()).transpose()?;
            weights.casts = Some(Box::new(match settings {
                Some(CheckpointSettings::Transformers(config)) => Casts::of(config, loading_dtype.into_iter()),
                Some(CheckpointSettings::Gguf(_)) | None => Casts::default(),
            }));
        }
        Ok(weights)
    }
}

/// Each one's code, subject and message.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct SavedDiagnostics(Vec<(String, String, String)>);

impl SavedDiagnostics {
    pub(crate) fn of(diagnostics: &[Diagnostic]) -> Self {
        Self(diagnostics.iter().map(|one| (one.code().into(), one.subject.clone(), one.message.clone())).collect())
    }

    /// Those with a code of a later release are left out.
    pub(crate) fn restore(self) -> Vec<Diagnostic> {
        let known = |(code, subject, message): (String, String, String)| {
            Some(Diagnostic::new(DiagnosticCode::named(&code)?, subject, message))
        };
        self.0.into_iter().filter_map(known).collect()
    }
}
