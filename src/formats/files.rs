//! Opening files and listing folders.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::error::{Problem, invalid};

/// A regular file and its length.
pub(super) fn open(path: &Path) -> Result<(File, u64), Problem> {
    // Checked before opening, which would block on a pipe.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return invalid("this is not a regular file; save the model to one first");
    }
    Ok((File::open(path)?, metadata.len()))
}

pub(super) fn read_bytes(source: impl Read, max_bytes: u64) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    if source.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return invalid(format!("the file has more than the limit of {max_bytes} bytes"));
    }
    Ok(bytes)
}

/// Text as any editor saves it: UTF-8, or what its byte order mark says.
pub(super) fn read_text(source: impl Read, max_bytes: u64) -> Result<String, Problem> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(source, max_bytes)?).0.into_owned())
}

/// The names in a folder, in order. Hidden ones are left out: macOS puts a `._NAME` beside each file on a foreign disk.
pub(super) fn names_in(folder: &Path) -> Result<Vec<String>, Problem> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        names.extend(entry?.file_name().into_string().ok().filter(|name| !name.starts_with('.')));
    }
    names.sort();
    Ok(names)
}
