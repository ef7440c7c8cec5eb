//! Why a file could not be read.

use std::fmt::Display;
use std::io;

use crate::engine;

#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub(crate) struct Error {
    /// The file or folder, as the user would name it.
    file: String,
    pub(crate) problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is cut short: it has {found} bytes and needs at least {needed}; download or copy it again")]
    CutShort { needed: u64, found: u64 },
    /// Triton can still serve such a model, since it asks the backend for the ports.
    #[error("the model's config lists no inputs or outputs, and it has no ONNX file to take them from")]
    NoPorts,
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Signature(#[from] engine::Error),
}

impl Problem {
    pub(crate) fn at(self, file: &impl Display) -> Error {
        Error { file: file.to_string(), problem: self }
    }
}

/// Runs `work`, and blames its problem on `file`.
pub(crate) fn in_file<T>(file: &impl Display, work: impl FnOnce() -> Result<T, Problem>) -> Result<T, Error> {
    work().map_err(|problem| problem.at(file))
}

pub(crate) fn invalid<T>(message: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::Invalid(message.into()))
}
