//! A path within a source.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::backend::{Entry, Source, not_a_regular_file};
use super::folder::Folder;
use super::reader::OpenFile;

/// A file or a folder, which need not exist. It displays as the user wrote it, for messages.
#[derive(Clone)]
pub(crate) struct Location {
    source: Arc<dyn Source>,
    path: PathBuf,
}

impl Location {
    pub(super) fn new(source: impl Source + 'static, path: PathBuf) -> Self {
        Self { source: Arc::new(source), path }
    }

    /// A file or folder of this machine.
    pub(crate) fn local(path: &Path) -> Self {
        Self::new(Folder::default(), path.into())
    }

    fn with_path(&self, path: PathBuf) -> Self {
        Self { source: self.source.clone(), path }
    }

    pub(crate) fn join(&self, name: &str) -> Self {
        self.with_path(self.path.join(name))
    }

    /// Another name in the same folder.
    pub(crate) fn sibling(&self, name: &str) -> Self {
        match self.path.file_name() {
            Some(_) => self.with_path(self.path.with_file_name(name)),
            // The path is one such as `.`, which does not say what its last part is called.
            None => self.join("..").join(name),
        }
    }

    /// The folder that a file is in.
    pub(crate) fn folder(&self) -> Self {
        self.with_path(self.path.parent().unwrap_or(&self.path).into())
    }

    /// The path within the source. For a `local` location it is one that the system can open.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The last part of the path.
    pub(crate) fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self.source.entry(&self.path), Ok(Entry::Folder))
    }

    /// Whether its folder has this name, even if that is a link that leads nowhere.
    pub(crate) fn is_listed(&self) -> bool {
        self.source.entry(&self.path).is_ok()
    }

    /// Whether there is surely nothing to read here, as against something that may not be read.
    pub(crate) fn is_missing(&self) -> bool {
        match self.source.entry(&self.path) {
            Err(error) | Ok(Entry::Unreadable(error)) => error.kind() == io::ErrorKind::NotFound,
            Ok(_) => false,
        }
    }

    /// The names in a folder, in order. Hidden ones are left out: macOS puts a `._NAME` beside each file on a foreign disk.
    pub(crate) fn list(&self) -> io::Result<Vec<String>> {
        let mut names = self.source.list(&self.path)?;
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        Ok(names)
    }

    pub(crate) fn open(&self) -> io::Result<OpenFile> {
        match self.source.entry(&self.path)? {
            Entry::File { length } => Ok(OpenFile::new(self.source.clone(), self.path.clone(), length)),
            Entry::Folder => Err(not_a_regular_file()),
            Entry::Unreadable(error) => Err(error),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
