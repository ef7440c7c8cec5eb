//! The signatures that have been read lately, in one copy for all readers.
//!
//! Reading a signature costs as much as checking a request against it, and a gateway asks for the same few all day.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::store::cache::bounded_cache;

/// Room for several hundred decoders of 80 layers. SQLite's own cache reads a large row from the file every time.
const CACHE_BYTES: u64 = 16 << 20;

/// Says nothing of whether a row is still current. Each reader knows that for itself, by the rows' ids.
pub(super) struct SignatureCache {
    rows: Cache<String, CachedRow, ByLength>,
    next_id: AtomicU64,
}

#[derive(Clone)]
pub(super) struct CachedRow {
    /// Never given to another name, or to other bytes.
    pub(super) id: u64,
    pub(super) bytes: Arc<[u8]>,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<String, CachedRow> for ByLength {
    fn weight(&self, name: &String, row: &CachedRow) -> u64 {
        const ENTRY_BYTES: usize = 128;
        (ENTRY_BYTES + name.len() + row.bytes.len()) as u64
    }
}

impl SignatureCache {
    pub(super) fn new() -> Self {
        Self { rows: bounded_cache(CACHE_BYTES, ByLength), next_id: AtomicU64::new(0) }
    }

    pub(super) fn get(&self, name: &str) -> Option<CachedRow> {
        self.rows.get(name)
    }

    /// Keeps the cached copy if its bytes are the same, so that those who hold it can tell by its address.
    pub(super) fn intern(&self, name: &str, bytes: &[u8]) -> CachedRow {
        self.get(name).filter(|row| *row.bytes == *bytes).unwrap_or_else(|| {
            let row = CachedRow { id: self.next_id.fetch_add(1, Relaxed), bytes: bytes.into() };
            self.rows.insert(name.to_owned(), row.clone());
            row
        })
    }
}
