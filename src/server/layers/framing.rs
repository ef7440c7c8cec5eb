//! Cuts a request body into gRPC frames: a compression flag, a length and a message.

use std::error::Error;

use bytes::Bytes;
use http::HeaderValue;
use http_body_util::BodyExt;
use tonic::Status;
use tonic::body::Body;
use tonic::metadata::MetadataValue;

use crate::server::error::{malformed, too_large, unsupported_encoding};
use crate::server::limits::SizeLimit;
use crate::server::methods::Method;
use crate::server::resources::{Buffer, Buffers};
use crate::serving::grpc::{HEADER_BYTES, write_header};
use crate::serving::limits::MAX_TRANSFER;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) struct Deframer {
    body: Body,
    /// Received and not yet handed out.
    rest: Bytes,
    /// The request's `grpc-encoding`, unless that is "identity".
    compression: Option<HeaderValue>,
    method: &'static Method,
    buffers: &'static Buffers,
}

impl Deframer {
    pub(super) fn new(
        body: Body,
        encoding: Option<HeaderValue>,
        method: &'static Method,
        buffers: &'static Buffers,
    ) -> Self {
        let compression = encoding.filter(|encoding| encoding != "identity");
        Self { body, rest: Bytes::new(), compression, method, buffers }
    }

    /// The next whole frame. A stream may rest between frames for as long as it likes. Any other call has exactly one.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        if self.method.streams_requests && !self.has_more().await? {
            return Ok(None);
        }
        let whole = async {
            let frame = self.read().await?;
            if !self.method.streams_requests && self.has_more().await? {
                return Err(malformed("the method takes one message, and got more").into());
            }
            Ok(Some(frame))
        };
        tokio::time::timeout(MAX_TRANSFER, whole).await.unwrap_or_else(|_| {
            let message = format!("the request did not arrive in full within {MAX_TRANSFER:?}");
            Err(Failure::new(Reason::DeadlineExceeded, message).into())
        })
    }

    /// Waits until `rest` has some bytes. Returns false if the body ends first.
    async fn has_more(&mut self) -> Result<bool, Status> {
        while self.rest.is_empty() {
            let Some(frame) = self.body.frame().await else { return Ok(false) };
            self.rest = frame.map_err(unreadable)?.into_data().unwrap_or_default();
        }
        Ok(true)
    }

    async fn read(&mut self) -> Result<Bytes, Status> {
        if !self.has_more().await? {
            return Err(malformed("the call ended with no message").into());
        }
        // A frame that arrived in one piece needs no copy.
        if let Some(length) = self.frame_length(&self.rest)?
            && length <= self.rest.len()
        {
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
                return Err(malformed(format_args!("the call ended {missing} bytes short of a whole message")).into());
            }
            let piece = self.rest.split_to(missing.min(self.rest.len()));
            self.buffers.append(&mut frame, &piece, length)?;
        }
    }

    /// Checks the header at `start`, and returns the length of the whole frame. `None` if the header is not complete.
    fn frame_length(&self, start: &[u8]) -> Result<Option<usize>, Status> {
        let Some(&[flag, ref length @ ..]) = start.first_chunk::<HEADER_BYTES>() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        let limit = self.method.request_limit;
        match (flag, &self.compression) {
            (2.., _) => Err(malformed(format_args!("its compression flag is {flag}, not 0 or 1")).into()),
            (1, None) => Err(malformed("it is marked as compressed, but grpc-encoding does not say how").into()),
            (1, Some(encoding)) if encoding != "gzip" => Err(unsupported(encoding)),
            _ if length > limit.bytes => Err(too_large(format_args!("has {length} bytes"), limit).into()),
            _ => Ok(Some(HEADER_BYTES + length)),
        }
    }
}

fn unsupported(encoding: &HeaderValue) -> Status {
    let mut status = Status::from(unsupported_encoding("grpc-encoding", encoding));
    status.metadata_mut().insert("grpc-accept-encoding", MetadataValue::from_static("gzip"));
    status
}

pub(super) fn is_compressed(frame: &[u8]) -> bool {
    frame[0] == 1
}

/// The frame as it would have come uncompressed.
pub(super) fn inflate(frame: &[u8], limit: SizeLimit, buffers: &Buffers) -> Result<Bytes, Failure> {
    let mut plain = Buffer::default();
    plain.bytes.extend([0; HEADER_BYTES]);
    buffers.inflate(&frame[HEADER_BYTES..], &mut plain, limit)?;
    write_header(&mut plain.bytes, false);
    Ok(plain.freeze())
}

/// What an error of the body means for the call.
fn unreadable(status: Status) -> Status {
    if !status.details().is_empty() {
        // The Connect front refused the body, and has said why.
        status
    } else if status.source().is_some() {
        // hyper lost the stream. tonic would show CANCELLED to a handler as a stream that ended cleanly.
        Status::aborted("the caller went away")
    } else {
        // tonic-web could not decode the body.
        malformed(status.message()).into()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::server::limits::MAX_BUFFERED_BYTES;
    use crate::server::telemetry::Metrics;

    #[test]
    fn an_inflated_message_is_charged_for_its_size_and_no_more() {
        let size = 1_500_000;
        let mut encoder = flate2::write::GzEncoder::new(vec![1; HEADER_BYTES], flate2::Compression::fast());
        encoder.write_all(&vec![0; size]).unwrap();
        let buffers = Buffers::new(&Metrics::new(false));
        let plain = inflate(&encoder.finish().unwrap(), SizeLimit::REQUEST, &buffers).unwrap();
        assert_eq!(plain.len(), HEADER_BYTES + size);

        let rest = buffers.overdraw(MAX_BUFFERED_BYTES - plain.len());
        assert!(buffers.check_not_overdrawn().is_ok());
        drop(rest);
        let _too_much = buffers.overdraw(MAX_BUFFERED_BYTES - plain.len() + 1);
        assert!(buffers.check_not_overdrawn().is_err());
    }
}
