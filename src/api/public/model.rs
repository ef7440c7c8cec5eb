//! Reading a model.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use super::error::ReadError;
use super::signature::Signature;
use crate::api::model::{LoadedModel, ModelError, Origin, locate, read_model};
use crate::engine::{Descriptor, Diagnostic, Overrides};
use crate::source::{Location, Memory};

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
    /// Where it was read from. On the hub this names the commit, and a link has no query.
    pub origin: String,
    /// Callers may take or change the fields above, so the jobs on it have their own.
    pub(super) as_read: LoadedModel,
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("origin", &self.origin)
            .field("signature", &self.signature)
            .field("weights", &self.weights)
            .field("weight_nbytes", &self.weight_nbytes)
            .field("diagnostics", &self.diagnostics)
            .finish_non_exhaustive()
    }
}

impl Model {
    /// Reads any file, folder, `hf://` address or link that `tensormeta inspect` does, with the same `HF_` variables.
    /// It blocks while it waits for the network.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::read_constrained(path, &[])
    }

    /// [`read`](Self::read), with conditions of your own in the signature, such as `batch_size <= 32`.
    pub fn read_constrained(path: impl AsRef<Path>, constraints: &[&str]) -> Result<Self, ReadError> {
        let constraints = constraints.iter().map(|&constraint| constraint.to_owned()).collect();
        let overrides = Overrides { constraints, ..Overrides::default() };
        let location = locate(path.as_ref()).map_err(|error| ReadError(error.into()))?;
        Self::read_at(&location, overrides).map_err(ReadError)
    }

    /// Reads the bytes of an ONNX model.
    pub fn from_onnx(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::read_at(&Memory::file("model.onnx", bytes), Overrides::default()).map_err(ReadError)
    }

    /// Reads the text of a `config.json` of transformers.
    pub fn from_config_json(text: &str) -> Result<Self, ReadError> {
        Self::read_at(&Memory::file("config.json", text), Overrides::default()).map_err(ReadError)
    }

    fn read_at(location: &Location, overrides: Overrides) -> Result<Self, ModelError> {
        let model = read_model(location, &overrides, &mut |_, _| ())?;
        let origin = Origin::of(location);
        Ok(Self {
            weight_nbytes: model.weight_nbytes()?,
            signature: model.signature.clone().map(Signature),
            weights: model.weights.as_ref().map(|weights| weights.tensors.clone()).unwrap_or_default(),
            warnings: model.diagnostics.iter().map(|diagnostic| diagnostic.message.clone()).collect(),
            diagnostics: model.diagnostics.clone(),
            origin: origin.uri.clone(),
            as_read: LoadedModel { model, overrides, origin },
        })
    }
}
