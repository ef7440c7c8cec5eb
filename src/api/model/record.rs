//! What an import keeps of a model beside its signature, so that the stored name answers as the files do.
//!
//! It is deflated JSON. The names of its fields are stored, so they never change, and a new one has a default.

use std::collections::BTreeMap;
use std::error::Error as StdError;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::checkpoint;
use super::contents::Model;
use super::origin::{LoadedModel, Origin};
use crate::engine::checkpoint::CheckpointSettings;
use crate::engine::onnx::Unbounded;
use crate::engine::{self, Declaration, Overrides, Reason, Signature};
use crate::formats::{Checkpoint, SavedDiagnostics, SavedWeights};

pub(crate) const MAX_RECORD_BYTES: usize = 8 << 20;
const MAX_JSON_BYTES: usize = 32 << 20;
/// More than any published model has. Of a larger one, only the origin is kept.
const MAX_TENSORS: usize = 250_000;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Record {
    uri: String,
    commit: String,
    digest: String,
    weights: Option<SavedWeights>,
    settings: Option<SavedSettings>,
    /// A checkpoint's sizes in `fit` are not its signature's, so what the user narrowed is needed again.
    overrides: SavedOverrides,
    /// Each one's symbol and maker, and whether it is in the peak.
    unbounded: Vec<(String, String, bool)>,
    loading_nbytes: Option<Result<i64, String>>,
    eager_loading_nbytes: Option<Result<i64, String>>,
    instances: Option<i64>,
    diagnostics: SavedDiagnostics,
}

#[derive(Deserialize, Serialize)]
enum SavedSettings {
    Transformers(Map<String, Value>),
    Gguf(BTreeMap<String, Value>),
    Unknown(String),
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct SavedOverrides {
    /// Each one's name, and its least and greatest value.
    symbols: Vec<(String, Option<i64>, Option<i64>)>,
    constraints: Vec<String>,
    /// Each one's name and tensor text.
    inputs: Vec<(String, String)>,
}

pub(in crate::api) fn save(loaded: &LoadedModel) -> Result<Vec<u8>, engine::Error> {
    let Origin { uri, commit, digest } = loaded.origin.clone();
    let origin_alone =
        || Record { uri: uri.clone(), commit: commit.clone(), digest: digest.clone(), ..Record::default() };
    let tensor_count = loaded.model.weights.as_ref().map_or(0, |weights| weights.tensors.len());
    if tensor_count <= MAX_TENSORS
        && let Some(bytes) = origin_alone().with_model(loaded)?.encode()
    {
        return Ok(bytes);
    }
    origin_alone().encode().ok_or_else(|| engine::Error::new(Reason::LimitExceeded, "the model's address is too long"))
}

/// A record that has been read and checked.
pub(in crate::api) struct Restored {
    model: Model,
    overrides: Overrides,
    origin: Origin,
}

impl Record {
    fn with_model(self, LoadedModel { model, overrides, .. }: &LoadedModel) -> Result<Self, engine::Error> {
        // With every field named, a new one cannot be forgotten.
        let Model {
            weights,
            settings,
            unbounded,
            loading_nbytes,
            eager_loading_nbytes,
            instances,
            diagnostics,
            // It has a row of its own.
            signature: _,
            // It follows from the settings.
            network: _,
            // Only the reading of files needs it.
            analysis_failure: _,
            // It would take megabytes, and a comparison can do without it.
            onnx_graph: _,
        } = model;
        let saved_settings = |settings: &Result<_, String>| match settings {
            Ok(CheckpointSettings::Transformers(config)) => SavedSettings::Transformers(config.clone()),
            Ok(CheckpointSettings::Gguf(keys)) => SavedSettings::Gguf(keys.clone()),
            Err(reason) => SavedSettings::Unknown(reason.clone()),
        };
        Ok(Self {
            weights: weights.as_ref().map(SavedWeights::of).transpose()?,
            settings: settings.as_ref().map(saved_settings),
            overrides: if settings.is_some() { SavedOverrides::of(overrides) } else { SavedOverrides::default() },
            unbounded: unbounded
                .iter()
                .map(|size| (size.symbol.to_string(), size.maker.clone(), size.is_in_peak))
                .collect(),
            loading_nbytes: loading_nbytes.clone(),
            eager_loading_nbytes: eager_loading_nbytes.clone(),
            instances: *instances,
            diagnostics: SavedDiagnostics::of(diagnostics),
            ..self
        })
    }

