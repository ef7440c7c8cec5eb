//! Recognises or creates our tables, in the first schema of the connection's search path.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::errors::is_wrong_type;
use super::locks::BEGIN_ALONE;
use crate::store::backend::IfMissing;
use crate::store::error::{FORMAT, Result, StoreError, check_format};

const SCHEMA: &str = r#"
    CREATE TABLE tensormeta_format (format integer NOT NULL);
    CREATE TABLE tensormeta_tensors (name text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);
    CREATE TABLE tensormeta_signatures (name text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);"#;

/// A database of format 1 may lack this table, and a release that does not know it passes it by.
const MODELS: &str =
    r#"CREATE TABLE IF NOT EXISTS tensormeta_models (name text COLLATE "C" PRIMARY KEY, value bytea NOT NULL)"#;

/// Adds the table of models if it is missing. Says whether this user can use it, which one with few rights may not.
pub(super) async fn prepare_models(client: &Client) -> Result<bool> {
    const IS_USABLE: &str = "SELECT bool_and(has_table_privilege(to_regclass('tensormeta_models'), privilege))
        FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege";
    let is_usable = async || Ok::<Option<bool>, StoreError>(client.query_typed_one(IS_USABLE, &[]).await?.try_get(0)?);
    if let Some(is_usable) = is_usable().await? {
        return Ok(is_usable);
    }
    client.batch_execute(BEGIN_ALONE).await?;
    match client.batch_execute(MODELS).await {
        Ok(()) => client.batch_execute("COMMIT").await?,
        Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            client.batch_execute("ROLLBACK").await?
        }
        Err(error) => return Err(error.into()),
    }
    Ok(is_usable().await? == Some(true))
}

pub(super) async fn prepare(client: &Client, if_missing: IfMissing) -> Result<()> {
    if count_tables(client).await? == 0 {
        if if_missing == IfMissing::Fail {
            return Err(StoreError::Missing("the database has no tables of tensormeta's".into()));
        }
        client.batch_execute(BEGIN_ALONE).await?;
        // Another replica may have been first.
        if count_tables(client).await? == 0 {
            client.batch_execute(SCHEMA).await?;
            client.execute_typed("INSERT INTO tensormeta_format VALUES ($1)", &[(&FORMAT, Type::INT4)]).await?;
        }
        client.batch_execute("COMMIT").await?;
    }
    let foreign = || StoreError::Foreign("the database has tensormeta_ tables that tensormeta did not create".into());
    let format = match read_formats(client).await {
        Ok(formats) if formats.len() == 1 => formats[0],
        Err(error) if !is_wrong_shape(&error) => return Err(error.into()),
        _ => return Err(foreign()),
    };
    check_format(format)?;
    if count_tables(client).await? == 3 { Ok(()) } else { Err(foreign()) }
}

async fn read_formats(client: &Client) -> Result<Vec<i32>, tokio_postgres::Error> {
    let rows = client.query_typed("SELECT format FROM tensormeta_format", &[]).await?;
    rows.iter().map(|row| row.try_get(0)).collect()
}

/// Refuses a server that could give a stale or wrongly ordered answer.
pub(super) async fn check_server(client: &Client) -> Result<()> {
    let row = client.query_typed_one("SELECT pg_is_in_recovery(), current_setting('server_encoding')", &[]).await?;
    let is_standby: bool = row.try_get(0)?;
    let encoding: &str = row.try_get(1)?;
    let problem = match (is_standby, encoding) {
        (true, _) => "the server is a standby, which may lag; name the primary".into(),
        (_, "UTF8" | "SQL_ASCII") => return Ok(()),
        _ => format!("the database's encoding is {encoding}, which cannot hold every name; create one in UTF8"),
    };
    Err(StoreError::Unavailable(problem))
}

async fn count_tables(client: &Client) -> Result<i64> {
    // Unlike to_regclass, which has a cache, this sees what was committed while we waited for the lock.
    let count = "SELECT count(DISTINCT tablename) FROM pg_tables WHERE schemaname = ANY (current_schemas(false))
        AND tablename IN ('tensormeta_format', 'tensormeta_tensors', 'tensormeta_signatures')";
    Ok(client.query_typed_one(count, &[]).await?.try_get(0)?)
}

/// Whether a table or column is missing, or has another type.
fn is_wrong_shape(error: &tokio_postgres::Error) -> bool {
    matches!(error.code(), Some(&SqlState::UNDEFINED_TABLE | &SqlState::UNDEFINED_COLUMN)) || is_wrong_type(error)
}
