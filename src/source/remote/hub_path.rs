//! A file or folder of a repository on the hub, at a revision.

use std::fmt;

use crate::source::error::SourceError;
use crate::source::error::SourceErrorKind::Malformed;

/// The hub's own limit, for each half of a name.
const MAX_NAME_BYTES: usize = 96;
const MAX_PATH_BYTES: usize = 4096;

/// No part of it can lead a request out of the repository.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::source) struct HubPath {
    pub(super) repository: String,
    pub(super) revision: String,
    /// Its parts are joined by single slashes. Empty for the top.
    pub(super) path: String,
}

impl HubPath {
    pub(in crate::source) fn new(repository: &str, revision: &str, path: &[&str]) -> Result<Self, SourceError> {
        if repository.starts_with("datasets/") || repository.starts_with("spaces/") {
            return Err(Malformed.error("only models are read from the hub, and no data sets or spaces"));
        }
        let is_name = |name: &str| {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.')
        };
        if !repository.splitn(2, '/').all(is_name) {
            return Err(Malformed.error(
                "write hf://ORG/NAME or hf://ORG/NAME@REVISION/PATH, where a name has letters, digits, `-`, `_` and `.`",
            ));
        }
        // Git allows none of these in the name of a branch.
        let is_odd = revision.contains(|c: char| c.is_control() || c == '?') || revision.contains("..");
        if is_odd || revision.starts_with('.') || !(1..=MAX_PATH_BYTES).contains(&revision.len()) {
            return Err(Malformed.error("the revision after `@` is a branch, a tag or a commit, such as main"));
        }
        let parts = path.iter().flat_map(|part| part.split('/')).filter(|part| !["", "."].contains(part));
        let parts: Vec<_> = parts.collect();
        let path = parts.join("/");
        if parts.contains(&"..") || path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
            let message =
                format!("a path on the hub has no `..`, no control character and at most {MAX_PATH_BYTES} bytes");
            return Err(Malformed.error(message));
        }
        Ok(Self { repository: repository.into(), revision: revision.into(), path })
    }

    pub(in crate::source) fn path(&self) -> &str {
        &self.path
    }
}

impl fmt::Display for HubPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { repository, revision, path } = self;
        write!(f, "hf://{repository}")?;
        // After a name of one part, only a revision shows where the path starts.
        if revision != "main" || (!repository.contains('/') && !path.is_empty()) {
            write!(f, "@{}", revision.replace('%', "%25").replace('/', "%2F"))?;
        }
        if path.is_empty() { Ok(()) } else { write!(f, "/{path}") }
    }
}
