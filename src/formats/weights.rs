//! The weights that a model's files describe.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::casts::Casts;
use super::error::{Problem, invalid};
use crate::engine::checkpoint::CheckpointSettings;
use crate::engine::{self, Budget, Descriptor, Diagnostic, Dtype, Totals};

/// Tensors in one model. It is more than an import has room for, whatever their names.
pub(super) const MAX_TENSORS: usize = 4_000_000;

/// Weights with no graph, as safetensors and GGUF hold them. A config alone has no tensors.
pub(crate) struct Checkpoint {
    pub(crate) weights: Weights,
    /// What it says about its architecture, or why that could not be read, in words for the user.
    pub(crate) settings: Result<CheckpointSettings, String>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// The tensors and their totals are as the files store them. Only `nbytes` is what they take once they are loaded.
#[derive(Default)]
pub(crate) struct Weights {
    pub(crate) tensors: BTreeMap<String, Descriptor>,
    /// The weights that a graph keeps in its nodes and subgraphs, which have no names to store them by.
    pub(crate) unnamed: Totals,
    /// The tensors that add no bytes when they are loaded, since they are tied to another or lie in `payload_nbytes`.
    pub(super) without_own_bytes: BTreeSet<String>,
    /// The bytes of what is loaded whole, whatever tensors it holds: a storage, or a pickle.
    pub(super) payload_nbytes: i64,
    /// Present for safetensors, whose loader chooses the type of the floats.
    pub(super) casts: Option<Box<Casts>>,
    /// What `nbytes` takes on trust.
    pub(crate) assumptions: Vec<Diagnostic>,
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

    /// The bytes in memory once the model is loaded. Strings, which have no byte size, are left out.
    pub(crate) fn nbytes(&self) -> Result<i64, engine::Error> {
        self.nbytes_as(None)
    }

    /// `nbytes`, where the loader is asked for a float type.
    pub(crate) fn nbytes_as(&self, asked: Option<Dtype>) -> Result<i64, engine::Error> {
        let mut totals = self.unnamed.clone();
        totals.merge(&Totals::counted(0, 0, self.payload_nbytes.into()), &Budget::default())?;
        self.with_tensors(
            totals,
            self.tensors.iter().filter(|(name, _)| !self.without_own_bytes.contains(*name)),
            asked,
        )
    }

    /// The bytes of the tied weights that safetensors store again. transformers loads each to compare it with its
    /// original, and keeps it if any element differs, which samples cannot rule out.
    pub(crate) fn stored_copies_nbytes(&self, asked: Option<Dtype>) -> Result<i64, engine::Error> {
        let copies = self.tensors.iter().filter(|(name, _)| self.without_own_bytes.contains(*name));
        self.with_tensors(Totals::default(), copies, asked)
    }

    /// The bytes of the totals and of the tensors as they are loaded.
    fn with_tensors<'w>(
        &self,
        mut totals: Totals,
        tensors: impl Iterator<Item = (&'w String, &'w Descriptor)>,
        asked: Option<Dtype>,
    ) -> Result<i64, engine::Error> {
        for (name, tensor) in tensors {
            let stored = tensor.dtype();
            let loaded = self.casts.as_ref().map_or(stored, |casts| casts.loaded_dtype(name, stored, asked));
            if loaded != stored
                && let Some(elements) = tensor.numel()?.as_int()
            {
                totals.add(&Descriptor::new(loaded, &[elements])?)?;
            } else {
                totals.add(tensor)?;
            }
        }
        Ok(totals.nbytes.bounds.lower.unwrap_or_default())
    }

    /// The float type that transformers loads safetensors in, unless it is asked for another.
    pub(crate) fn loading_dtype(&self) -> Option<Dtype> {
        self.casts.as_ref()?.default
    }

    pub(crate) fn is_safetensors(&self) -> bool {
        self.casts.is_some()
    }

    pub(super) fn add_payload(&mut self, nbytes: u64) -> Result<(), Problem> {
        let Some(sum) = self.payload_nbytes.checked_add_unsigned(nbytes) else {
            return invalid("the bytes of the weights do not fit in 63 bits");
        };
        self.payload_nbytes = sum;
        Ok(())
    }

    /// Adds the weights of a subfolder, under its path. They are cast as these are.
    pub(super) fn add_subfolder(&mut self, path: &str, part: Self) -> Result<(), Problem> {
        for (name, tensor) in part.tensors {
            self.insert(format!("{path}/{name}"), tensor)?;
        }
        self.without_own_bytes.extend(part.without_own_bytes.iter().map(|name| format!("{path}/{name}")));
        self.assumptions.extend(part.assumptions);
        // In a model with no weights at its top, the first part sets the type.
        self.casts = self.casts.take().or(part.casts);
        Ok(())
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
