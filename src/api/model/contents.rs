//! What is known of a model once it is read, whatever its format.

use super::graph::OnnxGraph;
use crate::engine::checkpoint::{CheckpointSettings, Network};
use crate::engine::onnx::Unbounded;
use crate::engine::{self, Diagnostic, Dtype, Signature};
use crate::formats::Weights;

#[derive(Default)]
pub(crate) struct Model {
    /// Absent if the files list no weights, as a Triton config or a lone `config.json` does not.
    pub(crate) weights: Option<Weights>,
    /// A checkpoint has none if its network is not known.
    pub(crate) signature: Option<Signature>,
    /// What a checkpoint says about its architecture, or why that could not be read.
    pub(in crate::api) settings: Option<Result<CheckpointSettings, String>>,
    /// Present for a checkpoint: the network that its settings describe, or why that is not known.
    pub(in crate::api) network: Option<Result<Network, String>>,
    /// The sizes of a graph that the data decides and nothing bounds.
    pub(in crate::api) unbounded: Vec<Unbounded>,
    /// For an ONNX graph, what ONNX Runtime takes to load it beside its weights, or why its memory there is not known.
    pub(in crate::api) loading_nbytes: Option<Result<i64, String>>,
    /// The same for a `.pt2` in PyTorch.
    pub(in crate::api) eager_loading_nbytes: Option<Result<i64, String>>,
    /// How many copies of the model Triton runs at once, if it serves the model.
    pub(in crate::api) instances: Option<i64>,
    /// Why the signature is only what the file declares, if the graph could not be analysed.
    pub(super) analysis_failure: Option<String>,
    /// Present if a comparison may need to analyse it again.
    pub(in crate::api) onnx_graph: Option<OnnxGraph>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Model {
    pub(in crate::api) fn of_signature(signature: Signature) -> Self {
        Self { signature: Some(signature), ..Self::default() }
    }

    pub(in crate::api) fn weight_nbytes(&self) -> Result<Option<i64>, engine::Error> {
        self.weight_nbytes_as(None)
    }

    /// The bytes once loaded, where the loader is asked for a float type. A lone config gives them by its network.
    pub(in crate::api) fn weight_nbytes_as(&self, asked: Option<Dtype>) -> Result<Option<i64>, engine::Error> {
        match (&self.weights, &self.network) {
            (Some(weights), _) => weights.nbytes_as(asked).map(Some),
            (None, Some(Ok(network))) if network.undescribed_weights().is_none() => {
                network.weight_nbytes(asked.unwrap_or(network.dtype)).map(Some)
            }
            (None, _) => Ok(None),
        }
    }

    pub(crate) fn is_checkpoint(&self) -> bool {
        self.network.is_some()
    }

    /// Whether it is a checkpoint that transformers loads.
    pub(in crate::api) fn is_for_transformers(&self) -> bool {
        self.is_checkpoint() && !matches!(self.settings, Some(Ok(CheckpointSettings::Gguf(_))))
    }

    /// Says that the model has no signature, and why.
    pub(crate) fn lack_of_signature(&self) -> String {
        match &self.network {
            Some(Err(reason)) => format!("this checkpoint has no signature: {reason}"),
            _ => "the model has no signature".into(),
        }
    }
}
