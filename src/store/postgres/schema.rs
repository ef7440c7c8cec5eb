//! Recognises or creates our tables, in the first schema of the connection's search path.

use sqlx::{Connection, PgConnection};

use super::BEGIN_ALONE;
use crate::store::error::check_format;
use crate::store::{FORMAT, Result, StoreError};

const SCHEMA: &str = r#"
    CREATE TABLE tensormeta_format (format integer NOT NULL);
    CREATE TABLE tensormeta_tensors (name text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);
    CREATE TABLE tensormeta_signatures (name text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);"#;

pub(super) async fn prepare(connection: &mut PgConnection) -> Result<()> {
    if count_tables(connection).await? == 0 {
        let mut transaction = connection.begin_with(BEGIN_ALONE).await?;
        // Another replica may have been first.
        if count_tables(&mut transaction).await? == 0 {
            sqlx::raw_sql(SCHEMA).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO tensormeta_format VALUES ($1)").bind(FORMAT).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
    }
    let foreign = || StoreError::Foreign("the database has tensormeta_ tables that tensormeta did not create".into());
    match sqlx::query_scalar("SELECT format FROM tensormeta_format").fetch_all(&mut *connection).await {
        Ok(formats) if formats.len() == 1 => formats.into_iter().try_for_each(check_format)?,
        Err(error) if !is_wrong_shape(&error) => return Err(error.into()),
        _ => return Err(foreign()),
    }
    if count_tables(connection).await? == 3 { Ok(()) } else { Err(foreign()) }
}

/// Refuses a server that could give a stale or wrongly ordered answer.
pub(super) async fn check_server(connection: &mut PgConnection) -> Result<()> {
    let (is_standby, encoding): (bool, String) =
        sqlx::query_as("SELECT pg_is_in_recovery(), current_setting('server_encoding')").fetch_one(connection).await?;
    let problem = match (is_standby, encoding.as_str()) {
        (true, _) => "the server is a standby, which may lag; name the primary".into(),
        (_, "UTF8" | "SQL_ASCII") => return Ok(()),
        _ => format!("the database's encoding is {encoding}, which cannot hold every name; create one in UTF8"),
    };
    Err(StoreError::Unavailable(problem))
}

async fn count_tables(connection: &mut PgConnection) -> Result<i64> {
    // Unlike to_regclass, which has a cache, this sees what was committed while we waited for the lock.
    let count = "SELECT count(DISTINCT tablename) FROM pg_tables WHERE schemaname = ANY (current_schemas(false))
        AND tablename IN ('tensormeta_format', 'tensormeta_tensors', 'tensormeta_signatures')";
    Ok(sqlx::query_scalar(count).fetch_one(connection).await?)
}

/// Whether a table or column is missing, or has another type.
fn is_wrong_shape(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => matches!(error.code().as_deref(), Some("42P01" | "42703")),
        error => matches!(error, sqlx::Error::ColumnDecode { .. }),
    }
}
