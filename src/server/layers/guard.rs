//! Passes a request message on only once it is whole, inflated and measured, and on the right thread.
//!
//! tonic would reserve whatever length a header claims, and decode any number of items.

use async_stream::try_stream;
use bytes::Bytes;
use http::HeaderName;
use http_body::Frame;
use tonic::{Code, Status};

use super::framing::{Deframer, HEADER_BYTES, inflate, is_compressed};
use super::middleware::{HttpRequest, HttpResult, Next, body_of, extension};
use super::offload::{Place, Placement};
use crate::server::methods::{METHODS, Method, Work};
use crate::server::resources::{Buffers, Job, QUICK_BYTES, QUICK_GZIP_BYTES};
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(crate) async fn guard(buffers: &'static Buffers, mut request: HttpRequest, next: Next) -> HttpResult {
    let method = Method::of(&request);
    let placement = extension::<Placement>(request.extensions()).clone();
    if method.descriptor.is_none() {
        return Err(no_such_method(request.uri().path()).into());
    }
    let encoding = request.headers_mut().remove(const { HeaderName::from_static("grpc-encoding") });
    let request = request.map(|body| {
        let mut frames = Deframer { body, rest: Bytes::new(), encoding, method, buffers };
        body_of(try_stream! {
            while let Some(frame) = frames.next().await? {
                yield Frame::data(prepare(frame, method, &placement, buffers).await?);
                if !method.streams_requests {
                    break;
                }
                // No worker waits for the network.
                placement.move_to(Place::Inline).await;
            }
        })
    });
    next.run(request).await
}

fn no_such_method(path: &str) -> Failure {
    let name = path.trim_end_matches('/').rsplit(['/', '.']).next().unwrap_or_default();
    let meant = METHODS.iter().find(|known| known.descriptor.is_some() && known.name.eq_ignore_ascii_case(name));
    let advice = meant.map_or("reflection lists those that exist".into(), |meant| format!("write {}", meant.path));
    Failure::new(Reason::UnknownName, format!("there is no method {path:?}; {advice}")).with_code(Code::Unimplemented)
}

async fn prepare(mut frame: Bytes, method: &Method, placement: &Placement, buffers: &Buffers) -> Result<Bytes, Status> {
    placement.connection.wait_for_turn().await;
    if is_compressed(&frame) && frame.len() <= QUICK_GZIP_BYTES {
        // If this fails a worker tries again, and says what is wrong, if anything.
        frame = inflate(&frame, method.request_limit.at_most(QUICK_BYTES), buffers).unwrap_or(frame);
    }
    if is_compressed(&frame) || frame.len() > QUICK_BYTES {
        placement.move_to(Place::Worker(Job::UNPACK)).await;
    }
    if is_compressed(&frame) {
        frame = inflate(&frame, method.request_limit, buffers)?;
    }

    let decoded_bytes = method.decoded_size.estimate(&frame[HEADER_BYTES..])?;
    let job = Job::for_message(method.work, frame.len(), decoded_bytes);
    placement.move_to(job.map_or(Place::Inline, Place::Worker)).await;
    // On a worker the job's weight stands for the decoded message, but not while that waits for another worker.
    if job.is_none() || (method.work == Work::Analysis && job != Some(Job::BULK)) {
        placement.hold_decoded_message(buffers.take(decoded_bytes)?);
    }
    if method.work == Work::Change {
        // A refused write must store nothing, so a lack of room for its response counts now and not after.
        buffers.check_not_overdrawn()?;
    }
    Ok(frame)
}
