//! The proxy's own failures, and the protocol's two forms of an error.

use std::fmt::Display;

use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use indicatif::BinaryBytes;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

use crate::api::screen::{Doubt, LargestBatch};
use crate::wire::Failure;
use crate::wire::pb::Reason;

const RETRY_SECONDS: u32 = 1;

pub(super) fn malformed(message: impl Into<String>) -> Failure {
    Failure::new(Reason::InvalidField, message)
}

pub(super) fn too_large(finding: impl Display, limit: usize) -> Failure {
    let message = format!("the request {finding}, and the proxy's --max-body-bytes is {limit}; split it into several");
    Failure::new(Reason::MessageTooLarge, message)
}

pub(super) fn overloaded(cause: impl Display) -> Failure {
    Failure::new(Reason::Overloaded, format!("{cause}; retry after a pause")).with_code(Code::ResourceExhausted)
}

pub(super) fn unavailable(message: impl Into<String>) -> Failure {
    Failure::new(Reason::Unspecified, message).with_code(Code::Unavailable)
}

pub(super) fn unchecked(doubt: &Doubt) -> Failure {
    let message = format!("the request is not proved to run, and the proxy passes on no other: {}", doubt.cause);
    Failure::new(Reason::DependsOnSymbols, message).with_code(Code::InvalidArgument)
}

/// For a request that needs more than all the memory of one of the server's `arenas`. `holds_at` has the largest batch that fits.
pub(super) fn never_fits(nbytes: u64, memory: u64, arenas: u64, batch: Option<LargestBatch>) -> Failure {
    let advice = match &batch {
        Some(LargestBatch { size: Some(size), .. }) => format!("the largest batch that fits is {size}"),
        Some(_) => "no batch fits at these sizes, so send smaller inputs".into(),
        None => "send smaller inputs".into(),
    };
    let (needed, allowed) = (BinaryBytes(nbytes), BinaryBytes(memory));
    let user = if arenas > 1 { format!("each of its {arenas} arenas") } else { "requests".into() };
    let message = format!("the request needs {needed} of memory, and the server has {allowed} for {user}; {advice}");
    let mut failure = Failure::new(Reason::LimitExceeded, message).with_code(Code::ResourceExhausted);
    failure.0.subject = "working_nbytes".into();
    failure.0.expected = format!("<= {memory}");
    failure.0.actual = nbytes.to_string();
    failure.0.holds_at.extend(batch.and_then(|batch| Some((batch.symbol, batch.size?))));
    failure
}

pub(super) fn internal_fault() -> Failure {
    Failure::new(Reason::Internal, "the proxy has a fault, which its log describes; please report it")
}

/// `{"error": MESSAGE}`, as Triton, KServe and MLServer all write it.
pub(super) fn http_response(failure: &Failure) -> Response {
    let status = match (failure.reason(), Code::from(failure.0.code)) {
        (Reason::Overloaded, _) => StatusCode::TOO_MANY_REQUESTS,
        (_, Code::ResourceExhausted) => StatusCode::PAYLOAD_TOO_LARGE,
        (_, Code::DeadlineExceeded) => StatusCode::REQUEST_TIMEOUT,
        (_, Code::Unavailable) => StatusCode::BAD_GATEWAY,
        (_, Code::Internal) => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_REQUEST,
    };
    let body = serde_json::json!({ "error": failure.0.message }).to_string();
    let mut response = (status, body).into_response();
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if failure.reason() == Reason::Overloaded {
        response.headers_mut().insert(RETRY_AFTER, RETRY_SECONDS.into());
    }
    response
}

/// With our details.
pub(super) fn grpc_status(failure: Failure) -> Status {
    let should_retry = failure.reason() == Reason::Overloaded;
    let mut status = Status::from(failure);
    if should_retry {
        status.metadata_mut().insert("retry-after", MetadataValue::from(RETRY_SECONDS));
        // The same, for the retry policy of a gRPC client.
        status.metadata_mut().insert("grpc-retry-pushback-ms", MetadataValue::from(1000 * RETRY_SECONDS));
    }
    status
}

pub(super) fn grpc_trailers(status: &Status) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    // This fails only for bytes that a header cannot hold, and tonic escapes those.
    let _ = status.add_header(&mut trailers);
    trailers
}
