//! The answer of `fit`.

use std::collections::BTreeSet;

use super::needs::GrowingPart;
use crate::api::model::ModelError;
use crate::engine::memory::FitOutcome;
use crate::engine::onnx::Unbounded;
use crate::engine::{Capacity, Diagnostic, Name, Size};

pub(crate) struct FitReport<'a> {
    pub(crate) memory: i64,
    pub(crate) weights: i64,
    pub(crate) part: GrowingPart,
    /// The growing part is the largest of these. Empty if it is not known.
    pub(crate) formulas: Vec<Size>,
    /// The error says why the growing part is not known.
    pub(crate) outcome: Result<FitOutcome, String>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The model's sizes that the data decides and nothing bounds.
    pub(super) unbounded: &'a [Unbounded],
}

impl FitReport<'_> {
    /// The error says why there is no verdict.
    pub(crate) fn fits(&self) -> Result<bool, ModelError> {
        if self.weights > self.memory {
            return Ok(false);
        }
        match &self.outcome {
            Ok(FitOutcome::Verdict { fits, .. }) => Ok(*fits),
            Ok(FitOutcome::Largest { capacity, .. }) => Ok(*capacity != Capacity::Nothing),
            Ok(FitOutcome::Trade { rows, .. }) => Ok(!rows.is_empty()),
            Ok(FitOutcome::Unbounded(symbols)) => Err(self.no_bound(symbols)),
            Err(reason) => Err(ModelError::no_answer(match self.part {
                GrowingPart::Cache => format!("the cache is not known: {reason}"),
                GrowingPart::Activations => format!("the activations are not known: {reason}"),
            })),
        }
    }

    /// The bytes of the growing part at the sizes of the answer.
    pub(crate) fn growing_bytes(&self) -> Option<i64> {
        match self.outcome {
            Ok(FitOutcome::Verdict { bytes, .. }) => Some(bytes),
            Ok(FitOutcome::Largest { bytes, .. }) => bytes,
            Ok(FitOutcome::Trade { .. } | FitOutcome::Unbounded(_)) | Err(_) => None,
        }
    }

    pub(crate) fn total_bytes(&self) -> Option<i64> {
        self.growing_bytes()?.checked_add(self.weights)
    }

    /// The bytes of the growing part as one expression.
    pub(crate) fn formula(&self) -> Option<String> {
        match &self.formulas[..] {
            [] => None,
            [only] => Some(only.to_string()),
            several => Some(format!("max({})", several.iter().map(Size::to_string).collect::<Vec<_>>().join(", "))),
        }
    }

    /// Tells the user which of the symbols to bound.
    fn no_bound(&self, symbols: &BTreeSet<Name>) -> ModelError {
        // Only an ONNX graph says which node makes each size.
        let from_nodes = self.unbounded.iter().filter(|size| size.is_in_peak && symbols.contains(&size.symbol));
        let mut culprits: Vec<_> = from_nodes.map(|size| (&size.symbol, size.to_string())).collect();
        if culprits.is_empty() {
            let in_formulas: BTreeSet<_> = self.formulas.iter().flat_map(Size::symbols).collect();
            let counted = symbols.iter().filter(|name| in_formulas.contains(*name));
            culprits.extend(counted.map(|name| (name, format!("`{name}`"))));
        }
        let Some(((symbol, first), rest)) = culprits.split_first() else {
            return ModelError::no_answer("the bytes at these sizes may be too many to count");
        };
        let rest: String = rest.iter().map(|(_, size)| format!("; likewise {size}")).collect();
        ModelError::NoAnswer {
            message: "the activations have no bound, since a size depends on the data".into(),
            advice: Some(format!("bound {first}, with --symbol '{symbol}<=N'{rest}")),
        }
    }
}
