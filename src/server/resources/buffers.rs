//! The bound on bytes that callers make the server hold.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;

use super::connection::ConnectionState;
use super::quota::{Permit, Quota};
use crate::server::error::{malformed, too_large};
use crate::server::limits::{MAX_BUFFERED_BYTES, MODEST_BYTES, SizeLimit};
use crate::server::methods::Work;
use crate::server::telemetry::Metrics;
use crate::wire::Failure;

/// Up to this size a buffer is not counted: the limits on calls bound those.
const UNCOUNTED_BYTES: usize = 16 * 1024;
/// What larger buffers leave to modest ones.
const RESERVE_BYTES: usize = 8 * MODEST_BYTES;

pub(crate) struct Buffers(Quota);

impl Buffers {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        Self(Quota::new("buffered_bytes", MAX_BUFFERED_BYTES, metrics))
    }

    pub(crate) fn take(&self, bytes: usize) -> Result<Option<Permit>, Failure> {
        let reserve = if bytes > MODEST_BYTES { RESERVE_BYTES } else { 0 };
        (bytes > UNCOUNTED_BYTES).then(|| self.0.take_leaving(bytes, reserve)).transpose()
    }

    /// For what it is too late to refuse.
    pub(crate) fn overdraw(&self, bytes: usize) -> Option<Permit> {
        (bytes > UNCOUNTED_BYTES).then(|| self.0.overdraw(bytes))
    }

    pub(crate) fn check_not_overdrawn(&self) -> Result<(), Failure> {
        self.0.take(0).map(drop)
    }

    /// Makes room in steps, so that a caller is charged for what it sent and not what it claims.
    pub(crate) fn append(&self, buffer: &mut Buffer, data: &[u8], at_most: usize) -> Result<(), Failure> {
        let needed = buffer.bytes.len() + data.len();
        if needed > buffer.bytes.capacity() {
            let capacity = (needed * 4).min(at_most);
            buffer.permit = None;
            buffer.permit = self.take(capacity)?;
            buffer.bytes.reserve_exact(capacity - buffer.bytes.len());
        }
        buffer.bytes.extend_from_slice(data);
        Ok(())
    }

    /// Adds what `gzip` holds to `plain`, unless that is more than `limit` allows.
    pub(crate) fn inflate(&self, gzip: &[u8], plain: &mut Buffer, limit: SizeLimit) -> Result<(), Failure> {
        let mut decoder = MultiGzDecoder::new(gzip);
        let mut chunk = [0; UNCOUNTED_BYTES];
        let at_most = plain.bytes.len() + limit.bytes;
        loop {
            match decoder.read(&mut chunk).map_err(|error| malformed(format_args!("bad gzip data: {error}")))? {
                0 => return Ok(()),
                n if plain.bytes.len() + n > at_most => return Err(too_large("is too large once inflated", limit)),
                n => self.append(plain, &chunk[..n], at_most)?,
            }
        }
    }

    /// Counts a response for as long as its caller has not read it.
    pub(crate) fn hold(&self, response: Bytes, work: Work, caller: &Arc<ConnectionState>) -> Result<Bytes, Failure> {
        // A write has been stored by now.
        let permit = if work == Work::Change { self.overdraw(response.len()) } else { self.take(response.len())? };
        let Some(permit) = permit else { return Ok(response) };
        Ok(guarded(response, (permit, caller.clone().begin_delivery())))
    }
}

/// A message being put together.
#[derive(Default)]
pub(crate) struct Buffer {
    pub(crate) bytes: Vec<u8>,
    pub(crate) permit: Option<Permit>,
}

impl Buffer {
    /// Gives back the room that was not needed: the message may now wait a long time for a worker.
    pub(crate) fn freeze(mut self) -> Bytes {
        if let Some(permit) = &mut self.permit {
            self.bytes.shrink_to_fit();
            permit.shrink_to(self.bytes.len());
        }
        guarded(self.bytes.into(), self.permit)
    }
}

/// The same bytes, which keep `guard` until their last copy is dropped, wherever that happens.
fn guarded(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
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
