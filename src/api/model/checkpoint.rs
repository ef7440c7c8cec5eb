//! A checkpoint's weights, and the signature of the network that its settings describe.

use std::collections::BTreeMap;

use super::contents::Model;
use crate::engine::checkpoint::{CheckpointSettings, Network};
use crate::engine::memory::Transformers;
use crate::engine::{Diagnostic, DiagnosticCode, Error, GraphDigest, Overrides, Signature};
use crate::formats::{Checkpoint, Weights};

/// A checkpoint whose network is not known still gives a model, with no signature. The error is the overrides' fault.
pub(super) fn load(checkpoint: Checkpoint, overrides: &Overrides) -> Result<Model, Error> {
    let Checkpoint { weights, settings, mut diagnostics } = checkpoint;
    let is_config_alone = weights.tensors.is_empty() && matches!(settings, Ok(CheckpointSettings::Transformers(_)));
    let described =
        settings.as_ref().map_err(String::clone).and_then(|settings| describe(settings, &weights, overrides));
    let (network, signature) = match described {
        Ok((network, signature)) => {
            diagnostics.extend(network.diagnostics.iter().cloned());
            (Ok(network), Some(overrides.apply_to(signature)?))
        }
        Err(reason) => {
            if is_config_alone {
                let message = format!("config.json describes no model that is known: {reason}");
                diagnostics.push(Diagnostic::new(DiagnosticCode::GraphNotAnalyzed, "", message));
            }
            (Err(reason), None)
        }
    };
    Ok(Model {
        weights: (!is_config_alone).then_some(weights),
        signature,
        settings: Some(settings),
        network: Some(network),
        diagnostics,
        ..Model::default()
    })
}

fn describe(
    settings: &CheckpointSettings,
    weights: &Weights,
    overrides: &Overrides,
) -> Result<(Network, Signature), String> {
    let network = Network::of(settings, &weights.tensors, weights.loading_dtype())?;
    let working_nbytes = Transformers { network: &network, dtype: network.dtype }.working_nbytes();
    let signature = working_nbytes.and_then(|working_nbytes| network.signature(working_nbytes, overrides));
    let mut signature = signature.map_err(|error| error.to_string())?;
    // An entry that no size settles is about something that the settings do not describe.
    if signature.unchecked.iter().all(|entry| entry.unless != false.into()) {
        signature.graph_digest = digest_of(settings);
    }
    Ok((network, signature))
}

/// The settings choose the code that runs, and no weight of a known network decides whether it does.
fn digest_of(settings: &CheckpointSettings) -> String {
    let (format, entries): (_, BTreeMap<_, _>) = match settings {
        CheckpointSettings::Transformers(config) => ("transformers 1", config.iter().collect()),
        CheckpointSettings::Gguf(keys) => ("gguf 1", keys.iter().collect()),
    };
    let is_about_the_file = |key: &str| {
        matches!(key, "_name_or_path" | "transformers_version")
            || (key.starts_with("general.") && key != "general.architecture")
    };
    let mut digest = GraphDigest::new(format);
    for (key, value) in entries.into_iter().filter(|(key, _)| !is_about_the_file(key.as_str())) {
        digest.add_bytes(key);
        digest.add_bytes(value.to_string());
    }
    digest.finish()
}
