//! Failures of the server itself, and those of a call that are not about tensors.

use std::fmt::Display;

use http::HeaderValue;
use tonic::Code;

use super::limits::SizeLimit;
pub(super) use crate::serving::ServeError;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) fn malformed(cause: impl Display) -> Failure {
    Failure::new(Reason::InvalidField, format!("the request is not a valid message for this method: {cause}"))
}

pub(super) fn too_large(finding: impl Display, SizeLimit { bytes, advice }: SizeLimit) -> Failure {
    let message = format!("the request {finding}, and the limit is {bytes} bytes; {advice}");
    Failure::new(Reason::MessageTooLarge, message)
}

pub(super) fn unsupported_encoding(header: &str, encoding: &HeaderValue) -> Failure {
    let message = format!("{header} {encoding:?} is not supported; use gzip or none");
    Failure::new(Reason::InvalidField, message).with_code(Code::Unimplemented)
}

/// What a caller is told of a panic. The panic hook has logged the rest.
pub(super) fn internal_fault() -> Failure {
    Failure::new(Reason::Internal, "the server has a fault, which its log describes; please report it")
}
