//! The `config.json` that transformers saves beside a checkpoint, with what `generation_config.json` changes in it.

#[cfg(test)]
mod fuzz;

use serde_json::{Map, Value};

use super::error::{Problem, in_file, invalid};
use super::json::without_infinities;
use super::text::read_text;
use super::weights::{Checkpoint, Weights};
use crate::engine::checkpoint::{CheckpointSettings, GENERATION_KEYS};
use crate::source::Location;

pub(super) const CONFIG: &str = "config.json";
const GENERATION_CONFIG: &str = "generation_config.json";
const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// A checkpoint can be read without its settings, so the error is only a reason to give to whoever needs them.
pub(super) fn beside(checkpoint: &Location) -> Result<CheckpointSettings, String> {
    let config = checkpoint.sibling(CONFIG);
    if config.is_missing() {
        return Err("there is no config.json beside the checkpoint".into());
    }
    let mut settings = object(&text_of(&config)?)?;
    follow_generation_config(&mut settings, checkpoint);
    Ok(CheckpointSettings::Transformers(settings))
}

/// Puts in what the `generation_config.json` beside a file says, if there is one.
pub(super) fn follow_generation_config(settings: &mut Map<String, Value>, file: &Location) {
    // transformers too keeps to config.json where it cannot read this file.
    let generation = file.sibling(GENERATION_CONFIG);
    if !generation.is_missing()
        && let Ok(mut generation) = text_of(&generation).and_then(|text| object(&text))
    {
        for &key in GENERATION_KEYS {
            settings.remove(key);
            settings.extend(generation.remove_entry(key));
        }
        // A forward pass still follows config.json in this.
        settings.extend(generation.remove_entry("use_cache").filter(|(_, value)| value.as_bool() == Some(false)));
    }
}

fn text_of(file: &Location) -> Result<String, String> {
    in_file(file, || read_text(file.open()?.reader, MAX_CONFIG_BYTES)).map_err(|error| error.to_string())
}

/// A config that stands for its model, with no tensors.
pub(super) fn alone(text: &str) -> Result<Checkpoint, Problem> {
    if text.len() as u64 > MAX_CONFIG_BYTES {
        return invalid(format!("a config.json has at most {MAX_CONFIG_BYTES} bytes"));
    }
    let settings = parse(text).or_else(invalid)?;
    Ok(Checkpoint { weights: Weights::default(), settings: Ok(settings), diagnostics: Vec::new() })
}

fn parse(text: &str) -> Result<CheckpointSettings, String> {
    object(text).map(CheckpointSettings::Transformers)
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(&without_infinities(text, "null"))
        .map_err(|error| format!("config.json is not a JSON object: {error}"))
}
