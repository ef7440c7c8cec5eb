//! What tonic-web needs in order to stay within the server's memory.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use http::Response;
use http::header::ACCEPT;
use http_body::Frame;
use tonic::body::Body;

use crate::server::layers::middleware::{HttpRequest, HttpResult, Next, map_frames};

/// A multiple of 3, so that base64 pads only the end of a message.
const FRAME_BYTES: usize = 3 * 4096;

/// Cuts up the responses that tonic-web will copy into base64. The copy of a whole one would be counted nowhere,
/// and the original counts as read once it is dropped.
pub(super) async fn cut_up_for_base64(request: HttpRequest, next: Next<Infallible>) -> HttpResult<Infallible> {
    let accept = request.headers().get(ACCEPT);
    let wants_text = accept.is_some_and(|accept| accept.as_bytes().starts_with(b"application/grpc-web-text"));
    let response = next.run(request).await?;
    Ok(if wants_text { cut_up(response) } else { response })
}

fn cut_up(response: Response<Body>) -> Response<Body> {
    map_frames(response, |frames| frames.map_ok(|frame| stream::iter(pieces(frame).into_iter().map(Ok))).try_flatten())
}

fn pieces(frame: Frame<Bytes>) -> Vec<Frame<Bytes>> {
    match frame.into_data() {
        Ok(data) => data.chunks(FRAME_BYTES).map(|piece| Frame::data(data.slice_ref(piece))).collect(),
        Err(trailers) => vec![trailers],
    }
}
