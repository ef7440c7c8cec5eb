//! The answer of `fit`.

use std::collections::BTreeSet;

use super::runtime::Runtime;
use crate::api::model::ModelError;
use crate::engine::memory::{FitOutcome, Part};
use crate::engine::onnx::Unbounded;
use crate::engine::{Capacity, Diagnostic, Name, Size};

pub(crate) struct FitReport<'a> {
    pub(crate) memory: i64,
    pub(crate) runtime: Runtime,
    /// 0 unless `has_weights`.
    pub(crate) weights: i64,
    /// False for a lone config that does not give its weights.
    pub(crate) has_weights: bool,
    pub(crate) cache: PartReport,
    pub(crate) activations: PartReport,
    pub(crate) overhead: PartReport,
    /// The error says which part is not known, and why.
    pub(crate) outcome: Result<FitOutcome, String>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The model's sizes that the data decides and nothing bounds.
    pub(super) unbounded: &'a [Unbounded],
}

pub(crate) struct PartReport {
    /// With the request's bindings put in.
    pub(crate) part: Part,
    /// At the sizes of the answer. Absent if there are no such sizes, or if the part has no formula.
    pub(crate) bytes: Option<i64>,
}

impl PartReport {
    /// The part's formulas as one expression.
    pub(crate) fn formula(&self) -> Option<String> {
        match self.part.formulas() {
            [] => None,
            [only] => Some(only.to_string()),
            several => Some(format!("max({})", several.iter().map(Size::to_string).collect::<Vec<_>>().join(", "))),
        }
    }
}

impl FitReport<'_> {
    /// The parts beside the weights, each with its name.
    pub(crate) fn growing_parts(&self) -> [(&'static str, &PartReport); 3] {
        [("cache", &self.cache), ("activations", &self.activations), ("overhead", &self.overhead)]
    }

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
            Err(unknown) => Err(ModelError::no_answer(unknown.clone())),
        }
    }

    /// The sum of the parts, at the sizes of the answer.
    pub(crate) fn total_bytes(&self) -> Option<i64> {
        if !self.has_weights {
            return None;
        }
        self.growing_parts().into_iter().try_fold(self.weights, |total, (_, report)| match report.part {
            Part::LeftOut(_) => Some(total),
            Part::Bytes(_) | Part::Planned(_) | Part::Rest(_) | Part::Unknown(_) => total.checked_add(report.bytes?),
        })
    }

    /// Tells the user which of the symbols to bound.
    fn no_bound(&self, symbols: &BTreeSet<Name>) -> ModelError {
        let from_nodes = self.unbounded.iter().filter(|size| size.is_in_peak && symbols.contains(&size.symbol));
        let mut culprits: Vec<_> = from_nodes.map(|size| (&size.symbol, size.to_string())).collect();
        if culprits.is_empty() {
            let formulas = self.growing_parts().into_iter().flat_map(|(_, report)| report.part.formulas());
            let in_formulas: BTreeSet<_> = formulas.flat_map(Size::symbols).collect();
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
