//! Why a job on a model's files failed.

use crate::{engine, formats};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ModelError {
    #[error(transparent)]
    File(#[from] formats::Error),
    #[error(transparent)]
    Refused(#[from] engine::Error),
    /// The job's options contradict each other, or do not apply to this kind of model.
    #[error("{0}")]
    Misuse(String),
    /// The job makes sense, but this model gives it no answer. `advice` says what to try next.
    #[error("{message}")]
    NoAnswer { message: String, advice: Option<String> },
}

impl ModelError {
    pub(in crate::api) fn no_answer(message: impl Into<String>) -> Self {
        Self::NoAnswer { message: message.into(), advice: None }
    }
}
