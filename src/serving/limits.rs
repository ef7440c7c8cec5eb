//! The limits on a connection, whatever is served on it.

use std::time::Duration;

/// Bytes of a request's headers.
pub(crate) const MAX_HEADER_BYTES: u32 = 16 * 1024;
/// Open calls on one connection. Clients hold further ones back by themselves.
pub(crate) const MAX_CALLS_PER_CONNECTION: u32 = 128;
/// From accepting a socket to the start of HTTP/2, or to the end of the first HTTP/1 headers.
pub(crate) const MAX_HANDSHAKE: Duration = Duration::from_secs(5);
/// How long a connection may be quiet before it is pinged, and then before it is closed.
pub(crate) const KEEPALIVE: Duration = Duration::from_secs(20);
/// For a caller to send one message, or to read a large one.
pub(crate) const MAX_TRANSFER: Duration = Duration::from_secs(60);
/// Each thread's stack is as large as a main thread's, so that the engine's limits on nesting hold on every thread.
pub(crate) const STACK_BYTES: usize = 8 << 20;
