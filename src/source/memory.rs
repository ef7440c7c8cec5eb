//! Files that are held in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::backend::{Entry, Source};
use super::location::Location;
use super::reading::Reading;

/// A folder exists wherever some file's path passes through it.
#[derive(Default)]
pub(crate) struct Memory {
    files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Memory {
    /// The location of a file in a source that has no other.
    pub(crate) fn file(path: &str, bytes: impl Into<Vec<u8>>) -> Location {
        Self::default().with(path, bytes).at(path)
    }

    pub(crate) fn with(mut self, path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), bytes.into());
        self
    }

    pub(crate) fn at(self, path: &str) -> Location {
        self.read_at(path, Reading::default())
    }

    pub(crate) fn read_at(self, path: &str, reading: Reading) -> Location {
        Location::new(self, path.into(), reading.into())
    }
}

impl Source for Memory {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let children = self.files.keys().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next());
        let names: BTreeSet<_> = children.map(|name| name.to_string_lossy().into_owned()).collect();
        if names.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(names.into_iter().collect())
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        match self.files.get(path) {
            Some(bytes) => Ok(Entry::File { length: bytes.len() as u64 }),
            None => self.list(path).map(|_| Entry::Folder),
        }
    }

    fn read_range(&self, file: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut bytes = io::Cursor::new(self.files.get(file).ok_or(io::ErrorKind::NotFound)?);
        bytes.set_position(offset);
        io::Read::read(&mut bytes, buffer)
    }
}
