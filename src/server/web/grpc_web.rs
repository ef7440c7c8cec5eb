//! gRPC-Web, which tonic-web translates.

use std::convert::Infallible;

use async_stream::try_stream;
use futures_util::{Stream, TryStreamExt};
use http::header::ACCEPT;
use http_body::Frame;
use http_body_util::BodyStream;
use tonic::body::Body;
use tonic_web::GrpcWebLayer;
use tower::{ServiceBuilder, ServiceExt};

use crate::server::layers::middleware::{FrameResult, HttpRequest, HttpResult, Next, map_frames};

/// A multiple of 3, so that base64 pads only the end of a message.
const PIECE_BYTES: usize = 3 * 4096;

pub(super) async fn serve(grpc: Next<Infallible>, request: HttpRequest) -> HttpResult<Infallible> {
    let accept = request.headers().get(ACCEPT);
    let wants_base64 = accept.is_some_and(|accept| accept.as_bytes().starts_with(b"application/grpc-web-text"));
    ServiceBuilder::new()
        .layer(GrpcWebLayer::new())
        .map_response(move |response| if wants_base64 { map_frames(response, in_small_pieces) } else { response })
        .service(grpc)
        .oneshot(request)
        .await
}

/// tonic-web copies each frame into base64 and drops the original, which then no longer counts against the buffers.
/// With small pieces only one is copied at a time, and the response stays counted until its last piece is sent.
fn in_small_pieces(mut frames: BodyStream<Body>) -> impl Stream<Item = FrameResult> {
    try_stream! {
        while let Some(frame) = frames.try_next().await? {
            match frame.into_data() {
                Ok(data) => {
                    for piece in data.chunks(PIECE_BYTES) {
                        yield Frame::data(data.slice_ref(piece));
                    }
                }
                Err(trailers) => yield trailers,
            }
        }
    }
}
