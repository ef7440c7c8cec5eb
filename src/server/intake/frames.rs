//! Cuts a request body into gRPC frames: a compression flag, a length and a message.

use std::io::Read;

use bytes::{Buf, Bytes};
use flate2::read::MultiGzDecoder;
use http::HeaderValue;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tonic::Code;

use super::buffers::{Buffer, Buffers, UNCOUNTED_BYTES};
use super::census::malformed;
use crate::server::limits::MAX_TRANSFER;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) const HEADER_BYTES: usize = 5;

pub(super) struct Frames {
    body: Incoming,
    /// Received and not yet handed out.
    rest: Bytes,
    encoding: Option<HeaderValue>,
    limit: usize,
}

impl Frames {
    pub(super) fn new(body: Incoming, encoding: Option<HeaderValue>, limit: usize) -> Self {
        Self { body, rest: Bytes::new(), encoding, limit }
    }

    /// The frame of a call that takes exactly one.
    pub(super) async fn only(&mut self, buffers: &Buffers) -> Result<Bytes, Failure> {
        in_time(async {
            if !self.has_more().await? {
                return Err(malformed("the call ended with no message"));
            }
            let frame = self.read(buffers).await?;
            if self.has_more().await? {
                Err(malformed("the method takes one message, and got more"))
            } else {
                Ok(frame)
            }
        })
        .await
    }

    /// The next frame of a stream, which may rest between frames for as long as it likes.
    pub(super) async fn next(&mut self, buffers: &Buffers) -> Result<Option<Bytes>, Failure> {
        if self.has_more().await? { in_time(self.read(buffers)).await.map(Some) } else { Ok(None) }
    }

    async fn has_more(&mut self) -> Result<bool, Failure> {
        while self.rest.is_empty() {
            match self.body.frame().await {
                Some(Ok(frame)) => self.rest = frame.into_data().unwrap_or_default(),
                Some(Err(error)) => return Err(malformed(error).with_code(Code::Cancelled)),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    async fn read(&mut self, buffers: &Buffers) -> Result<Bytes, Failure> {
        if let Some(length) = self.frame_length(&self.rest)?.filter(|length| *length <= self.rest.len()) {
            return Ok(self.rest.split_to(length));
        }
        let mut frame = Buffer::default();
        loop {
            let length = self.frame_length(&frame.bytes)?.unwrap_or(HEADER_BYTES);
            let missing = length - frame.bytes.len();
            if missing == 0 {
                return Ok(frame.freeze());
            }
            if !self.has_more().await? {
                return Err(malformed(format_args!("the call ended {missing} bytes short of a whole message")));
            }
            let arrived = missing.min(self.rest.len());
            buffers.grow(&mut frame, length - missing + arrived, length)?;
            frame.bytes.extend_from_slice(&self.rest[..arrived]);
            self.rest.advance(arrived);
        }
    }

    /// Checks the header, once it is complete, and gives the length with the header.
    fn frame_length(&self, start: &[u8]) -> Result<Option<usize>, Failure> {
        let Some(&[flag, ref length @ ..]) = start.first_chunk::<HEADER_BYTES>() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        match (flag, &self.encoding) {
            (0, _) => {}
            (1, Some(encoding)) if encoding == "gzip" => {}
            (1, Some(encoding)) if encoding != "identity" => {
                let message = format!("grpc-encoding {encoding:?} is not supported; use gzip or none");
                return Err(Failure::new(Reason::InvalidField, message).with_code(Code::Unimplemented));
            }
            (1, _) => return Err(malformed("it is marked as compressed, but grpc-encoding does not say how")),
            _ => return Err(malformed(format_args!("its compression flag is {flag}, not 0 or 1"))),
        }
        if length > self.limit {
            return Err(too_large(format_args!("has {length} bytes"), self.limit));
        }
        Ok(Some(HEADER_BYTES + length))
    }
}

pub(super) fn is_compressed(frame: &[u8]) -> bool {
    frame[0] == 1
}

/// The frame as it would have come uncompressed.
pub(super) fn inflate(frame: &[u8], limit: usize, buffers: &Buffers) -> Result<Bytes, Failure> {
    let mut decoder = MultiGzDecoder::new(&frame[HEADER_BYTES..]);
    let mut plain = Buffer::default();
    plain.bytes.extend([0; HEADER_BYTES]);
    let mut chunk = [0; UNCOUNTED_BYTES];
    loop {
        let read = decoder.read(&mut chunk).map_err(|error| malformed(format_args!("bad gzip data: {error}")))?;
        let length = plain.bytes.len() - HEADER_BYTES + read;
        if length > limit {
            return Err(too_large(format_args!("is too large once inflated"), limit));
        }
        if read == 0 {
            plain.bytes[1..HEADER_BYTES].copy_from_slice(&(length as u32).to_be_bytes());
            return Ok(plain.freeze());
        }
        buffers.grow(&mut plain, HEADER_BYTES + length, HEADER_BYTES + limit)?;
        plain.bytes.extend_from_slice(&chunk[..read]);
    }
}

async fn in_time(read: impl Future<Output = Result<Bytes, Failure>>) -> Result<Bytes, Failure> {
    tokio::time::timeout(MAX_TRANSFER, read).await.unwrap_or_else(|_| {
        let message = format!("the request did not arrive in full within {MAX_TRANSFER:?}");
        Err(Failure::new(Reason::DeadlineExceeded, message))
    })
}

fn too_large(finding: std::fmt::Arguments, limit: usize) -> Failure {
    let message = format!("the request {finding}, and the limit is {limit} bytes; split it into several");
    Failure::new(Reason::MessageTooLarge, message)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::server::limits::{MAX_BUFFERED_BYTES, MAX_REQUEST_BYTES};
    use crate::server::telemetry::Metrics;

    #[test]
    fn an_inflated_message_is_charged_for_its_size_and_no_more() {
        let size = 1_500_000;
        let mut encoder = flate2::write::GzEncoder::new(vec![1; HEADER_BYTES], flate2::Compression::fast());
        encoder.write_all(&vec![0; size]).unwrap();
        let buffers = Buffers::new(&Metrics::new(false));
        let plain = inflate(&encoder.finish().unwrap(), MAX_REQUEST_BYTES, &buffers).unwrap();
        assert_eq!(plain.len(), HEADER_BYTES + size);

        let rest = buffers.overdraw(MAX_BUFFERED_BYTES - plain.len());
        assert!(buffers.check_not_overdrawn().is_ok());
        drop(rest);
        let _too_much = buffers.overdraw(MAX_BUFFERED_BYTES - plain.len() + 1);
        assert!(buffers.check_not_overdrawn().is_err());
    }
}
