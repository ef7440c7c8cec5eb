//! How much a connection holds of what is on its way. More is faster for large bodies, and costs memory for each caller.

use crate::serving::limits::MAX_HEADER_BYTES;

#[derive(Clone, Copy)]
pub(crate) struct Buffering {
    /// What HTTP/1 reads at once. It also bounds a request's headers.
    pub(super) http1_bytes: usize,
    /// What an HTTP/2 call may send ahead of our reading.
    pub(super) stream_window_bytes: u32,
    /// What an HTTP/2 stream buffers for a slow reader before it stops answering.
    pub(super) send_bytes: usize,
}

impl Buffering {
    /// For calls that are mostly small.
    pub(crate) const MESSAGES: Self =
        Self { http1_bytes: MAX_HEADER_BYTES as usize, stream_window_bytes: 256 << 10, send_bytes: 32 << 10 };
    /// For bodies of many megabytes.
    pub(crate) const TENSORS: Self =
        Self { http1_bytes: 256 << 10, stream_window_bytes: 1 << 20, send_bytes: 128 << 10 };

    /// A stream whose caller has stopped reading keeps its own window full. The connection's window is larger, so that
    /// the other calls can still send.
    pub(super) fn connection_window_bytes(self) -> u32 {
        16 * self.stream_window_bytes
    }
}
