//! From what a user typed to where a model is, and the record of where one was read.

use std::path::Path;

use serde_json::Value;

use super::contents::Model;
use super::graph::OnnxGraph;
use crate::engine::checkpoint::{CheckpointSettings, Network};
use crate::engine::{Descriptor, Diagnostic, Overrides, Signature};
use crate::formats::{Error, Problem};
use crate::source::{Access, Location, Pinned, Reading, without_secrets};

/// What even the smallest map allocates.
const MAP_NODE_BYTES: usize = 640;

/// A path, an `hf://` address or a link, with the hub and the token of the environment. It blocks on the network.
pub(crate) fn locate(typed: &Path) -> Result<Location, Error> {
    locate_within(&Access::of_user(), typed, Reading::default())
}

pub(crate) fn locate_within(access: &Access, typed: &Path, reading: Reading) -> Result<Location, Error> {
    access.open(typed, reading).map_err(|error| Problem::Source(error).at(&without_secrets(typed)))
}

/// A field is empty where it does not apply.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) uri: String,
    pub(crate) commit: String,
    pub(crate) digest: String,
}

impl Origin {
    /// Call it once the model has been read.
    pub(crate) fn of(location: &Location) -> Self {
        let digest = location.digest().unwrap_or_default();
        match location.pinned() {
            Some(Pinned { uri, commit }) => Self { uri, commit, digest },
            None => Self { uri: location.to_string(), commit: String::new(), digest },
        }
    }
}

/// A model, with how it was read and from where.
pub(crate) struct LoadedModel {
    pub(crate) model: Model,
    pub(crate) overrides: Overrides,
    pub(crate) origin: Origin,
}

impl LoadedModel {
    /// About what it takes in memory.
    pub(crate) fn estimated_bytes(&self) -> u64 {
        let Model { weights, signature, settings, network, diagnostics, onnx_graph, .. } = &self.model;
        // A name is held up to twice, and a tree's nodes are about half full.
        let names = weights.iter().flat_map(|weights| weights.tensors.keys());
        let tensors: usize = names.map(|name| 2 * (name.len() + size_of::<(String, Descriptor)>())).sum();
        let settings = match settings {
            Some(Ok(CheckpointSettings::Transformers(config))) => config.iter().map(entry_bytes).sum(),
            Some(Ok(CheckpointSettings::Gguf(keys))) => keys.iter().map(entry_bytes).sum(),
            Some(Err(_)) | None => 0,
        };
        let layers: usize = network.iter().flatten().map(Network::heap_bytes).sum();
        let texts = diagnostics.iter().map(|diagnostic| &diagnostic.message).chain(&self.overrides.constraints);
        let texts: usize = texts.map(|text| 2 * text.len() + size_of::<Diagnostic>()).sum();
        let graph = onnx_graph.as_ref().map_or(0, OnnxGraph::nbytes);
        (size_of::<Self>() + tensors + settings + layers + texts + graph) as u64
            + signature.as_ref().map_or(0, Signature::estimated_bytes)
    }
}

fn entry_bytes((key, value): (&String, &Value)) -> usize {
    size_of::<String>() + key.len() + value_bytes(value)
}

fn value_bytes(value: &Value) -> usize {
    let on_heap = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(value_bytes).sum(),
        Value::Object(entries) => MAP_NODE_BYTES + entries.iter().map(entry_bytes).sum::<usize>(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    };
    size_of::<Value>() + on_heap
}
