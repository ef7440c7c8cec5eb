//! The key-value cache of a checkpoint, which has no graph to show it. A kind of model that we do not know is not guessed at.

mod config;
mod families;
mod gguf;
mod layers;

use std::collections::BTreeMap;

use serde_json::{Map, Value};

pub(crate) use layers::Cache;
use layers::Unknown;

/// What a checkpoint says about its architecture.
pub(crate) enum CheckpointSettings {
    /// The `config.json` of transformers.
    Transformers(Map<String, Value>),
    /// The keys of a GGUF file.
    Gguf(BTreeMap<String, Value>),
}

impl CheckpointSettings {
    pub fn cache(&self) -> Result<Cache, Unknown> {
        match self {
            Self::Transformers(config) => config::from_config(config),
            Self::Gguf(keys) => gguf::from_gguf(keys),
        }
    }
}
