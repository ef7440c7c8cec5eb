//! Reading a model.

use std::collections::BTreeMap;
use std::path::Path;

use super::signature::Signature;
use crate::api::model::{ModelError, OnnxGraph, locate, read_model};
use crate::engine::{Descriptor, Diagnostic, Overrides};

/// What a model's files say, with its graph analysed and none of its weights read.
///
/// ```no_run
/// use tensormeta::{Dtype, Input, Model};
///
/// let signature = Model::read("model.onnx")?.signature.ok_or("this kind of model is not known")?;
/// let checked = signature.check(&[Input::new("input_ids", Dtype::Int64, &[2, 7])])?;
/// println!("at most {:?} bytes", checked.working_nbytes.bounds.upper);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Model {
    /// What it takes and gives. A checkpoint has none if its family is not known.
    pub signature: Option<Signature>,
    /// The weights that have names.
    pub weights: BTreeMap<String, Descriptor>,
    /// The bytes of all weights. Absent if the file does not say, as a Triton config does not.
    pub weight_nbytes: Option<i64>,
    /// For example a declared shape that the graph contradicts, an op with no rule, or a renamed symbol.
    pub diagnostics: Vec<Diagnostic>,
    /// The messages of [`diagnostics`](Self::diagnostics).
    pub warnings: Vec<String>,
    pub(super) onnx_graph: Option<OnnxGraph>,
}

/// Why a model could not be read. It displays as a message for people, which names the file.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ReadError(ModelError);

impl Model {
    /// Reads any file or folder that `tensormeta inspect` does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::read_constrained(path, &[])
    }

    /// [`read`](Self::read), with conditions of your own in the signature, such as `batch_size <= 32`.
    pub fn read_constrained(path: impl AsRef<Path>, constraints: &[&str]) -> Result<Self, ReadError> {
        let constraints = constraints.iter().map(|&constraint| constraint.to_owned()).collect();
        let overrides = Overrides { constraints, ..Overrides::default() };
        Self::read_under(path.as_ref(), &overrides).map_err(ReadError)
    }

    fn read_under(path: &Path, overrides: &Overrides) -> Result<Self, ModelError> {
        let model = read_model(&locate(path)?, overrides, &mut |_, _| ())?;
        Ok(Self {
            weight_nbytes: model.weight_nbytes()?,
            signature: model.signature.map(Signature),
            weights: model.weights.unwrap_or_default().tensors,
            warnings: model.diagnostics.iter().map(|diagnostic| diagnostic.message.clone()).collect(),
            diagnostics: model.diagnostics,
            onnx_graph: model.onnx_graph,
        })
    }
}
