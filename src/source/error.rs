//! Why a source gave no bytes.

use std::time::Duration;

/// The message does not name the source, and never holds a token or a link's query.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SourceError {
    pub(crate) kind: SourceErrorKind,
    message: String,
    /// How long the host asked to be left alone.
    pub(crate) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SourceErrorKind {
    /// The address, or a setting, cannot be used.
    Malformed,
    NotFound,
    /// This process may not read there.
    NotAllowed,
    /// The host wants a token, or another one.
    Denied,
    /// The host cannot be reached, fails, or limits the rate.
    Unavailable,
    /// A file was replaced while it was being read.
    Changed,
    IgnoresRanges,
    PastLimit,
    /// The time is up, or nobody waits for the answer any more.
    Stopped,
}

impl SourceErrorKind {
    pub(crate) fn error(self, message: impl Into<String>) -> SourceError {
        SourceError { kind: self, message: message.into(), retry_after: None }
    }
}
