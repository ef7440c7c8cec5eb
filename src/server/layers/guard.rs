//! Passes a request message on only once it is whole, inflated and measured, and on the right thread.
//!
//! tonic would reserve whatever length a header claims, and decode any number of items.

use async_stream::try_stream;
use bytes::Bytes;
use http_body::Frame;
use tonic::{Code, Status};

use super::framing::{Deframer, inflate, is_compressed};
use super::middleware::{HttpRequest, HttpResult, Next, body_of, extension};
use super::offload::{Place, Placement};
use crate::server::methods::{Method, Work};
use crate::server::resources::{Buffers, Job, QUICK_BYTES, QUICK_GZIP_BYTES};
use crate::serving::grpc::HEADER_BYTES;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(crate) async fn guard(buffers: &'static Buffers, mut request: HttpRequest, next: Next) -> HttpResult {
    let method = Method::of(&request);
    let placement = extension::<Placement>(request.extensions()).clone();
    if !method.is_known() {
        return Err(no_such_method(request.uri().path()).into());
    }
    // Messages are inflated here, so tonic must not see the header.
    let encoding = request.headers_mut().remove("grpc-encoding");
    let request = request.map(|body| {
        let mut frames = Deframer::new(body, encoding, method, buffers);
        body_of(try_stream! {
            while let Some(frame) = frames.next().await? {
                yield Frame::data(prepare(frame, method, &placement, buffers).await?);
                if !method.streams_requests {
                    break;
                }
                // The handler is asking for the next message, and a worker must not wait for the network.
                placement.move_to(Place::Inline).await;
            }
        })
    });
    next.run(request).await
}

fn no_such_method(path: &str) -> Failure {
    let name = path.trim_end_matches('/').rsplit(['/', '.']).next().unwrap_or_default();
    let advice = match Method::all_known().find(|known| known.name.eq_ignore_ascii_case(name)) {
        Some(meant) => format!("write {}", meant.path),
        None => "reflection lists those that exist".into(),
    };
    Failure::new(Reason::UnknownName, format!("there is no method {path:?}; {advice}")).with_code(Code::Unimplemented)
}

/// Inflates and measures one message, and moves the call to where the message should be decoded and answered.
async fn prepare(mut frame: Bytes, method: &Method, placement: &Placement, buffers: &Buffers) -> Result<Bytes, Status> {
    placement.connection.wait_for_turn().await;
    if is_compressed(&frame) && frame.len() <= QUICK_GZIP_BYTES {
        // A small message is tried here first. If that fails, a worker tries again with the full limit.
        frame = inflate(&frame, method.request_limit.at_most(QUICK_BYTES), buffers).unwrap_or(frame);
    }
    if is_compressed(&frame) || frame.len() > QUICK_BYTES {
        placement.move_to(Place::Worker(Job::UNPACK)).await;
    }
    if is_compressed(&frame) {
        frame = inflate(&frame, method.request_limit, buffers)?;
    }

    let decoded_bytes = method.decoded_size.estimate(&frame[HEADER_BYTES..])?;
    let place = match Job::for_message(method.work, frame.len(), decoded_bytes) {
        Some(job) => Place::Worker(job),
        None => Place::Inline,
    };
    placement.move_to(place).await;
    // A worker's claim covers the decoded message. But a question that starts inline, or an analysis that outgrows its
    // first worker, waits for a worker with its message decoded and no claim. So it counts against the buffers.
    let may_wait_decoded = match place {
        Place::Inline => true,
        Place::Worker(job) => method.work == Work::Analysis && job != Job::BULK,
    };
    if may_wait_decoded {
        placement.hold_decoded_message(buffers.take(decoded_bytes)?);
    }
    if method.work == Work::Change {
        // A refused write must store nothing. So it is refused now if the buffers are full, and its response never is.
        buffers.check_not_overdrawn()?;
    }
    Ok(frame)
}
