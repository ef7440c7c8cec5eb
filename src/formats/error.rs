//! Why a file could not be read.

use std::fmt::Display;
use std::io;

use crate::engine;
use crate::source::{Location, SourceError};

#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub(crate) struct Error {
    /// The file or folder, as the user would name it.
    pub(crate) file: String,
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
    #[error("{message}")]
    SeveralModels { message: String, candidates: Vec<Candidate> },
    #[error(transparent)]
    Source(SourceError),
    #[error(transparent)]
    Signature(#[from] engine::Error),
}

/// One of the models in a folder.
#[derive(Debug)]
pub(crate) struct Candidate {
    /// From the folder that the user named.
    pub(super) name: String,
    /// What to give in place of that folder.
    pub(crate) uri: String,
    /// Of its files together. Absent for an index, whose shards are not known without reading it.
    pub(crate) nbytes: Option<u64>,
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

/// Whatever was made of a location does not count if its source failed meanwhile, since readers go on without a file
/// that they cannot read.
pub(crate) fn unless_source_failed<T, E: From<Error>>(location: &Location, outcome: Result<T, E>) -> Result<T, E> {
    match location.fault() {
        Some(fault) => Err(Problem::Source(fault.clone()).at(location).into()),
        None => outcome,
    }
}
