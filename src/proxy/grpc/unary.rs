//! `ModelInfer`, and the responses of calls that are passed on.

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;

use super::deadline::{self, Deadline};
use crate::proxy::call::{Call, outliving_the_caller};
use crate::proxy::intake::Buffer;
use crate::proxy::judge::{Case, Compression, Form, Ruling, Verdict};
use crate::proxy::reader::Reader;
use crate::proxy::refusal::{grpc_status, grpc_trailers};
use crate::proxy::upstream::broke_off;
use crate::wire::Failure;

pub(in crate::proxy) async fn infer(Call { mut head, body, gate, upstream }: Call) -> Result<Response, Failure> {
    let deadline = Deadline::of(&head.headers);
    let mut reader = Reader::new(body);
    let mut buffer = Buffer::default();
    let mut outcome = gate.intake.read_frame(&mut reader, &mut buffer).await;
    if outcome.is_ok() {
        outcome = gate.intake.read_end(&mut reader).await;
    }
    let bytes = buffer.freeze();
    let ruling = match outcome {
        Ok(()) => {
            let compression = Compression::named(head.headers.get("grpc-encoding"));
            gate.judge(Case { bytes: bytes.clone(), compression, form: Form::Grpc { stream_model: None } }).await
        }
        Err(failure) if reader.is_broken => return Err(failure),
        Err(failure) => Ruling::new(None, Verdict::Refused(failure)),
    };
    let lease = gate.admit(ruling, bytes.len(), deadline.map(|deadline| deadline.0)).await?;
    if let Some(deadline) = deadline {
        if deadline.has_passed() && !gate.policy.only_observes {
            return Err(Deadline::expired());
        }
        if lease.is_some() && gate.must_withhold_deadline(deadline.time_left()) {
            head.headers.remove(deadline::HEADER);
        } else {
            deadline.pass_on(&mut head.headers);
        }
    }
    let server_has_deadline = head.headers.contains_key(deadline::HEADER);
    let is_late = move || server_has_deadline && deadline.is_some_and(Deadline::is_near);
    // A server resets a call whose deadline has passed.
    let blame_deadline = move |failure| if is_late() { Deadline::expired() } else { failure };
    let sent = upstream.send(head, reader.rewind(bytes));
    let Some(lease) = lease else { return sent.await.map(relayed).map_err(blame_deadline) };
    let exchange = async move {
        let outcome = async { first_frame(sent.await?).await }.await;
        let is_answered = matches!(&outcome, Ok((Some(frame), _)) if frame.is_data());
        if !is_answered && is_late() {
            lease.release_later();
        } else {
            lease.release();
        }
        outcome.map(|(first, response)| resumed(first, response)).map_err(blame_deadline)
    };
    tokio::select! {
        biased;
        outcome = outliving_the_caller(exchange) => outcome,
        () = Deadline::passing(deadline) => Err(Deadline::expired()),
    }
}

/// A server may send its headers before it has run the model. `None` if they hold the call's whole outcome.
async fn first_frame(
    mut response: http::Response<Incoming>,
) -> Result<(Option<Frame<Bytes>>, http::Response<Incoming>), Failure> {
    let first = response.body_mut().frame().await.transpose().map_err(|error| broke_off(&error))?;
    Ok((first, response))
}

/// The server's response, which ends in a status even if the server breaks it off.
pub(in crate::proxy) fn relayed(response: http::Response<Incoming>) -> Response {
    resumed(None, response)
}

/// `first` has been taken from the body already.
fn resumed(first: Option<Frame<Bytes>>, response: http::Response<Incoming>) -> Response {
    response.map(|body| {
        // A status with no message must go in the one frame that also ends the call.
        if first.is_none() && body.is_end_stream() {
            return Body::empty();
        }
        let or_status = |frame: hyper::Result<_>| {
            frame.unwrap_or_else(|error| Frame::trailers(grpc_trailers(&grpc_status(broke_off(&error)))))
        };
        let frames = stream::iter(first).chain(BodyStream::new(body).map(or_status));
        Body::new(StreamBody::new(frames.map(Ok::<_, hyper::Error>)))
    })
}
