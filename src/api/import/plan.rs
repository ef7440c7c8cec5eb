//! The names, tensors and signatures of an import, and what it would change for the worse.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::names::storable;
use crate::api::model::{LoadedModel, Model, ModelError, Origin, save};
use crate::api::stated::SignatureFields;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{Budget, Descriptor, Diagnostic, DiagnosticCode, Error, Overrides, Signature, Totals, counted};

pub(crate) struct ImportPlan {
    name: String,
    pub(crate) models: Vec<PlannedModel>,
}

pub(crate) struct PlannedModel {
    /// The signature is stored under this name, and the tensors under it and a slash.
    pub(crate) name: String,
    pub(crate) signature: Option<Signature>,
    /// Absent if the files state only a signature.
    pub(crate) total: Option<Totals>,
    /// All else that the stored name needs to answer as the files do.
    pub(crate) record: Vec<u8>,
    tensors: BTreeMap<String, Descriptor>,
}

impl ImportPlan {
    /// `values` narrows inputs to a least and a greatest element.
    pub(crate) fn of_model(
        name: &str,
        mut loaded: LoadedModel,
        values: &BTreeMap<String, RangeInclusive<i64>>,
    ) -> Result<Self, ModelError> {
        let model = &mut loaded.model;
        if !values.is_empty() {
            let Some(signature) = &model.signature else {
                return Err(ModelError::no_answer(format!("--values: {}", model.lack_of_signature())));
            };
            let narrowed = signature.with_values(values);
            model.signature = Some(narrowed.map_err(|error| ModelError::no_answer(format!("--values: {error}")))?);
        }
        Ok(Self { name: name.into(), models: vec![PlannedModel::new(name.into(), loaded)?] })
    }

    pub(crate) fn of_repository(name: &str, models: Vec<(String, Model)>, origin: &Origin) -> Result<Self, Error> {
        let planned = models.into_iter().map(|(folder, model)| {
            let origin = Origin { uri: format!("{}/{folder}", origin.uri.trim_end_matches('/')), ..origin.clone() };
            PlannedModel::new(
                format!("{name}/{folder}"),
                LoadedModel { model, overrides: Overrides::default(), origin },
            )
        });
        Ok(Self { name: name.into(), models: planned.collect::<Result<_, _>>()? })
    }

    /// The prefix under which the tensors replace all others. Empty if no file says anything of weights.
    pub(crate) fn replace_prefix(&self) -> String {
        if self.models.iter().any(|model| model.total.is_some()) { format!("{}/", self.name) } else { String::new() }
    }

    pub(crate) fn tensor_count(&self) -> usize {
        self.models.iter().map(|model| model.tensors.len()).sum()
    }

    /// Every tensor, under the name that it is stored as.
    pub(crate) fn into_tensors(self) -> impl Iterator<Item = (String, Descriptor)> {
        self.models.into_iter().flat_map(|mut model| {
            let tensors = std::mem::take(&mut model.tensors);
            tensors.into_iter().map(move |(name, tensor)| {
                let name = format!("{}/{name}", model.name);
                (model.replacement_name(&name).unwrap_or(name), tensor)
            })
        })
    }

    /// One diagnostic for each model that has tensors whose names a store would not take.
    pub(crate) fn renamed_tensors(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        for model in &self.models {
            let mut renamed =
                model.tensors.keys().filter_map(|name| model.replacement_name(&format!("{}/{name}", model.name)));
            if let Some(first) = renamed.next() {
                let count = counted(1 + renamed.count(), "tensor name");
                let message = format!("{count} too long or unprintable to store got a checksum, as in {first}");
                diagnostics.push(Diagnostic::new(DiagnosticCode::TensorsRenamed, first, message));
            }
        }
        diagnostics
    }

    /// Warns of each signature stored under a repository's name that the import does not replace. Requests would still
    /// pass it.
    pub(crate) fn left_over(&self, stored_names: &[String]) -> Vec<Diagnostic> {
        let replaced: BTreeSet<_> = self.models.iter().map(|model| &model.name).collect();
        let diagnostic = |name: &String| {
            let advice = format!("`tensormeta delete --signature {name}` removes it");
            let message = format!("the signature {name} is not from this repository, and stays; {advice}");
            Diagnostic::new(DiagnosticCode::SignatureLeftOver, name, message)
        };
        stored_names.iter().filter(|name| !replaced.contains(name)).map(diagnostic).collect()
    }
}

impl PlannedModel {
    fn new(name: String, loaded: LoadedModel) -> Result<Self, Error> {
        let record = save(&loaded)?;
        let model = loaded.model;
        let total = model.weights.as_ref().map(|weights| weights.named_totals()).transpose()?;
        Ok(Self { name, signature: model.signature, total, record, tensors: model.weights.unwrap_or_default().tensors })
    }

    /// The user of a graph is after its signature, so a tensor's name must not fail the import. A model with none has
    /// only its names, so they are never changed, and the store refuses a bad one.
    fn replacement_name(&self, name: &str) -> Option<String> {
        if self.signature.is_some() { storable(name) } else { None }
    }
}

/// Warns of each limit of the signature stored as `name` that `new` lacks.
pub(crate) fn lost_limits(name: &str, stored: &dyn SignatureFields, new: &Signature) -> Vec<Diagnostic> {
    let budget = Budget::new(MAX_STEPS);
    let compare = || stored.parse(&budget)?.resolve(&budget)?.limits_lost_in(new, &budget);
    match compare() {
        Ok(limits) => {
            let message = |limit| format!("this loosens {name}, which no longer requires that {limit}");
            limits.into_iter().map(|limit| Diagnostic::new(DiagnosticCode::LimitLost, name, message(limit))).collect()
        }
        Err(error) => {
            let message = format!("the limits of the stored {name} could not be compared with these: {error}");
            vec![Diagnostic::new(DiagnosticCode::LimitsNotCompared, name, message)]
        }
    }
}
