//! Failures of the process itself.

use std::fmt::Display;
use std::path::Path;

/// Why the server could not start, or could not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct ServeError(pub(crate) String);

impl ServeError {
    pub(crate) fn file(flag: &str, path: &Path, cause: impl Display) -> Self {
        Self(format!("cannot use {flag} {path:?}: {cause}"))
    }
}

impl From<std::io::Error> for ServeError {
    fn from(error: std::io::Error) -> Self {
        Self(format!("cannot start: {error}"))
    }
}
