//! What the catalog refuses.

use crate::api::error::Error;
use crate::engine::limits::MAX_STEPS;
use crate::store;

/// What a client accepts by default, less room for a page token and for framing.
pub(super) const MAX_RESPONSE_BYTES: usize = (4 << 20) - 4096;
/// Encoded bytes of one stored tensor or signature, so that any of them fits in a response.
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;
/// A batch or a summary gets one request's steps of work for each run of this many tensors.
pub(super) const TENSORS_PER_RUN: usize = 2000;
/// Tensors in one batch.
pub(super) const MAX_BATCH_TENSORS: usize = 100_000;
/// Bytes that one batch stores, names included. A short text can stand for a long spec.
pub(super) const MAX_BATCH_BYTES: usize = 32 << 20;
/// Bytes that all open imports hold: each row's name, its encoded value and the overhead below.
pub(super) const MAX_IMPORT_BYTES: usize = 256 << 20;
/// A row's two pointers, and the headers of what they point to.
pub(super) const IMPORT_ROW_OVERHEAD: usize = 64;
pub(super) const MAX_PAGE_SIZE: u32 = 5000;
/// Groups in one summary.
pub(super) const MAX_GROUPS: usize = 10_000;

/// The limits of these calls, as `GetCapabilities` reports them.
pub(crate) fn reported_limits() -> impl Iterator<Item = (&'static str, i64)> {
    [
        ("max_name_bytes", store::MAX_NAME_BYTES),
        ("max_stored_bytes", MAX_ROW_BYTES),
        ("max_fetched_bytes", store::MAX_FETCH_BYTES),
        ("max_memory_store_bytes", store::MAX_MEMORY_BYTES),
        ("max_batch_tensors", MAX_BATCH_TENSORS),
        ("max_batch_bytes", MAX_BATCH_BYTES),
        ("max_import_bytes", MAX_IMPORT_BYTES),
        ("max_import_message_tensors", TENSORS_PER_RUN),
        ("max_page_size", MAX_PAGE_SIZE as usize),
        ("max_summary_groups", MAX_GROUPS),
    ]
    .into_iter()
    .map(|(name, limit)| (name, limit as i64))
}

pub(super) fn too_much_work(what: String, advice: &str) -> Error {
    let limit = format!("{MAX_STEPS} steps of work for each {TENSORS_PER_RUN} tensors");
    Error::past_limit(format!("{what} is past the limit of {limit}; {advice}"))
}
