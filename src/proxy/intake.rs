//! Takes requests into memory, within the limits on their size, on their time and on all of them together.

use std::collections::TryReserveError;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};

use super::config::Limits;
use super::reader::Reader;
use super::refusal::{malformed, overloaded, too_large};
use super::spares::{Loan, Spares};
use crate::serving::grpc::HEADER_BYTES;
use crate::serving::telemetry::Registry;
use crate::serving::{Permit, Quota};
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// A body up to this size is not counted. The limit on open calls bounds how many there are.
pub(super) const UNCOUNTED_BYTES: usize = 16 << 10;
/// An eighth of the quota is kept for bodies up to this size, so that large ones cannot crowd them out.
pub(super) const MODEST_BYTES: usize = 2 << 20;
/// Room for a whole body is reserved once this part of it has come. So next to none of it is ever copied to a larger
/// buffer, and yet a caller cannot reserve much by merely stating a length.
const TRUSTED_FRACTION: usize = 64;

pub(super) struct Intake {
    buffered: Quota,
    spares: Arc<Spares>,
    limits: Limits,
}

/// A body that is being put together. It is counted by the bytes that it has, since the rest of its capacity is either
/// untouched or counted by `Spares`.
#[derive(Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    permit: Option<Permit>,
    loan: Option<Loan>,
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(loan) = self.loan.take() {
            loan.give_back(std::mem::take(&mut self.bytes));
        }
    }
}

impl Buffer {
    /// It stays counted until its last byte has been sent on.
    pub(super) fn freeze(mut self) -> Bytes {
        if self.permit.is_some() { Bytes::from_owner(self) } else { std::mem::take(&mut self.bytes).into() }
    }

    /// The bytes that the gRPC frame in it still lacks, or else those that its header does.
    fn missing_of_frame(&self) -> usize {
        frame_length(&self.bytes).unwrap_or(HEADER_BYTES) - self.bytes.len()
    }
}

/// The length of the gRPC frame that starts so, with its header. `None` if the header is not complete.
pub(super) fn frame_length(start: &[u8]) -> Option<usize> {
    let [_flag, length @ ..] = start.first_chunk::<HEADER_BYTES>()?;
    Some(HEADER_BYTES.saturating_add(u32::from_be_bytes(*length) as usize))
}

impl Intake {
    pub(super) fn new(limits: Limits, registry: &impl AsRef<Registry>) -> Self {
        Self {
            buffered: Quota::new("buffered_bytes", limits.buffered_bytes, registry),
            spares: Spares::start(Quota::new("spare_bytes", limits.buffered_bytes / 4, registry)),
            limits,
        }
    }

    /// Reads a whole body. After a failure, `buffer` and `reader` still hold all of it between them.
    pub(super) async fn read_body(&self, reader: &mut Reader, buffer: &mut Buffer) -> Result<(), Failure> {
        let limit = self.limits.body_bytes;
        let stated = reader.stated_length();
        if let Some(length) = stated.filter(|length| *length > limit) {
            return Err(too_large(format_args!("has {length} bytes"), limit));
        }
        self.in_time(async {
            while reader.has_more().await.map_err(cut_short)? {
                let piece = reader.peek(usize::MAX);
                if buffer.bytes.len() + piece.len() > limit {
                    return Err(too_large("is too large", limit));
                }
                self.append(buffer, piece, stated)?;
                reader.advance(piece.len());
            }
            Ok(())
        })
        .await
    }

    /// Like `read_body`, for the next gRPC frame.
    pub(super) async fn read_frame(&self, reader: &mut Reader, buffer: &mut Buffer) -> Result<(), Failure> {
        let limit = self.limits.body_bytes;
        self.in_time(async {
            while let missing @ 1.. = buffer.missing_of_frame() {
                let stated = frame_length(&buffer.bytes);
                if let Some(length) = stated.map(|stated| stated - HEADER_BYTES).filter(|length| *length > limit) {
                    return Err(too_large(format_args!("has {length} bytes"), limit));
                }
                if !reader.has_more().await.map_err(cut_short)? {
                    return Err(malformed(format!("the call ended {missing} bytes short of a whole message")));
                }
                let piece = reader.peek(missing);
                self.append(buffer, piece, stated)?;
                reader.advance(piece.len());
            }
            Ok(())
        })
        .await
    }

