//! The store that replicas share. Nothing is cached, so a read sees every replica's writes.
//!
//! No statement is named and no setting outlasts its transaction, so a pooler such as PgBouncer may give each
//! transaction another session.

mod errors;
mod locks;
mod passfile;
mod pool;
mod queries;
mod schema;
mod settings;
mod tls;
mod url;

pub(super) use queries::Postgres;
pub(crate) use settings::PostgresSettings;
