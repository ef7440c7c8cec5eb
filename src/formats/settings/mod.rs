//! The `config.json` that transformers saves beside a checkpoint.

#[cfg(test)]
mod fuzz;

use super::error::in_file;
use super::json::without_infinities;
use super::text::read_text;
use crate::engine::memory::CheckpointSettings;
use crate::source::Location;

const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// A checkpoint can be read without its settings, so the error is only a reason to give to whoever needs them.
pub(super) fn beside(checkpoint: &Location) -> Result<CheckpointSettings, String> {
    let config = checkpoint.sibling("config.json");
    if config.is_missing() {
        return Err("there is no config.json beside the checkpoint".into());
    }
    let text = in_file(&config, || read_text(config.open()?.reader, MAX_CONFIG_BYTES));
    parse(&text.map_err(|error| error.to_string())?)
}

fn parse(text: &str) -> Result<CheckpointSettings, String> {
    match serde_json::from_str(&without_infinities(text, "null")) {
        Ok(config) => Ok(CheckpointSettings::Transformers(config)),
        Err(error) => Err(format!("config.json is not a JSON object: {error}")),
    }
}
