//! What the server sends on a stream, cut at the ends of its messages. No message is held whole.

use async_stream::try_stream;
use bytes::Bytes;
use futures_util::Stream;
use http::{HeaderMap, Response, StatusCode};
use hyper::body::Incoming;
use tonic::Status;

use crate::proxy::intake::frame_length;
use crate::proxy::reader::Reader;
use crate::proxy::refusal::unavailable;
use crate::proxy::upstream::broke_off;
use crate::serving::grpc::HEADER_BYTES;
use crate::wire::Failure;

/// So much of a message is gathered, to read its id and its parameters.
const START_BYTES: usize = 8 << 10;

pub(super) enum FromServer {
    Head(StatusCode, HeaderMap),
    /// A part of a frame. The first one has the frame's header, and the start of its message.
    Piece {
        bytes: Bytes,
        is_first: bool,
        is_last: bool,
    },
    Trailers(HeaderMap),
}

/// It ends with trailers or a failure.
pub(super) fn from_server(
    sent: impl Future<Output = Result<Response<Incoming>, Failure>>,
) -> impl Stream<Item = Result<FromServer, Failure>> {
    try_stream! {
        let (head, body) = sent.await?.into_parts();
        if head.headers.contains_key(Status::GRPC_STATUS) {
            yield FromServer::Trailers(head.headers);
            return;
        }
        yield FromServer::Head(head.status, head.headers);
        let mut reader = Reader::new(body);
        while head.status == StatusCode::OK && reader.has_more().await.map_err(|error| broke_off(&error))? {
            let mut start = Vec::new();
            let mut length = HEADER_BYTES;
            while start.len() < length.min(START_BYTES) {
                let piece = next_piece(&mut reader, length.min(START_BYTES) - start.len()).await?;
                start.extend_from_slice(&piece);
                length = frame_length(&start).unwrap_or(HEADER_BYTES);
            }
            let mut missing = length - start.len();
            yield FromServer::Piece { bytes: start.into(), is_first: true, is_last: missing == 0 };
            while missing > 0 {
                let bytes = next_piece(&mut reader, missing).await?;
                missing -= bytes.len();
                yield FromServer::Piece { bytes, is_first: false, is_last: missing == 0 };
            }
        }
        yield FromServer::Trailers(reader.trailers.unwrap_or_default());
    }
}

async fn next_piece(reader: &mut Reader, most: usize) -> Result<Bytes, Failure> {
    let piece = reader.take(most).await.map_err(|error| broke_off(&error))?;
    piece.ok_or_else(|| unavailable("the server behind the proxy ended the stream within a message"))
}
