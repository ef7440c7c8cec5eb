//! The bound on bytes that callers make the server hold.

use bytes::Bytes;

use crate::server::limits::MAX_BUFFERED_BYTES;
use crate::server::quota::{Quota, Share};
use crate::server::telemetry::Metrics;
use crate::wire::Failure;

/// Up to this size a buffer is not counted: the limits on calls bound those.
pub(super) const UNCOUNTED_BYTES: usize = 16 * 1024;
/// Buffers above this size leave a reserve to those below it.
pub(super) const MODEST_BYTES: usize = 2 * 1024 * 1024;
const RESERVE_BYTES: usize = 8 * MODEST_BYTES;

pub(super) struct Buffers(Quota);

impl Buffers {
    pub(super) fn new(metrics: &Metrics) -> Self {
        Self(Quota::new("buffered_bytes", MAX_BUFFERED_BYTES, metrics))
    }

    pub(super) fn take(&self, bytes: usize) -> Result<Option<Share>, Failure> {
        let reserve = if bytes > MODEST_BYTES { RESERVE_BYTES } else { 0 };
        (bytes > UNCOUNTED_BYTES).then(|| self.0.take_leaving(bytes, reserve)).transpose()
    }

    /// For a response that must not be refused.
    pub(super) fn overdraw(&self, bytes: usize) -> Option<Share> {
        (bytes > UNCOUNTED_BYTES).then(|| self.0.overdraw(bytes))
    }

    pub(super) fn check_not_overdrawn(&self) -> Result<(), Failure> {
        self.0.take(0).map(drop)
    }

    /// Makes room for `needed` bytes, in steps, so that a caller is charged for what it sent and not what it claims.
    pub(super) fn grow(&self, buffer: &mut Buffer, needed: usize, at_most: usize) -> Result<(), Failure> {
        if needed > buffer.bytes.capacity() {
            let capacity = (needed * 4).min(at_most);
            buffer.share = None;
            buffer.share = self.take(capacity)?;
            buffer.bytes.reserve_exact(capacity - buffer.bytes.len());
        }
        Ok(())
    }
}

/// A message being put together.
#[derive(Default)]
pub(super) struct Buffer {
    pub(super) bytes: Vec<u8>,
    share: Option<Share>,
}

impl Buffer {
    /// Gives back the room that was not needed: the message may now wait a long time for a worker.
    pub(super) fn freeze(mut self) -> Bytes {
        if let Some(share) = &mut self.share {
            self.bytes.shrink_to_fit();
            share.shrink_to(self.bytes.len());
        }
        guarded(self.bytes.into(), self.share)
    }
}

/// The same bytes, which keep `guard` until their last copy is dropped, wherever that happens.
pub(super) fn guarded(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
    struct Guarded<G> {
        bytes: Bytes,
        _guard: G,
    }
    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    Bytes::from_owner(Guarded { bytes, _guard: guard })
}
