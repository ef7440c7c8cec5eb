//! Why a request failed, and the one map from reasons to gRPC codes.

use tonic::Code;

use super::pb::{ErrorDetail, Reason};

/// A failure in the form that callers get it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.message)]
pub(crate) struct Failure(pub(crate) Box<ErrorDetail>);

impl Failure {
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Self {
        let (code, message) = (code_of(reason).into(), message.into());
        Self(Box::new(ErrorDetail { reason: reason.into(), code, message, ..Default::default() }))
    }

    /// Names the request field, input or stored name at fault, unless a closer one is named already.
    pub(crate) fn subject(mut self, subject: impl Into<String>) -> Self {
        if self.0.subject.is_empty() {
            self.0.subject = subject.into();
        }
        self
    }

    pub(crate) fn reason(&self) -> Reason {
        self.0.reason()
    }
}

fn code_of(reason: Reason) -> Code {
    match reason {
        Reason::Overflow | Reason::SymbolOutOfRange => Code::OutOfRange,
        Reason::DynamicSizeAccess | Reason::DependsOnSymbols => Code::FailedPrecondition,
        Reason::NotFound => Code::NotFound,
        Reason::AlreadyExists => Code::AlreadyExists,
        Reason::Overloaded | Reason::StoreUnavailable => Code::Unavailable,
        Reason::StoreFull | Reason::MessageTooLarge => Code::ResourceExhausted,
        Reason::Unauthenticated => Code::Unauthenticated,
        Reason::PermissionDenied => Code::PermissionDenied,
        Reason::Internal => Code::Internal,
        Reason::DeadlineExceeded => Code::DeadlineExceeded,
        _ => Code::InvalidArgument,
    }
}
