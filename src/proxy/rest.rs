//! An inference over HTTP.

use axum::body::Body;
use axum::response::Response;
use http::header::{CONTENT_ENCODING, HeaderName};

use super::call::{Call, holding, outliving_the_caller};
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
        let response = upstream.send(head, body).await?.map(Body::new);
        if endpoint == Endpoint::Events {
            return Ok(holding(response, lease));
        }
        lease.release();
        Ok(response)
    };
    outliving_the_caller(exchange).await
}
