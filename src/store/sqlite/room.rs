//! Whether the database file can grow.

use std::path::Path;

use crate::store::error::{Result, StoreError};

pub(super) fn disk_is_full() -> StoreError {
    StoreError::Full("its disk has no room for this write; free some space".into())
}

pub(super) fn file_is_at_its_limit() -> StoreError {
    StoreError::Full("its file may grow no larger; raise the limit on the size of files (ulimit -f)".into())
}

/// Refuses only what is known not to fit: a quota does not show, and others may take the room first.
#[cfg(unix)]
pub(super) fn check_growth(path: &Path, length: u64) -> Result<()> {
    use rustix::process::{Resource, getrlimit};
    /// For what the commit itself adds to the log.
    const SPARE_BYTES: u64 = 32 * 1024;

    if getrlimit(Resource::Fsize).current.is_some_and(|limit| length > limit) {
        return Err(file_is_at_its_limit());
    }
    let (Ok(file), Ok(disk)) = (path.metadata(), rustix::fs::statvfs(path)) else { return Ok(()) };
    let needed = length.saturating_sub(file.len()) + SPARE_BYTES;
    // Some file systems report no size at all.
    if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < needed {
        return Err(disk_is_full());
    }
    Ok(())
}

#[cfg(windows)]
pub(super) fn check_growth(_: &Path, _: u64) -> Result<()> {
    Ok(())
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cannot_outgrow_its_disk() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(check_growth(file.path(), 4096), Ok(()));
        assert!(matches!(check_growth(file.path(), 1 << 62), Err(StoreError::Full(_))));
    }
}
