//! What each kind of store provides.

use std::ops::ControlFlow;

use super::error::Result;
use super::rows::{Batch, Import, Key, NameRange, Row, Table};
use super::snapshot::Snapshot;

pub(super) type Visit<'a> = &'a mut dyn FnMut(&str, &[u8]) -> ControlFlow<()>;

/// Every method is one transaction, and a write is durable when it returns.
pub(super) trait Backend: Send + Sync {
    /// Adds to `snapshot` those of `keys` that exist.
    fn fetch(&self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()>;

    /// Like `fetch`, or `None` if that would wait for a writer or the network.
    fn fetch_without_waiting(&self, keys: &[Key], snapshot: &mut Snapshot) -> Option<Result<()>>;

    /// Visits at most `limit` tensors, in byte order of their names.
    fn scan_tensors(&self, names: &NameRange, limit: Option<u32>, visit: Visit) -> Result<()>;

    fn list_signatures(&self, names: &NameRange, limit: u32) -> Result<Vec<String>>;

    fn create_tensors(&self, batch: &Batch) -> Result<()>;

    fn put_signature(&self, row: &Row) -> Result<()>;

    fn import(&self, import: Import) -> Result<()>;

    /// Returns how many rows there were.
    fn delete(&self, table: Table, names: &NameRange) -> Result<u64>;

    /// Leaves the store as a backup would want it. No write is accepted afterwards.
    fn close(&self) -> Result<()> {
        Ok(())
    }
}

/// What opening does where there is no store yet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfMissing {
    Create,
    Fail,
}
