//! The files of this machine.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::backend::{Entry, Source, not_a_regular_file};

/// The working folder. An absolute path, or one with `..`, leads out of it as it would in a shell.
#[derive(Default)]
pub(super) struct Folder {
    /// The file that was read last stays open, since the next range is nearly always of the same file.
    last_read: Mutex<Option<(PathBuf, File)>>,
}

impl Source for Folder {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let mut names = Vec::new();
        for entry in folder.read_dir()? {
            if let Ok(name) = entry?.file_name().into_string() {
                names.push(name);
            }
        }
        Ok(names)
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        match path.metadata() {
            Ok(metadata) if metadata.is_file() => Ok(Entry::File { length: metadata.len() }),
            Ok(metadata) if metadata.is_dir() => Ok(Entry::Folder),
            // Opening a pipe would block.
            Ok(_) => Ok(Entry::Unreadable(not_a_regular_file())),
            Err(error) if path.is_symlink() => Ok(Entry::Unreadable(error)),
            Err(error) => Err(error),
        }
    }

    fn read_range(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, file) = match &mut *last_read {
            Some(open) if open.0 == path => open,
            other => other.insert((path.into(), File::open(path)?)),
        };
        file.seek(SeekFrom::Start(offset))?;
        file.read(buffer)
    }
}
