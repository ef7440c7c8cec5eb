//! What every reader gives.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::cache::{Cache, Unknown};
use super::error::{Problem, invalid};
use crate::engine::onnx::Unbounded;
use crate::engine::{self, Budget, Descriptor, Dtype, Signature, Totals};

/// Tensors in one model. It is more than an import has room for, whatever their names.
pub(super) const MAX_TENSORS: usize = 4_000_000;

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) tensors: BTreeMap<String, Descriptor>,
    /// The weights that a graph keeps in its nodes and subgraphs, which have no names to store them by.
    pub(crate) unnamed: Totals,
    /// The tensors that are another's bytes under a second name.
    pub(super) tied: BTreeSet<String>,
    pub(crate) signature: Option<Signature>,
    /// Why the signature is only what the file declares, if that is so.
    pub(super) analysis_failure: Option<String>,
    /// The sizes of a graph that the data decides and nothing bounds.
    pub(crate) unbounded: Vec<Unbounded>,
    /// Whether the file says nothing of the weights, as a Triton config does not.
    pub(crate) is_signature_only: bool,
    /// A checkpoint's key-value cache. A graph has none apart from its inputs and outputs.
    pub(crate) cache: Option<Result<Cache, Unknown>>,
    pub(crate) notes: Vec<Note>,
}

/// Something that the user should know about how a file was read.
pub(crate) enum Note {
    Renamed { label: String, symbol: String },
    Warning(String),
}

impl Model {
    pub(super) fn of_signature(signature: Signature) -> Self {
        Self { signature: Some(signature), is_signature_only: true, ..Self::default() }
    }

    pub(crate) fn totals(&self) -> Result<Totals, engine::Error> {
        let mut totals = Totals::default();
        self.tensors.values().try_for_each(|tensor| totals.add(tensor)).map(|()| totals)
    }

    /// `totals`, with the unnamed weights.
    pub(crate) fn all_totals(&self) -> Result<Totals, engine::Error> {
        let mut totals = self.totals()?;
        totals.merge(&self.unnamed, &Budget::default()).map(|()| totals)
    }

    /// Tied tensors count once. Strings, which have no byte size, are left out.
    pub(crate) fn weight_nbytes(&self) -> Result<i64, engine::Error> {
        let mut totals = self.unnamed.clone();
        self.tensors
            .iter()
            .filter(|(name, _)| !self.tied.contains(*name))
            .try_for_each(|(_, tensor)| totals.add(tensor))?;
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

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        self.notes.push(Note::Warning(warning.into()));
    }
}
