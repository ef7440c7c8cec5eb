//! What the server itself refuses or cuts short. The engine and the catalog have limits of their own.

use std::time::Duration;

pub(super) use crate::serving::limits::MAX_TRANSFER;
use crate::serving::limits::{KEEPALIVE, MAX_CALLS_PER_CONNECTION, MAX_HANDSHAKE, MAX_HEADER_BYTES};

const KIB: usize = 1024;
pub(super) const MIB: usize = 1024 * KIB;

/// Bytes of one request message, also after inflating.
pub(super) const MAX_REQUEST_BYTES: usize = 16 * MIB;
/// The same for health and reflection, whose requests hold one name.
pub(super) const MAX_STANDARD_REQUEST_BYTES: usize = 8 * KIB;
/// Bytes of a request in JSON, which cannot be measured before it is decoded.
pub(super) const MAX_JSON_BYTES: usize = 2 * MIB;
/// Items in any one list or map of a request.
pub(super) const MAX_LIST_ITEMS: usize = 100_000;
/// The estimated size of a request once it is decoded.
pub(super) const MAX_DECODED_BYTES: usize = 96 * MIB;

/// The responses that one screen of the page is drawn from.
pub(super) const MAX_PAGE_ANSWER_BYTES: usize = 8 * MIB;

/// Requests being received or waiting, and responses not yet read, of all callers together.
pub(super) const MAX_BUFFERED_BYTES: usize = 128 * MIB;
/// The part of `MAX_BUFFERED_BYTES` that resting streams may keep. A buffer is counted at less than twice its largest
/// message, so this is room for one stream of the largest requests (16 MiB) and answers (24 MiB).
pub(super) const MAX_STREAM_BUFFER_BYTES: usize = 80 * MIB;
/// Part of `MAX_BUFFERED_BYTES` is reserved for messages up to this size, so that large ones cannot crowd them out.
pub(super) const MODEST_BYTES: usize = 2 * MIB;
/// Open unary calls.
pub(super) const MAX_CALLS: usize = 4096;
/// Open streams. Health watches, which need no token, have as many again.
pub(super) const MAX_STREAMS: usize = 1024;
/// Calls that wait for one kind of worker.
pub(super) const MAX_QUEUED_CALLS: usize = 512;
/// Profiler recordings at once.
pub(super) const MAX_RECORDINGS: usize = 8;
/// Encoded events that a recording keeps for a slow reader.
pub(super) const MAX_RECORDING_BYTES: usize = 4 * MIB;

/// What reading one model may take: its bytes, both as fetched and as inflated, its requests to hosts, and its time.
pub(super) const MAX_SOURCE_BYTES: usize = 64 * MIB;
pub(super) const MAX_SOURCE_REQUESTS: usize = 4096;
pub(super) const MAX_SOURCE_TIME: Duration = Duration::from_secs(60);
/// Models that are being read at once.
pub(super) const MAX_SOURCE_READS: usize = 8;

/// For a call to wait for a worker.
pub(super) const MAX_QUEUE_WAIT: Duration = Duration::from_secs(10);

/// The bytes that a message may have, and what to do with one that has more.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimit {
    pub(super) bytes: usize,
    pub(super) advice: &'static str,
}

impl SizeLimit {
    pub(super) const REQUEST: Self = Self { bytes: MAX_REQUEST_BYTES, advice: "split it into several" };
    pub(super) const GRAPH: Self =
        Self { bytes: MAX_REQUEST_BYTES, advice: "leave out the model's weights, as `tensormeta analyze` does" };
    pub(super) const STANDARD: Self = Self { bytes: MAX_STANDARD_REQUEST_BYTES, advice: "it needs only one name" };
    const JSON: Self = Self {
        bytes: MAX_JSON_BYTES,
        advice: "that is for JSON, so send it as protobuf, with \"content-type: application/proto\" or by gRPC",
    };

    pub(super) fn in_json(self) -> Self {
        if self.bytes > Self::JSON.bytes { Self::JSON } else { self }
    }

    pub(super) fn at_most(self, bytes: usize) -> Self {
        Self { bytes: self.bytes.min(bytes), ..self }
    }
}

/// These limits, by the names that GetCapabilities gives them.
pub(super) fn reported() -> impl Iterator<Item = (&'static str, i64)> {
    [
        ("max_request_bytes", MAX_REQUEST_BYTES as i64),
        ("max_standard_request_bytes", MAX_STANDARD_REQUEST_BYTES as i64),
        ("max_json_bytes", MAX_JSON_BYTES as i64),
        ("max_list_items", MAX_LIST_ITEMS as i64),
        ("max_decoded_bytes", MAX_DECODED_BYTES as i64),
        ("max_header_bytes", MAX_HEADER_BYTES.into()),
        ("max_page_answer_bytes", MAX_PAGE_ANSWER_BYTES as i64),
        ("max_trailer_bytes", crate::wire::MAX_TRAILER_BYTES as i64),
        ("max_buffered_bytes", MAX_BUFFERED_BYTES as i64),
        ("max_stream_buffer_bytes", MAX_STREAM_BUFFER_BYTES as i64),
        ("max_calls_per_connection", MAX_CALLS_PER_CONNECTION.into()),
        ("max_calls", MAX_CALLS as i64),
        ("max_streams", MAX_STREAMS as i64),
        ("max_queued_calls", MAX_QUEUED_CALLS as i64),
        ("max_recordings", MAX_RECORDINGS as i64),
        ("max_recording_bytes", MAX_RECORDING_BYTES as i64),
        ("max_source_bytes", MAX_SOURCE_BYTES as i64),
        ("max_source_requests", MAX_SOURCE_REQUESTS as i64),
        ("max_source_seconds", MAX_SOURCE_TIME.as_secs() as i64),
        ("max_source_reads", MAX_SOURCE_READS as i64),
        ("max_handshake_seconds", MAX_HANDSHAKE.as_secs() as i64),
        ("max_silence_seconds", 2 * KEEPALIVE.as_secs() as i64),
        ("max_transfer_seconds", MAX_TRANSFER.as_secs() as i64),
        ("max_queue_seconds", MAX_QUEUE_WAIT.as_secs() as i64),
    ]
    .into_iter()
}
