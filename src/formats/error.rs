//! Why a file could not be read.

use std::io;
use std::path::{Path, PathBuf};

use crate::engine;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub(crate) struct Error {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is cut short: it has {found} bytes and needs at least {needed}; download or copy it again")]
    CutShort { needed: u64, found: u64 },
    #[error("the model's config lists no inputs or outputs, and it has no ONNX file to take them from")]
    NoPorts,
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Signature(#[from] engine::Error),
}

impl Error {
    /// Triton can still serve such a model, since it asks the backend for the ports.
    pub(crate) fn is_for_lack_of_ports(&self) -> bool {
        matches!(self.problem, Problem::NoPorts)
    }
}

impl Problem {
    pub(super) fn at(self, path: &Path) -> Error {
        Error { path: path.into(), problem: self }
    }
}

/// Runs `work`, and blames its problem on the file at `path`.
pub(super) fn in_file<T>(path: &Path, work: impl FnOnce() -> Result<T, Problem>) -> Result<T, Error> {
    work().map_err(|problem| problem.at(path))
}

pub(super) fn invalid<T>(message: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::Invalid(message.into()))
}
