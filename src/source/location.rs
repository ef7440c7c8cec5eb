//! A path within a source.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::backend::{Entry, Pinned, Source, not_a_regular_file};
use super::error::SourceError;
use super::parallel::for_each_side_by_side;
use super::reader::OpenFile;
use super::reading::Reading;

/// More shards than any model has. A name may count far more than there are.
const MAX_FILES_AHEAD: usize = 1024;

/// A file or a folder, which need not exist. It displays as the user wrote it, for messages.
#[derive(Clone)]
pub(crate) struct Location {
    source: Arc<dyn Source>,
    path: PathBuf,
    /// Shared by all the locations that come from one address.
    reading: Arc<Reading>,
}

impl Location {
    pub(super) fn new(source: impl Source + 'static, path: PathBuf, reading: Arc<Reading>) -> Self {
        Self { source: Arc::new(source), path, reading }
    }

    fn with_path(&self, path: PathBuf) -> Self {
        Self { source: self.source.clone(), path, reading: self.reading.clone() }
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

    /// The path within the source. Unless it `is_remote`, a user's is one that the system can open.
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

    /// The bytes of a file.
    pub(crate) fn length(&self) -> io::Result<u64> {
        match self.source.entry(&self.path)? {
            Entry::File { length } => Ok(length),
            Entry::Folder => Err(not_a_regular_file()),
            Entry::Unreadable(error) => Err(error),
        }
    }

    pub(crate) fn open(&self) -> io::Result<OpenFile> {
        Ok(OpenFile::new(self.source.clone(), self.path.clone(), self.length()?, self.reading.clone()))
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    /// Says that these ranges of the file will be read, so that a remote source fetches just them, and all at once.
    pub(crate) fn prefetch(&self, ranges: &[Range<u64>]) {
        self.source.prefetch(&self.path, ranges);
    }

    /// Runs `read` on remote files side by side, so that reading them in turn afterwards takes no round trips.
    pub(crate) fn read_ahead(files: impl Iterator<Item = Self>, read: impl Fn(&Self) + Sync) {
        // The bytes count as read, and join the digest, only when they are read in earnest.
        let uncounted = Arc::new(Reading::default());
        let files: Vec<_> = files.take_while(Self::is_remote).take(MAX_FILES_AHEAD).collect();
        for_each_side_by_side(&files, |file| read(&Self { reading: uncounted.clone(), ..file.clone() }));
    }

    /// Counts bytes that a reader is about to inflate against the limit on what is read.
    pub(crate) fn count_inflated(&self, bytes: u64) -> io::Result<()> {
        self.reading.count_read(bytes).map_err(|error| self.reading.fail(error))
    }

    /// Why the source failed, if it has at any time. Nothing that was read from it can then be trusted to be whole.
    pub(crate) fn fault(&self) -> Option<&SourceError> {
        self.reading.fault()
    }

    /// On the hub, the address with the commit in it.
    pub(crate) fn pinned(&self) -> Option<Pinned> {
        self.source.pinned(&self.path)
    }

    /// Of the files that were read and closed, if the `Reading` keeps one.
    pub(crate) fn digest(&self) -> Option<String> {
        self.reading.digest()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.show(&self.path))
    }
}