    /// `None` if it is too large.
    fn encode(&self) -> Option<Vec<u8>> {
        let json = serde_json::to_vec(self).ok().filter(|json| json.len() <= MAX_JSON_BYTES)?;
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&json).ok()?;
        encoder.finish().ok().filter(|bytes| bytes.len() <= MAX_RECORD_BYTES)
    }
}

impl SavedOverrides {
    fn of(overrides: &Overrides) -> Self {
        let inputs = overrides.inputs.iter().map(|input| {
            let sizes: Vec<_> = input.sizes.iter().map(ToString::to_string).collect();
            (input.name.clone(), format!("{}[{}]", input.dtype.name(), sizes.join(", ")))
        });
        Self {
            symbols: overrides.symbols.iter().map(|symbol| (symbol.name.to_string(), symbol.min, symbol.max)).collect(),
            constraints: overrides.constraints.clone(),
            inputs: inputs.collect(),
        }
    }

    fn restore(self) -> Result<Overrides, engine::Error> {
        let symbols = self.symbols.into_iter().map(|(name, min, max)| Declaration { name: name.into(), min, max });
        Overrides { symbols: symbols.collect(), constraints: self.constraints, ..Overrides::default() }
            .with_inputs(&self.inputs)
    }
}

impl Restored {
    /// The error says how the record is damaged.
    pub(in crate::api) fn decode(bytes: &[u8]) -> Result<Self, Box<dyn StdError>> {
        let mut json = Vec::new();
        ZlibDecoder::new(bytes).take(MAX_JSON_BYTES as u64).read_to_end(&mut json)?;
        let record: Record = serde_json::from_slice(&json)?;
        let settings = record.settings.map(|settings| match settings {
            SavedSettings::Transformers(config) => Ok(CheckpointSettings::Transformers(config)),
            SavedSettings::Gguf(keys) => Ok(CheckpointSettings::Gguf(keys)),
            SavedSettings::Unknown(reason) => Err(reason),
        });
        let unbounded =
            |(symbol, maker, is_in_peak): (String, _, _)| Unbounded { symbol: symbol.into(), maker, is_in_peak };
        let model = Model {
            weights: record.weights.map(|weights| weights.restore(settings.iter().flatten().next())).transpose()?,
            settings,
            unbounded: record.unbounded.into_iter().map(unbounded).collect(),
            loading_nbytes: record.loading_nbytes,
            eager_loading_nbytes: record.eager_loading_nbytes,
            instances: record.instances,
            diagnostics: record.diagnostics.restore(),
            ..Model::default()
        };
        let origin = Origin { uri: record.uri, commit: record.commit, digest: record.digest };
        Ok(Self { model, overrides: record.overrides.restore()?, origin })
    }

    /// `signature` is the one that was stored with the record, with the caller's `overrides` in it.
    pub(in crate::api) fn load(
        self,
        signature: Option<Signature>,
        mut overrides: Overrides,
    ) -> Result<LoadedModel, engine::Error> {
        let Self { mut model, overrides: of_import, origin } = self;
        overrides.symbols.extend(of_import.symbols);
        overrides.constraints.extend(of_import.constraints);
        overrides.inputs.extend(of_import.inputs);
        if let Some(settings) = model.settings.take() {
            let weights = model.weights.unwrap_or_default();
            let described = checkpoint::load(Checkpoint { weights, settings, diagnostics: Vec::new() }, &overrides)?;
            model = Model { diagnostics: model.diagnostics, ..described };
        }
        model.signature = signature.or(model.signature);
        Ok(LoadedModel { model, overrides, origin })
    }
}
