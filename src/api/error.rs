//! Why a question or a call of the catalog failed.

use std::fmt::Display;

use crate::engine::{self, Reason};
use crate::store::StoreError;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Error {
    /// The request itself is wrong, or past a limit.
    Refused(engine::Error),
    /// The target of an expand could not be read, so the refusal has it only as text.
    UnreadTarget(Box<(engine::Error, Vec<String>)>),
    /// The request is sound, but what is stored, or the state of the server, stands in its way.
    Failed(Box<Fault>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) message: String,
    /// The stored name at fault, if there is one.
    pub(crate) subject: String,
    /// For a name that is taken: what it holds, and what was given for it.
    pub(crate) stored: String,
    pub(crate) given: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FaultKind {
    NotFound,
    AlreadyExists,
    Overloaded,
    StoreUnavailable,
    StoreFull,
    DeadlineExceeded,
    Internal,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), subject: String::new(), stored: String::new(), given: String::new() }
    }
}

impl Error {
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        engine::Error::new(Reason::InvalidField, message).into()
    }

    pub(super) fn past_limit(message: impl Into<String>) -> Self {
        engine::Error::new(Reason::LimitExceeded, message).into()
    }

    pub(crate) fn failed(kind: FaultKind, message: impl Into<String>) -> Self {
        Self::Failed(Box::new(Fault::new(kind, message)))
    }

    pub(super) fn is_not_found(&self) -> bool {
        matches!(self, Self::Failed(fault) if fault.kind == FaultKind::NotFound)
    }

    /// Names the field, input or stored name at fault, unless a closer one is named already.
    pub(super) fn subject(mut self, name: impl Into<String>) -> Self {
        let (_, subject) = self.message_and_subject();
        if subject.is_empty() {
            *subject = name.into();
        }
        self
    }

    /// Like `subject`, but replaces one that is named already.
    pub(super) fn blame(mut self, name: &str) -> Self {
        let (_, subject) = self.message_and_subject();
        name.clone_into(subject);
        self
    }

    /// Says where it happened, ahead of the message.
    pub(super) fn within(mut self, place: impl Display) -> Self {
        let (message, _) = self.message_and_subject();
        *message = format!("{place}: {message}");
        self
    }

    fn message_and_subject(&mut self) -> (&mut String, &mut String) {
        let refusal = match self {
            Self::Refused(refusal) => refusal,
            Self::UnreadTarget(parts) => &mut parts.0,
            Self::Failed(fault) => return (&mut fault.message, &mut fault.subject),
        };
        let details = &mut *refusal.0;
        (&mut details.message, &mut details.subject)
    }
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        Self::Refused(error)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let message = error.to_string();
        match error {
            StoreError::Conflict { name, .. } => Self::failed(FaultKind::AlreadyExists, message).subject(name),
            StoreError::FetchTooLarge => Self::past_limit(message),
            StoreError::Full(_) => Self::failed(FaultKind::StoreFull, message),
            StoreError::Unavailable(_) => Self::failed(FaultKind::StoreUnavailable, message),
            StoreError::Internal(_)
            | StoreError::Missing(_)
            | StoreError::Foreign(_)
            | StoreError::NewerFormat(_)
            | StoreError::LogRemains(_) => Self::failed(FaultKind::Internal, message),
        }
    }
}
