//! Reading a small file whole.

use std::io::Read;

use super::error::{Problem, invalid};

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
