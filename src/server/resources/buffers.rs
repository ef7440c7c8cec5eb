//! The bound on bytes that callers make the server hold.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;

use crate::server::error::{malformed, too_large};
use crate::server::limits::{MAX_BUFFERED_BYTES, MAX_STREAM_BUFFER_BYTES, MODEST_BYTES, SizeLimit};
use crate::server::methods::Work;
use crate::server::telemetry::Metrics;
use crate::serving::{ConnectionState, Permit, Quota, guarded};
use crate::wire::Failure;

/// A buffer up to this size is not counted. The limits on open calls bound how many there are.
const UNCOUNTED_BYTES: usize = 16 * 1024;
/// The last part of the quota, which only buffers up to `MODEST_BYTES` may take.
const RESERVE_BYTES: usize = 8 * MODEST_BYTES;
/// How many times larger than its contents a buffer becomes when it must grow.
const GROWTH_FACTOR: usize = 4;

/// A method that returns `Option<Permit>` gives `None` for a buffer that is too small to count.
pub(crate) struct Buffers {
    all: Quota,
    /// The part of `all` that streams may keep while they rest.
    stream_share: Quota,
}

impl Buffers {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        Self {
            all: Quota::new("buffered_bytes", MAX_BUFFERED_BYTES, metrics),
            stream_share: Quota::new("stream_buffer_bytes", MAX_STREAM_BUFFER_BYTES, metrics),
        }
    }

    pub(crate) fn take(&self, bytes: usize) -> Result<Option<Permit>, Failure> {
        if bytes <= UNCOUNTED_BYTES {
            return Ok(None);
        }
        let reserve = if bytes > MODEST_BYTES { RESERVE_BYTES } else { 0 };
        Ok(Some(self.all.take_leaving(bytes, reserve)?))
    }

    /// Counts bytes that it is too late to refuse, even past the limit.
    pub(crate) fn overdraw(&self, bytes: usize) -> Option<Permit> {
        if bytes <= UNCOUNTED_BYTES { None } else { Some(self.all.overdraw(bytes)) }
    }

    /// Lets a stream keep a buffer of this size. The buffer must be counted with `take` or `overdraw` as well.
    pub(crate) fn take_stream_share(&self, bytes: usize) -> Result<Option<Permit>, Failure> {
        if bytes <= UNCOUNTED_BYTES { Ok(None) } else { Ok(Some(self.stream_share.take(bytes)?)) }
    }

    pub(crate) fn check_not_overdrawn(&self) -> Result<(), Failure> {
        self.all.take(0).map(drop)
    }

    /// Grows `buffer` in steps, up to `at_most`, so that a caller is charged for what it has sent and not for the
    /// length that it claims.
    pub(crate) fn append(&self, buffer: &mut Buffer, data: &[u8], at_most: usize) -> Result<(), Failure> {
        let needed = buffer.bytes.len() + data.len();
        if needed > buffer.bytes.capacity() {
            let capacity = (needed * GROWTH_FACTOR).min(at_most);
            // The old permit is given back first, so that the buffer is not counted twice.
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
        // A write has been stored by now, so its response must not be refused.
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
    /// The finished message, which stays counted until it is dropped. It may wait long for a worker, so the spare
    /// capacity is given back.
    pub(crate) fn freeze(mut self) -> Bytes {
        if let Some(permit) = &mut self.permit {
            self.bytes.shrink_to_fit();
            permit.shrink_to(self.bytes.len());
        }
        guarded(self.bytes.into(), self.permit)
    }
}