    /// Fails unless the call ends here.
    pub(super) async fn read_end(&self, reader: &mut Reader) -> Result<(), Failure> {
        let has_more = self.in_time(async { reader.has_more().await.map_err(cut_short) }).await?;
        if has_more { Err(malformed("the method takes one message, and got more")) } else { Ok(()) }
    }

    /// Throws away the rest of a frame that there was no room for, so that the next one can be read.
    pub(super) async fn skip_frame(&self, reader: &mut Reader, start: Buffer) -> Result<(), Failure> {
        let mut missing = start.missing_of_frame();
        drop(start);
        self.in_time(async {
            while missing > 0 {
                let piece = reader.take(missing).await.map_err(cut_short)?;
                missing -= piece.ok_or_else(|| malformed("the call ended short of a whole message"))?.len();
            }
            Ok(())
        })
        .await
    }

    /// Like Triton, this takes gzip and zlib's deflate under either name.
    pub(super) fn inflate(&self, compressed: &[u8]) -> Result<Bytes, Failure> {
        let mut decoder: Box<dyn Read + '_> = match compressed {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(compressed)),
            _ => Box::new(ZlibDecoder::new(compressed)),
        };
        let limit = self.limits.body_bytes;
        let mut plain = Buffer::default();
        let mut chunk = [0; UNCOUNTED_BYTES];
        loop {
            let count = decoder.read(&mut chunk);
            match count.map_err(|error| malformed(format!("the request cannot be decompressed: {error}")))? {
                0 => return Ok(plain.freeze()),
                count if plain.bytes.len() + count > limit => {
                    return Err(too_large("is too large once inflated", limit));
                }
                count => self.append(&mut plain, &chunk[..count], None)?,
            }
        }
    }

    /// `stated` is the length that the buffer is said to reach.
    fn append(&self, buffer: &mut Buffer, data: &[u8], stated: Option<usize>) -> Result<(), Failure> {
        let no_room = || {
            self.buffered.count_refusal();
            overloaded("the proxy holds too many bytes of requests")
        };
        let length = buffer.bytes.len() + data.len();
        if length > UNCOUNTED_BYTES {
            let reserve = if length > MODEST_BYTES { self.limits.buffered_bytes / 8 } else { 0 };
            let uncounted = if buffer.permit.is_some() { data.len() } else { length };
            let more = self.buffered.try_take(uncounted, reserve).ok_or_else(no_room)?;
            buffer.permit = Some(more.joined_with(buffer.permit.take()));
        }
        let reserved = match stated {
            Some(stated) if length > buffer.bytes.capacity() => self.grow(buffer, trusted_capacity(length, stated)),
            _ => buffer.bytes.try_reserve(data.len()),
        };
        reserved.map_err(|_| no_room())?;
        buffer.bytes.extend_from_slice(data);
        Ok(())
    }

    fn grow(&self, buffer: &mut Buffer, capacity: usize) -> Result<(), TryReserveError> {
        // A lent buffer is counted at its capacity, so it cannot grow and be given back.
        buffer.loan = None;
        let Some((mut bytes, loan)) = self.spares.lend(capacity) else {
            return buffer.bytes.try_reserve_exact(capacity - buffer.bytes.len());
        };
        bytes.extend_from_slice(&buffer.bytes);
        (buffer.bytes, buffer.loan) = (bytes, Some(loan));
        Ok(())
    }

    async fn in_time<T>(&self, read: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let time = self.limits.body_time;
        tokio::time::timeout(time, read).await.unwrap_or_else(|_| {
            Err(Failure::new(Reason::DeadlineExceeded, format!("the request did not arrive in full within {time:?}")))
        })
    }
}

/// The room to reserve for a body that has `length` bytes so far.
fn trusted_capacity(length: usize, stated: usize) -> usize {
    let mut capacity = stated.max(length);
    while capacity / TRUSTED_FRACTION >= length.max(UNCOUNTED_BYTES / TRUSTED_FRACTION) {
        capacity /= TRUSTED_FRACTION;
    }
    capacity
}

fn cut_short(error: hyper::Error) -> Failure {
    malformed(format!("the request is cut short: {error}"))
}
