//! Messages and errors as JSON.

use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::server::error::malformed;
use crate::server::methods::DESCRIPTORS;
use crate::server::telemetry::code_name;
use crate::wire::pb::Reason;
use crate::wire::{Failure, unknown_name};

/// Adds the protobuf encoding of `json` to `encoded`. A field that the message lacks is refused, with the nearest name.
pub(super) fn to_protobuf(message: MessageDescriptor, json: &[u8], encoded: &mut Vec<u8>) -> Result<(), Failure> {
    let json = str::from_utf8(json).map_err(|_| malformed("JSON must be UTF-8, and this is not"))?;
    let json = json.trim_start_matches('\u{feff}');
    // This is what curl sends for a request that has no fields.
    if json.trim_ascii().is_empty() {
        return Ok(());
    }
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let message =
        DynamicMessage::deserialize(message.clone(), &mut deserializer).map_err(|error| {
            match unknown_name(message, &mut serde_json::Deserializer::from_str(json)) {
                Some(complaint) => malformed(complaint),
                None => misread(json, &error),
            }
        })?;
    deserializer.end().map_err(|error| misread(json, &error))?;
    message.encode(encoded).map_err(malformed)
}

/// Shows the text that leads up to the fault, since serde names no field and programs write JSON as one line.
fn misread(json: &str, error: &serde_json::Error) -> Failure {
    const SHOWN_BYTES: usize = 40;
    let line = json.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let end = line.ceil_char_boundary(error.column());
    let start = line.ceil_char_boundary(end.saturating_sub(SHOWN_BYTES));
    let shown = line[start..end].replace(char::is_control, " ");
    match shown.trim() {
        "" => malformed(error),
        shown => malformed(format_args!("{error}, after `{shown}`")),
    }
}

pub(super) fn from_protobuf(message: MessageDescriptor, encoded: &[u8]) -> Result<Vec<u8>, Failure> {
    let fault = |cause: &dyn std::fmt::Display| Failure::new(Reason::Internal, format!("cannot write JSON: {cause}"));
    let message = DynamicMessage::decode(message, encoded).map_err(|error| fault(&error))?;
    serde_json::to_vec(&message).map_err(|error| fault(&error))
}

/// An error as the Connect protocol has it.
pub(super) fn error_response(http_status: StatusCode, status: &Status) -> Response {
    let details = tonic_types::pb::Status::decode(status.details()).map(|rich| rich.details).unwrap_or_default();
    let details: Vec<Value> = details.iter().map(detail).collect();
    // Connect's codes are gRPC's in lower case, but it spells "canceled" with one l.
    let code = code_name(status.code()).replace("CANCELLED", "CANCELED").to_ascii_lowercase();
    // People read the message, so it comes before the long details. `json!` would sort the keys.
    let error = format!(r#"{{"code":"{code}","message":{},"details":{}}}"#, json!(status.message()), json!(details));
    let mut response = (http_status, [(CONTENT_TYPE, "application/json")], error).into_response();
    if http_status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn detail(any: &prost_types::Any) -> Value {
    let name = any.type_url.rsplit('/').next().unwrap_or_default();
    let message = DESCRIPTORS.get_message_by_name(name);
    let debug = message.and_then(|message| DynamicMessage::decode(message, &*any.value).ok());
    json!({ "type": name, "value": STANDARD_NO_PAD.encode(&any.value), "debug": debug })
}

/// The Connect protocol's HTTP status for each code.
pub(super) fn http_status(code: Code) -> StatusCode {
    match code {
        Code::Ok => StatusCode::OK,
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Cancelled => StatusCode::from_u16(499).unwrap_or(StatusCode::BAD_REQUEST),
        Code::Unknown | Code::Internal | Code::DataLoss => StatusCode::INTERNAL_SERVER_ERROR,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
    }
}
