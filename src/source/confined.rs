//! The files of one folder of this machine, and none outside it.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::backend::{Entry, Source};
use super::folder::Folder;

/// Its paths are relative to the root, so no message says where that is.
pub(super) struct Confined {
    /// With no link in it.
    root: PathBuf,
    files: Folder,
}

impl Confined {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, files: Folder::default() }
    }

    /// Whether the path, or a link on the way, leads out of the root. What lies out there makes no difference.
    pub(super) fn is_left_by(&self, path: &Path) -> bool {
        let mut reached = self.root.clone();
        for part in path.components() {
            if part == Component::ParentDir {
                reached.pop();
            } else {
                reached.push(part);
            }
            match reached.canonicalize() {
                Ok(real) => reached = real,
                // Where a dead link would lead is not known.
                Err(_) if reached.is_symlink() => return true,
                Err(_) => {}
            }
            if !reached.starts_with(&self.root) {
                return true;
            }
        }
        false
    }

    fn within(&self, path: &Path) -> io::Result<PathBuf> {
        if self.is_left_by(path) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it leads outside the folder of --models"));
        }
        Ok(self.root.join(path))
    }
}

impl Source for Confined {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.files.list(&self.within(folder)?)
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        match self.within(path) {
            Ok(inside) => self.files.entry(&inside),
            // A link is itself inside, so it is listed. Nothing behind it is.
            Err(error) if path.parent().is_some_and(|folder| !self.is_left_by(folder)) => Ok(Entry::Unreadable(error)),
            Err(error) => Err(error),
        }
    }

    fn read_range(&self, file: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.files.read_range(&self.within(file)?, offset, buffer)
    }
}
