//! Why a request failed, and the one map from reasons to gRPC codes.

use tonic::Code;

use super::pb::{DynamicDim, ErrorDetail, Reason};
#[cfg(feature = "server")]
use crate::api::{self, Fault, FaultKind};
use crate::engine;

/// A failure in the form that callers get it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.message)]
pub(crate) struct Failure(pub(crate) Box<ErrorDetail>);

impl Failure {
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Self {
        let code = code_of(reason).into();
        let message = message.into();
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

impl From<engine::Error> for Failure {
    #[cold]
    fn from(engine::Error(error): engine::Error) -> Self {
        let texts = |sizes: &[engine::Size]| sizes.iter().map(ToString::to_string).collect();
        let small = |number: usize| i32::try_from(number).unwrap_or(i32::MAX);
        let (line, column) = error.position.unwrap_or_default();
        let dynamic_dims = error.dynamic_dims.iter().map(|(dim, size, bounds)| DynamicDim {
            dim: small(*dim),
            expr: size.to_string(),
            lower_bound: bounds.lower,
            upper_bound: bounds.upper,
        });
        let reason = Reason::from(error.reason);
        Self(Box::new(ErrorDetail {
            reason: reason.into(),
            code: code_of(reason).into(),
            message: error.message,
            op: error.op.to_owned(),
            subject: error.subject,
            shape: texts(&error.shape),
            target_shape: texts(&error.target_shape),
            dim: error.dim.map(small),
            expected: error.expected,
            actual: error.actual,
            dynamic_dims: dynamic_dims.collect(),
            condition: error.condition,
            holds_at: error.holds_at,
            fails_at: error.fails_at,
            line: small(line as usize),
            column: small(column as usize),
            violation_count: small(error.violations.len()),
            violations: error.violations.into_iter().map(|violation| *Self::from(violation).0).collect(),
            is_unsupported: error.is_unsupported,
            ..Default::default()
        }))
    }
}

#[cfg(feature = "server")]
impl From<api::Error> for Failure {
    #[cold]
    fn from(error: api::Error) -> Self {
        match error {
            api::Error::Refused(refusal) => refusal.into(),
            api::Error::UnreadTarget(parts) => {
                let (refusal, target) = *parts;
                let mut failure = Self::from(refusal);
                failure.0.target_shape = target;
                failure
            }
            api::Error::Failed(fault) => {
                let Fault { kind, message, subject, stored, given } = *fault;
                let mut failure = Self::new(kind.into(), message).subject(subject);
                failure.0.expected = stored;
                failure.0.actual = given;
                failure
            }
        }
    }
}

#[cfg(feature = "server")]
impl From<FaultKind> for Reason {
    fn from(kind: FaultKind) -> Self {
        match kind {
            FaultKind::NotFound => Self::NotFound,
            FaultKind::AlreadyExists => Self::AlreadyExists,
            FaultKind::Overloaded => Self::Overloaded,
            FaultKind::StoreUnavailable => Self::StoreUnavailable,
            FaultKind::StoreFull => Self::StoreFull,
            FaultKind::DeadlineExceeded => Self::DeadlineExceeded,
            FaultKind::Internal => Self::Internal,
        }
    }
}

impl From<engine::Reason> for Reason {
    fn from(reason: engine::Reason) -> Self {
        match reason {
            engine::Reason::InvalidField => Self::InvalidField,
            engine::Reason::Syntax => Self::Syntax,
            engine::Reason::UnknownName => Self::UnknownName,
            engine::Reason::InvalidOpArgument => Self::InvalidOpArgument,
            engine::Reason::NegativeSize => Self::NegativeSize,
            engine::Reason::DimOutOfRange => Self::DimOutOfRange,
            engine::Reason::IndexOutOfRange => Self::IndexOutOfRange,
            engine::Reason::Overflow => Self::Overflow,
            engine::Reason::ExpandRank => Self::ExpandRank,
            engine::Reason::ExpandSizeMismatch => Self::ExpandSizeMismatch,
            engine::Reason::ExpandInferredNewDim => Self::ExpandInferredNewDim,
            engine::Reason::BroadcastMismatch => Self::BroadcastMismatch,
            engine::Reason::NumelMismatch => Self::NumelMismatch,
            engine::Reason::ViewNeedsCopy => Self::ViewNeedsCopy,
            engine::Reason::DynamicSizeAccess => Self::DynamicSizeAccess,
            engine::Reason::DependsOnSymbols => Self::DependsOnSymbols,
            engine::Reason::SymbolOutOfRange => Self::SymbolOutOfRange,
            engine::Reason::SymbolConflict => Self::SymbolConflict,
            engine::Reason::SignatureMismatch => Self::SignatureMismatch,
            engine::Reason::MissingInput => Self::MissingInput,
            engine::Reason::UnexpectedInput => Self::UnexpectedInput,
            engine::Reason::DtypeMismatch => Self::DtypeMismatch,
            engine::Reason::RankMismatch => Self::RankMismatch,
            engine::Reason::SizeMismatch => Self::SizeMismatch,
            engine::Reason::ConstraintViolated => Self::ConstraintViolated,
            engine::Reason::LimitExceeded => Self::LimitExceeded,
            engine::Reason::OutOfBuffer => Self::OutOfBuffer,
        }
    }
}

fn code_of(reason: Reason) -> Code {
    match reason {
        Reason::Overflow | Reason::SymbolOutOfRange => Code::OutOfRange,
        Reason::DynamicSizeAccess | Reason::DependsOnSymbols => Code::FailedPrecondition,
        Reason::NoAnswer | Reason::SourceIgnoresRanges => Code::FailedPrecondition,
        Reason::SourceChanged => Code::Aborted,
        Reason::NotFound => Code::NotFound,
        Reason::AlreadyExists => Code::AlreadyExists,
        Reason::Overloaded | Reason::StoreUnavailable | Reason::SourceUnavailable => Code::Unavailable,
        Reason::StoreFull | Reason::MessageTooLarge => Code::ResourceExhausted,
        Reason::Unauthenticated => Code::Unauthenticated,
        Reason::PermissionDenied | Reason::SourceNotAllowed | Reason::SourceDenied => Code::PermissionDenied,
        Reason::Internal => Code::Internal,
        Reason::DeadlineExceeded => Code::DeadlineExceeded,
        _ => Code::InvalidArgument,
    }
}
