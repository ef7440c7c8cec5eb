//! Why a job on a model failed.

use std::io::ErrorKind as IoKind;
use std::time::Duration;

use crate::api::model::ModelError;
use crate::formats::Problem;
use crate::source::SourceErrorKind;

/// Why a model could not be read or sized. It displays as a message for people, which names the file.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ReadError(pub(super) ModelError);

/// What a program can do about a [`ReadError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadErrorKind {
    /// There is no such file, model or revision.
    NotFound,
    /// The model is gated or private, a signed link has expired, or a file may not be read.
    Denied,
    /// The host fails or limits the rate, or a file changed while it was being read. Try again.
    Unavailable,
    /// The folder holds more than one. [`ReadError::candidates`] lists them.
    SeveralModels,
    /// The files, the address or the question are at fault, and trying again will not help.
    Invalid,
}

impl ReadError {
    fn problem(&self) -> Option<&Problem> {
        if let ModelError::File(error) = &self.0 { Some(&error.problem) } else { None }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ReadErrorKind {
        use SourceErrorKind::*;
        match self.problem() {
            Some(Problem::Source(cause)) => match cause.kind {
                NotFound => ReadErrorKind::NotFound,
                Denied | NotAllowed => ReadErrorKind::Denied,
                Unavailable | Changed | Stopped => ReadErrorKind::Unavailable,
                Malformed | IgnoresRanges | PastLimit => ReadErrorKind::Invalid,
            },
            Some(Problem::Io(cause)) if cause.kind() == IoKind::NotFound => ReadErrorKind::NotFound,
            Some(Problem::Io(cause)) if cause.kind() == IoKind::PermissionDenied => ReadErrorKind::Denied,
            Some(Problem::SeveralModels { .. }) => ReadErrorKind::SeveralModels,
            _ => ReadErrorKind::Invalid,
        }
    }

    /// For a folder with several models: what to read in its place, each with the bytes of its files.
    pub fn candidates(&self) -> Vec<(&str, Option<u64>)> {
        let Some(Problem::SeveralModels { candidates, .. }) = self.problem() else { return Vec::new() };
        candidates.iter().map(|candidate| (candidate.uri.as_str(), candidate.nbytes)).collect()
    }

    /// How long the host asked to be left alone, if it said.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Some(Problem::Source(cause)) = self.problem() { cause.retry_after } else { None }
    }
}
