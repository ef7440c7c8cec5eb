//! Sizes that hold for every store.

/// Bytes of a stored name. A name also has no control characters.
pub(crate) const MAX_NAME_BYTES: usize = 512;
/// Bytes of stored rows that one request may name.
pub(crate) const MAX_FETCH_BYTES: usize = 16 << 20;
