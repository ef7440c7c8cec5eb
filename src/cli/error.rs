//! Why a command failed.

use std::fmt::Display;
use std::io;
use std::path::Path;

use clap::error::{ContextKind, ContextValue};

use crate::api::ModelError;
use crate::engine;
use crate::formats::{self, Problem};
use crate::source::without_secrets;
use crate::wire::{Failure, pb};

pub(super) type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(super) enum Error {
    /// The arguments make no sense.
    Usage(String),
    /// The arguments do not fit the commands and flags.
    Unparsed(clap::Error),
    /// A refusal, which has a reason, or trouble with a file or the network, which has none.
    Failed { detail: Box<pb::ErrorDetail>, text: Option<String>, hint: Option<String> },
    /// The answer, which is printed already, is no.
    AnsweredNo,
    /// Whoever read the output has seen enough.
    PipeClosed,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failed { detail: failure.0, text: None, hint: None }
    }
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        Failure::from(error).into()
    }
}

impl From<formats::Error> for Error {
    fn from(error: formats::Error) -> Self {
        match error.problem {
            // A script can act on these.
            Problem::Source(_) | Problem::SeveralModels { .. } => Failure::from(error).into(),
            _ => Self::failed(error),
        }
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::File(error) => error.into(),
            ModelError::Refused(error) => error.into(),
            ModelError::Misuse(message) => Self::Usage(message),
            ModelError::NoAnswer { message, advice: Some(advice) } => Self::failed(message).hint(advice),
            ModelError::NoAnswer { message, advice: None } => Self::failed(message),
        }
    }
}

impl Error {
    pub(super) fn failed(message: impl Display) -> Self {
        let message = without_error_number(message.to_string());
        Failure(Box::new(pb::ErrorDetail { message, ..Default::default() })).into()
    }

    /// The parser quotes the argument at fault, which may be a signed link in the wrong place.
    pub(super) fn unparsed(mut error: clap::Error) -> Self {
        for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand] {
            let Some(ContextValue::String(typed)) = error.get(kind) else { continue };
            let shown = match typed.split_once("://") {
                Some((start, link)) => {
                    let link = without_secrets(Path::new(&format!("https://{link}")));
                    format!("{start}{}", link.trim_start_matches("https"))
                }
                None => without_secrets(Path::new(typed)),
            };
            error.insert(kind, ContextValue::String(shown));
        }
        Self::Unparsed(error)
    }

    /// A call that got no status from tensormeta. The code tells a script whether to try again.
    pub(super) fn unanswered(code: tonic::Code, message: String) -> Self {
        Failure::new(pb::Reason::Unspecified, message).with_code(code).into()
    }

    pub(super) fn unreadable(path: &Path, error: io::Error) -> Self {
        Self::failed(format!("cannot read {}: {error}", path.display()))
    }

    /// Adds what to try next.
    pub(super) fn hint(mut self, advice: impl Into<String>) -> Self {
        if let Self::Failed { hint, .. } = &mut self {
            *hint = Some(advice.into());
        }
        self
    }

    /// Adds the text that the failure's line and column count in.
    pub(super) fn within(mut self, source: &str) -> Self {
        if let Self::Failed { text, .. } = &mut self {
            *text = Some(source.into());
        }
        self
    }

    pub(super) fn reason(&self) -> pb::Reason {
        if let Self::Failed { detail, .. } = self { detail.reason() } else { pb::Reason::Unspecified }
    }

    /// The request field or input at fault, if the failure names one.
    pub(super) fn subject(&self) -> &str {
        if let Self::Failed { detail, .. } = self { &detail.subject } else { "" }
    }
}

/// An `io::Error` follows its words with a number, as in `(os error 2)`, which tells a reader nothing more.
fn without_error_number(message: String) -> String {
    if let Some((before, rest)) = message.rsplit_once(" (os error ")
        && let Some((number, after)) = rest.split_once(')')
        && number.parse::<i32>().is_ok()
    {
        return format!("{before}{after}");
    }
    message
}
