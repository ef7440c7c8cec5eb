//! The weights that a model's files describe.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::error::{Problem, invalid};
use crate::engine::memory::CheckpointSettings;
use crate::engine::{self, Budget, Descriptor, Diagnostic, Dtype, Totals};

/// Tensors in one model. It is more than an import has room for, whatever their names.
pub(super) const MAX_TENSORS: usize = 4_000_000;

/// Weights with no graph, as safetensors and GGUF hold them.
pub(crate) struct Checkpoint {
    pub(crate) weights: Weights,
    /// What it says about its architecture, or why that could not be read, in words for the user.
    pub(crate) settings: Result<CheckpointSettings, String>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

#[derive(Default)]
pub(crate) struct Weights {
    pub(crate) tensors: BTreeMap<String, Descriptor>,
    /// The weights that a graph keeps in its nodes and subgraphs, which have no names to store them by.
    pub(crate) unnamed: Totals,
    /// The tensors that are another's bytes under a second name.
    pub(super) tied: BTreeSet<String>,
}

impl Weights {
    pub(crate) fn named_totals(&self) -> Result<Totals, engine::Error> {
        let mut totals = Totals::default();
        for tensor in self.tensors.values() {
            totals.add(tensor)?;
        }
        Ok(totals)
    }

    /// The totals of the named and the unnamed weights together.
    pub(crate) fn totals(&self) -> Result<Totals, engine::Error> {
        let mut totals = self.named_totals()?;
        totals.merge(&self.unnamed, &Budget::default())?;
        Ok(totals)
    }

    /// Tied tensors count once. Strings, which have no byte size, are left out.
    pub(crate) fn nbytes(&self) -> Result<i64, engine::Error> {
        let mut totals = self.unnamed.clone();
        for (name, tensor) in &self.tensors {
            if !self.tied.contains(name) {
                totals.add(tensor)?;
            }
        }
        Ok(totals.nbytes.bounds.lower.unwrap_or_default())
    }

    pub(super) fn add(&mut self, name: String, dtype: Dtype, shape: &[i64]) -> Result<(), Problem> {
        let descriptor = Descriptor::new(dtype, shape).or_else(|error| invalid(format!("tensor `{name}`: {error}")))?;
        self.insert(name, descriptor)
    }

    pub(super) fn insert(&mut self, name: String, descriptor: Descriptor) -> Result<(), Problem> {
        if self.tensors.len() == MAX_TENSORS {
            return invalid(format!("the model has more than the limit of {MAX_TENSORS} tensors"));
        }
        match self.tensors.entry(name) {
            Entry::Vacant(place) => place.insert(descriptor),
            Entry::Occupied(taken) => return invalid(format!("two tensors are named `{}`", taken.key())),
        };
        Ok(())
    }
}
