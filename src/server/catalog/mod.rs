//! The calls that store, list and delete.

mod names;

pub(crate) use names::check_name;

use crate::store::StoreError;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// Tensors in one `BatchCreateTensors`.
pub(crate) const MAX_BATCH_TENSORS: usize = 100_000;

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let failure = |reason| Self::new(reason, error.to_string());
        match &error {
            StoreError::Conflict { name, .. } => failure(Reason::AlreadyExists).subject(name),
            StoreError::FetchTooLarge => failure(Reason::LimitExceeded),
            StoreError::Full(_) => failure(Reason::StoreFull),
            StoreError::Unavailable(_) => failure(Reason::StoreUnavailable),
            StoreError::Internal(_) | StoreError::Foreign(_) | StoreError::NewerFormat(_) => failure(Reason::Internal),
        }
    }
}
