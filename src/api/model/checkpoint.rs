//! A checkpoint's weights, and the signature of the network that its settings describe.

use super::contents::Model;
use crate::engine::checkpoint::{CheckpointSettings, Network};
use crate::engine::memory::Transformers;
use crate::engine::{Diagnostic, DiagnosticCode, Error, Overrides, Signature};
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
    Ok((network, signature.map_err(|error| error.to_string())?))
}
