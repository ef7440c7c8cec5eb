//! The `config.json` that transformers saves beside a checkpoint.

#[cfg(test)]
mod fuzz;

use super::error::{Problem, in_file, invalid};
use super::json::without_infinities;
use super::text::read_text;
use super::weights::{Checkpoint, Weights};
use crate::engine::checkpoint::CheckpointSettings;
use crate::source::Location;

pub(super) const CONFIG: &str = "config.json";
const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// A checkpoint can be read without its settings, so the error is only a reason to give to whoever needs them.
pub(super) fn beside(checkpoint: &Location) -> Result<CheckpointSettings, String> {
    let config = checkpoint.sibling(CONFIG);
    if config.is_missing() {
        return Err("there is no config.json beside the checkpoint".into());
    }
    let text = in_file(&config, || read_text(config.open()?.reader, MAX_CONFIG_BYTES));
    parse(&text.map_err(|error| error.to_string())?)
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
    match serde_json::from_str(&without_infinities(text, "null")) {
        Ok(config) => Ok(CheckpointSettings::Transformers(config)),
        Err(error) => Err(format!("config.json is not a JSON object: {error}")),
    }
}
