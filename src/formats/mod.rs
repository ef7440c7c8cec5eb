//! Model files as descriptors and signatures, one file per format. Weights are never read.

mod detect;
#[cfg(test)]
mod fuzz;
mod onnx;
mod safetensors;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use crate::engine::{self, Declaration, Descriptor, Dtype, Signature};
use detect::Format;

/// Tensors in one model.
const MAX_TENSORS: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) tensors: BTreeMap<String, Descriptor>,
    pub(crate) signature: Option<Signature>,
    pub(crate) notes: Vec<Note>,
}

/// Something that the user should know about how a file was read.
pub(crate) enum Note {
    Renamed { label: String, symbol: String },
    Warning(String),
}

/// What the user knows about a model's sizes and its file does not say.
#[derive(Default)]
pub(crate) struct Limits {
    pub(crate) symbols: Vec<Declaration>,
    pub(crate) constraints: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub(crate) struct Error {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is cut short: it has {found} bytes and needs at least {needed}; download or copy it again")]
    CutShort { needed: u64, found: u64 },
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Signature(#[from] engine::Error),
}

impl Problem {
    fn at(self, path: &Path) -> Error {
        Error { path: path.into(), problem: self }
    }
}

fn invalid<T>(message: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::Invalid(message.into()))
}

/// Reads a model file, or the one model in a folder. `progress` hears how many shards are read, of how many.
pub(crate) fn read(path: &Path, limits: &Limits, progress: impl FnMut(usize, usize)) -> Result<Model, Error> {
    let path = &detect::model_file(path).map_err(|problem| problem.at(path))?;
    let here = |problem: Problem| problem.at(path);
    let (file, length, format) = open(path).map_err(here)?;
    let has_limits = !limits.symbols.is_empty() || !limits.constraints.is_empty();
    match format {
        Format::Onnx => onnx::read(file, length, limits).map_err(here),
        _ if has_limits => {
            invalid("safetensors has no signature, so symbols and constraints do not apply").map_err(here)
        }
        Format::Safetensors => safetensors::read_single(file, length, path).map_err(here),
        Format::ShardIndex => safetensors::read_sharded(file, length, path, progress),
    }
}

fn open(path: &Path) -> Result<(File, u64, Format), Problem> {
    // Checked before opening, which would block on a pipe.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return invalid("this is not a regular file; save the model to one first");
    }
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    (&mut file).take(detect::SAMPLE_BYTES).read_to_end(&mut start)?;
    file.rewind()?;
    Ok((file, metadata.len(), detect::format_of(&start, path)?))
}

impl Model {
    fn add(&mut self, name: String, dtype: Dtype, shape: &[i64]) -> Result<(), Problem> {
        let descriptor = Descriptor::new(dtype, shape).or_else(|error| invalid(format!("tensor `{name}`: {error}")))?;
        if self.tensors.contains_key(&name) {
            return invalid(format!("two tensors are named `{name}`"));
        }
        if self.tensors.len() == MAX_TENSORS {
            return invalid(format!("the model has more than the limit of {MAX_TENSORS} tensors"));
        }
        self.tensors.insert(name, descriptor);
        Ok(())
    }
}
