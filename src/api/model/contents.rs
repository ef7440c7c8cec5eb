//! What is known of a model once it is read, whatever its format.

use super::graph::OnnxGraph;
use crate::engine::memory::CheckpointSettings;
use crate::engine::onnx::Unbounded;
use crate::engine::{self, Diagnostic, Signature};
use crate::formats::Weights;

#[derive(Default)]
pub(crate) struct Model {
    /// Absent if the files say nothing of the weights, as a Triton config does not.
    pub(crate) weights: Option<Weights>,
    /// A checkpoint has none.
    pub(crate) signature: Option<Signature>,
    /// What a checkpoint says about its architecture, or why that could not be read.
    pub(in crate::api) settings: Option<Result<CheckpointSettings, String>>,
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
        self.weights.as_ref().map(Weights::nbytes).transpose()
    }
}
