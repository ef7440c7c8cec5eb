//! Why a job on a model failed, in fields.

use std::io::ErrorKind;

use crate::api::ModelError;
use crate::encoding::pb::{self, Reason};
use crate::formats::{self, Problem};
use crate::source::SourceErrorKind;
use crate::wire::failure::Failure;

/// Messages are worded once, with the command line's flags. Each stands for a field of a request.
const FIELDS_OF_FLAGS: [(&str, &str); 8] = [
    ("--bind", "bindings"),
    ("--cache-dtype", "cache_dtype"),
    ("--chunk", "chunk"),
    ("--dtype", "dtype"),
    ("--input", "inputs"),
    ("--largest", "largest"),
    ("--runtime", "runtime"),
    ("--values", "values"),
];

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::File(error) => error.into(),
            ModelError::Refused(error) => error.into(),
            ModelError::Misuse(message) => {
                let field = first_field_in(&message);
                Self::new(Reason::InvalidField, message).subject(field)
            }
            ModelError::NoAnswer { message, advice: None } => Self::new(Reason::NoAnswer, message),
            ModelError::NoAnswer { message, advice: Some(advice) } => {
                Self::new(Reason::NoAnswer, format!("{message}; {advice}"))
            }
        }
    }
}

fn first_field_in(message: &str) -> &'static str {
    let places = FIELDS_OF_FLAGS.iter().filter_map(|(flag, field)| Some((message.find(flag)?, *field)));
    places.min().map_or("", |(_, field)| field)
}

impl From<formats::Error> for Failure {
    fn from(error: formats::Error) -> Self {
        let mut failure = match &error.problem {
            Problem::Source(cause) => {
                let mut failure = Self::new(cause.kind.into(), "");
                let seconds = cause.retry_after.map(|pause| pause.as_secs().try_into().unwrap_or(i64::MAX));
                failure.0.retry_after_seconds = seconds;
                failure
            }
            Problem::SeveralModels { candidates, .. } => {
                let mut failure = Self::new(Reason::SeveralModels, "");
                failure.0.candidates.extend(candidates.iter().map(|candidate| pb::ModelCandidate {
                    uri: candidate.uri.clone(),
                    nbytes: candidate.nbytes.and_then(|nbytes| nbytes.try_into().ok()),
                }));
                failure
            }
            Problem::Signature(cause) => cause.clone().into(),
            Problem::Io(cause) if cause.kind() == ErrorKind::NotFound => Self::new(Reason::NotFound, ""),
            Problem::Io(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                Self::new(Reason::SourceNotAllowed, "")
            }
            _ => Self::new(Reason::InvalidModel, ""),
        };
        failure.0.message = error.to_string();
        failure.subject(error.file)
    }
}

impl From<SourceErrorKind> for Reason {
    fn from(kind: SourceErrorKind) -> Self {
        match kind {
            SourceErrorKind::Malformed => Self::InvalidField,
            SourceErrorKind::NotFound => Self::NotFound,
            SourceErrorKind::NotAllowed => Self::SourceNotAllowed,
            SourceErrorKind::Denied => Self::SourceDenied,
            SourceErrorKind::Unavailable => Self::SourceUnavailable,
            SourceErrorKind::Changed => Self::SourceChanged,
            SourceErrorKind::IgnoresRanges => Self::SourceIgnoresRanges,
            SourceErrorKind::PastLimit => Self::LimitExceeded,
            SourceErrorKind::Stopped => Self::DeadlineExceeded,
        }
    }
}
