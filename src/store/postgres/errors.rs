//! Sorts PostgreSQL's failures by whether to try again.

use std::error::Error;
use std::time::Duration;

use crate::store::error::{Result, StoreError};
use crate::tls;

/// The SQLSTATE classes of failures that a retry may cure: connection, read-only after a failover, login, no such
/// database, rollback, resources, locks, shutdown, and the server's own I/O.
const TRANSIENT_CLASSES: [&str; 9] = ["08", "25", "28", "3D", "40", "53", "55", "57", "58"];

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(error) = error.as_db_error() {
            let message = format!("PostgreSQL says: {}", error.message());
            return match error.code().code() {
                "53100" => Self::Full(message),
                code if TRANSIENT_CLASSES.iter().any(|class| code.starts_with(class)) => Self::Unavailable(message),
                _ => Self::Internal(message),
            };
        }
        let fault = tls::find_error(&error).and_then(|error| tls::certificate_fault(error, "sslrootcert", "host"));
        match (fault, error.source()) {
            (Some((fault, advice)), _) => Self::Unavailable(format!("invalid peer certificate: {fault}; {advice}")),
            (_, Some(cause)) if is_wrong_type(&error) => Self::Internal(format!("{error}: {cause}")),
            (_, Some(cause)) => Self::Unavailable(format!("{error}: {cause}")),
            (_, None) => Self::Unavailable(error.to_string()),
        }
    }
}

/// Whether a column is null or of another type than was asked for.
pub(super) fn is_wrong_type(error: &tokio_postgres::Error) -> bool {
    use tokio_postgres::types::{WasNull, WrongType};
    error.source().is_some_and(|cause| cause.is::<WrongType>() || cause.is::<WasNull>())
}

pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, impl Into<StoreError>>>,
) -> Result<T> {
    let no_answer = |_| StoreError::Unavailable(format!("PostgreSQL did not answer within {} s", limit.as_secs()));
    tokio::time::timeout(limit, call).await.map_err(no_answer)?.map_err(Into::into)
}
