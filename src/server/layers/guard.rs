//! Passes a request message on only once it is whole, inflated and measured, and on the right thread.
//!
//! tonic would reserve whatever length a header claims, and decode any number of items.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{self, Either};
use futures_util::stream;
use http::Request;
use http_body::Frame;
use http_body_util::StreamBody;
use tonic::body::Body;
use tonic::{Code, Status};

use super::framing::{self, Deframer, HEADER_BYTES};
use super::middleware::{HttpService, from_fn};
use crate::server::methods::{Method, Work};
use crate::server::resources::{Buffers, ConnectionState, Job, Placement, QUICK_BYTES, QUICK_GZIP_BYTES};
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(crate) fn guard(
    inner: impl HttpService,
    buffers: Arc<Buffers>,
    connection: Arc<ConnectionState>,
) -> impl HttpService {
    from_fn(inner, move |request, inner| {
        let method = Method::of(&request);
        if method.descriptor.is_none() {
            return Either::Right(future::err(no_such_method(request.uri().path()).into()));
        }
        let (mut head, body) = request.into_parts();
        let messages = Messages {
            deframer: Deframer::new(body, head.headers.remove("grpc-encoding"), method.max_request_bytes),
            method,
            placement: Placement::of(&head.extensions),
            buffers: buffers.clone(),
            connection: connection.clone(),
        };
        let frames = stream::try_unfold(Some(messages), move |messages| async move {
            let Some(mut messages) = messages else { return Ok(None) };
            let frame = messages.next().await?;
            Ok::<_, Status>(frame.map(|frame| (Frame::data(frame), method.streams_requests.then_some(messages))))
        });
        Either::Left(inner.call(Request::from_parts(head, Body::new(StreamBody::new(frames)))))
    })
}

fn no_such_method(path: &str) -> Failure {
    let name = path.trim_end_matches('/').rsplit(['/', '.']).next().unwrap_or_default();
    let meant =
        Method::all().into_iter().find(|known| known.descriptor.is_some() && known.name.eq_ignore_ascii_case(name));
    let advice = meant
        .map_or("reflection lists those that exist".into(), |meant| format!("write /{}/{}", meant.service, meant.name));
    Failure::new(Reason::UnknownName, format!("there is no method {path:?}; {advice}")).with_code(Code::Unimplemented)
}

struct Messages {
    deframer: Deframer,
    method: &'static Method,
    placement: Placement,
    buffers: Arc<Buffers>,
    connection: Arc<ConnectionState>,
}

impl Messages {
    async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        // No worker waits for the network.
        self.placement.move_to(None).await;
        let mut frame = if self.method.streams_requests {
            let Some(frame) = self.deframer.next(&self.buffers).await? else { return Ok(None) };
            frame
        } else {
            self.deframer.only(&self.buffers).await?
        };
        self.connection.wait_for_turn().await;

        let limit = self.method.max_request_bytes;
        if framing::is_compressed(&frame) && frame.len() <= QUICK_GZIP_BYTES {
            // If this fails a worker tries again, and says what is wrong, if anything.
            frame = framing::inflate(&frame, limit.min(QUICK_BYTES), &self.buffers).unwrap_or(frame);
        }
        if framing::is_compressed(&frame) || frame.len() > QUICK_BYTES {
            self.placement.move_to(Some(Job::UNPACK)).await;
        }
        if framing::is_compressed(&frame) {
            frame = framing::inflate(&frame, limit, &self.buffers)?;
        }

        let decoded_bytes = self.method.decoded_size.estimate(&frame[HEADER_BYTES..])?;
        let job = Job::for_message(self.method.work, frame.len(), decoded_bytes);
        self.placement.move_to(job).await;
        // On a worker the job's weight stands for the decoded message, but not while that waits for another worker.
        if job.is_none() || (self.method.work == Work::Analysis && job != Some(Job::BULK)) {
            self.placement.hold(self.buffers.take(decoded_bytes)?);
        }
        if self.method.work == Work::Change {
            // A refused write must store nothing, so a lack of room for its response counts now and not after.
            self.buffers.check_not_overdrawn()?;
        }
        Ok(Some(frame))
    }
}
