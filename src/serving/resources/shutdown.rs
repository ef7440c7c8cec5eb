//! The two stages of a stop.

use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    /// Cancelled at SIGTERM.
    pub(crate) draining: CancellationToken,
    /// Cancelled when the time to drain is up.
    pub(crate) closing: CancellationToken,
}
