//! Counts the two buffers that tonic keeps for a stream: one to decode requests, and one to encode responses.
//!
//! Each buffer grows to fit the largest message so far, and is freed only when the stream ends. So it counts against
//! `Buffers` until then, even while the stream rests.

use futures_util::StreamExt;
use http_body_util::BodyStream;

use super::middleware::{FrameResult, HttpRequest, HttpResult, Next, body_of, map_frames};
use crate::server::methods::{Method, Work};
use crate::server::resources::{Buffers, Permit};
use crate::wire::Failure;

pub(crate) async fn count(buffers: &'static Buffers, request: HttpRequest, next: Next) -> HttpResult {
    let method = Method::of(&request);
    if !method.streams_requests {
        return next.run(request).await;
    }
    let mut decoding = StreamBuffer::new(buffers, method);
    let mut encoding = StreamBuffer::new(buffers, method);
    let request = request.map(|body| body_of(BodyStream::new(body).map(move |frame| decoding.pass(frame))));
    let response = next.run(request).await?;
    Ok(map_frames(response, |frames| frames.map(move |frame| encoding.pass(frame))))
}

/// Stands for one of tonic's buffers. The body that owns it is dropped together with the real one.
struct StreamBuffer {
    buffers: &'static Buffers,
    /// An import must go on or end, but any other stream may rest for ever.
    may_rest: bool,
    /// An upper bound on the real buffer's capacity.
    capacity: usize,
    buffered_bytes: Option<Permit>,
    stream_share: Option<Permit>,
}

impl StreamBuffer {
    fn new(buffers: &'static Buffers, method: &Method) -> Self {
        let may_rest = method.work != Work::Change;
        Self { buffers, may_rest, capacity: 0, buffered_bytes: None, stream_share: None }
    }

    fn pass(&mut self, frame: FrameResult) -> FrameResult {
        let frame = frame?;
        if let Some(message) = frame.data_ref() {
            self.grow_to_fit(message.len())?;
        }
        Ok(frame)
    }

    fn grow_to_fit(&mut self, message_bytes: usize) -> Result<(), Failure> {
        if message_bytes <= self.capacity {
            return Ok(());
        }
        // `BytesMut` reserves room for such a message in addition to the capacity that it already has.
        self.capacity += message_bytes;
        self.stream_share = None;
        self.buffered_bytes = None;
        if self.may_rest {
            self.stream_share = self.buffers.take_stream_share(self.capacity)?;
        }
        // The guard layer has admitted each request, and the delivery layer will judge each response.
        self.buffered_bytes = self.buffers.overdraw(self.capacity);
        Ok(())
    }
}
