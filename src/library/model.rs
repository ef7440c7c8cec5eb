//! Reading a model.

use std::collections::BTreeMap;
use std::path::Path;

use super::signature::Signature;
use crate::engine::{self, Descriptor};
use crate::formats::{self, Limits, Note};

/// What a model's files say, with its graph analysed and none of its weights read.
///
/// ```no_run
/// use tensormeta::{Dtype, Input, Model};
///
/// let signature = Model::read("model.onnx")?.signature.ok_or("a checkpoint has no signature")?;
/// let checked = signature.check(&[Input::new("input_ids", Dtype::Int64, &[2, 7])])?;
/// println!("at most {:?} bytes", checked.peak_nbytes.bounds.upper);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Model {
    /// What it takes and gives. A checkpoint has none.
    pub signature: Option<Signature>,
    /// The weights that have names.
    pub weights: BTreeMap<String, Descriptor>,
    /// The bytes of all weights. Absent if the file does not say, as a Triton config does not.
    pub weight_nbytes: Option<i64>,
    /// For people: a declared shape that the graph contradicts, an op with no rule, a renamed symbol.
    pub warnings: Vec<String>,
}

/// Why a model could not be read. It displays as a message for people, which names the file.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ReadError(Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    File(formats::Error),
    #[error(transparent)]
    Total(engine::Error),
}

impl Model {
    /// Reads any file or folder that `tensormeta inspect` does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::read_constrained(path, &[])
    }

    /// [`read`](Self::read), with conditions of your own in the signature, such as `batch_size <= 32`.
    pub fn read_constrained(path: impl AsRef<Path>, constraints: &[&str]) -> Result<Self, ReadError> {
        let mut limits = Limits::default();
        limits.constraints.extend(constraints.iter().map(|&constraint| constraint.to_owned()));
        let model = formats::read(path.as_ref(), &limits, |_, _| ()).map_err(|error| ReadError(Cause::File(error)))?;
        let weight_nbytes = model.weight_nbytes().map_err(|error| ReadError(Cause::Total(error)))?;
        let warnings = model.notes.into_iter().map(|note| match note {
            Note::Renamed { label, symbol } => format!("`{label}` is the symbol {symbol}"),
            Note::Warning(warning) => warning,
        });
        Ok(Self {
            signature: model.signature.map(Signature),
            weights: model.tensors,
            weight_nbytes: (!model.is_signature_only).then_some(weight_nbytes),
            warnings: warnings.collect(),
        })
    }
}
