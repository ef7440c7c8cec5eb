//! What every kind of source provides.

use std::io;
use std::ops::Range;
use std::path::Path;

/// A tree of files that can be listed, measured and read by ranges.
///
/// A path here is only a name within the source. Any call may cost a round trip, so readers go through `OpenFile`,
/// which buffers.
pub(super) trait Source: Send + Sync {
    /// The names in a folder, in any order. The empty path is the source's top.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// What is at a path. The error's kind is `NotFound` if nothing is.
    fn entry(&self, path: &Path) -> io::Result<Entry>;

    /// Reads from `offset` into the start of `buffer`, and returns the number of bytes. It is 0 at the file's end.
    fn read_range(&self, file: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// Whether a call may cost a round trip.
    fn is_remote(&self) -> bool {
        false
    }

    /// Gets ready for reads of these ranges. A failure shows when they are read.
    fn prefetch(&self, _file: &Path, _ranges: &[Range<u64>]) {}

    /// A path as the user would write it, without any secret.
    fn show(&self, path: &Path) -> String {
        path.display().to_string()
    }

    fn pinned(&self, _path: &Path) -> Option<Pinned> {
        None
    }
}

/// An address whose contents can never change.
pub(crate) struct Pinned {
    pub(crate) uri: String,
    pub(crate) commit: String,
}

pub(super) enum Entry {
    File {
        length: u64,
    },
    Folder,
    /// The name is listed, but its bytes cannot be had, as with a pipe or a link that leads nowhere.
    Unreadable(io::Error),
}

pub(super) fn not_a_regular_file() -> io::Error {
    io::Error::other("this is not a regular file; save the model to one first")
}
