//! Why a store refused or failed.

use super::limits::MAX_FETCH_BYTES;

/// The layout of the tables and the encoding of their rows. Every later release must read it.
pub(super) const FORMAT: i32 = 1;

pub(super) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// No message holds a password.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("a different tensor is already stored as {name:?}")]
    Conflict { name: String, stored: Vec<u8>, given: Vec<u8> },
    #[error("the request names more than {MAX_FETCH_BYTES} bytes of stored tensors and signatures; split it")]
    FetchTooLarge,
    #[error("the store is full: {0}")]
    Full(String),
    /// Trying again may help. A write that fails so may still have been stored, whole.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    #[error("the store failed: {0}")]
    Internal(String),
    #[error("{0}; check --store, or start the server that writes it first")]
    Missing(String),
    #[error("{0}, and was left untouched; give --store another location")]
    Foreign(String),
    #[error(
        "the database has format {0}, but this release reads only format {FORMAT}, and left it untouched; \
         run a newer tensormeta"
    )]
    NewerFormat(i32),
    #[error(
        "{0}. Nothing is lost, but the latest writes are only in the file that ends in -wal: keep it with the \
         database, which is not usable alone until a server has started and stopped on it cleanly"
    )]
    LogRemains(Box<StoreError>),
}

/// Accepts the format number of a database that this release can use.
pub(super) fn check_format(format: i32) -> Result<()> {
    match format {
        FORMAT => Ok(()),
        ..FORMAT => Err(StoreError::Foreign(format!("the database has format {format}, which no tensormeta writes"))),
        _ => Err(StoreError::NewerFormat(format)),
    }
}
