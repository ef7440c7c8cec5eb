//! An inference over HTTP.

use axum::body::Body;
use axum::response::Response;
use http::header::{CONTENT_ENCODING, HeaderName};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::admission::Lease;
use super::call::{Call, outliving_the_caller};
use super::intake::Buffer;
use super::judge::{Case, Compression, Form, Ruling, Verdict};
use super::reader::Reader;
use super::route::Endpoint;
use crate::wire::Failure;

static JSON_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

pub(super) async fn infer(call: Call, name: &str, version: &str, endpoint: Endpoint) -> Result<Response, Failure> {
    let model = call.gate.catalog.find(name, version);
    if model.is_none() && !call.gate.catalog.knows(name) {
        call.gate.admit(Ruling::new(None, Verdict::UnknownModel), 0, None).await?;
        return Ok(call.pass_on().await?.map(Body::new));
    }
    let Call { head, body, gate, upstream } = call;
    let mut reader = Reader::new(body);
    let mut buffer = Buffer::default();
    let outcome = gate.intake.read_body(&mut reader, &mut buffer).await;
    let bytes = buffer.freeze();
    let ruling = match (outcome, model) {
        (Ok(()), None) => Ruling::new(None, Verdict::UnknownVersion),
        (Ok(()), Some(model)) => {
            let json_length = head.headers.get(&JSON_LENGTH).cloned();
            let form = Form::Http { model, json_length, may_be_other: endpoint != Endpoint::Infer };
            let compression = Compression::named(head.headers.get(CONTENT_ENCODING));
            gate.judge(Case { bytes: bytes.clone(), compression, form }).await
        }
        (Err(failure), _) if reader.is_broken => return Err(failure),
        (Err(failure), model) => Ruling::new(model, Verdict::Refused(failure)),
    };
    let lease = gate.admit(ruling, bytes.len(), None).await?;
    let body = reader.rewind(bytes);
    let Some(lease) = lease else { return Ok(upstream.send(head, body).await?.map(Body::new)) };
    let exchange = async move {
        let response = upstream.send(head, body).await?;
        if endpoint == Endpoint::Events {
            return Ok(response.map(|events| read_to_the_end(events, lease)));
        }
        lease.release();
        Ok(response.map(Body::new))
    };
    outliving_the_caller(exchange).await
}

/// The model runs until its last event, so they are all read even if the caller leaves.
fn read_to_the_end(mut events: Incoming, lease: Lease) -> Body {
    let (to_caller, frames) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Some(frame) = events.frame().await {
            let is_broken = frame.is_err();
            let _caller_may_be_gone = to_caller.send(frame).await;
            if is_broken {
                break;
            }
        }
        drop(lease);
    });
    Body::new(StreamBody::new(ReceiverStream::new(frames)))
}
