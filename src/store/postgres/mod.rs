//! The store that replicas share. Nothing is cached, so a read sees every replica's writes.

mod pool;
mod schema;
mod url;

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::{Connection, PgConnection, Row as _};
use tokio::runtime::{Handle, Runtime};

pub(crate) use url::PostgresUrl;

use pool::Pool;

use super::{Backend, Batch, Key, NameRange, Result, Row, Snapshot, StoreError, Table, Visit};

const START_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// For a fetch, or for the next row of a scan.
const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// Long enough to purge millions of rows.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

const ROWS_PER_INSERT: usize = 2000;

/// Starts a write, whatever the database's defaults are. It is flushed before it is acknowledged, and a
/// replica that freezes midway loses its locks.
macro_rules! begin {
    ($lock:literal) => {
        concat!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL idle_in_transaction_session_timeout = '10s';
            SET LOCAL statement_timeout = '60s';
            SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
            SELECT ",
            $lock,
            "(x'546e734d'::bigint)"
        )
    };
}

/// For writes to given names, which row locks keep apart.
const BEGIN: &str = begin!("pg_advisory_xact_lock_shared");
/// For writes to a prefix. Rows that do not exist yet cannot be locked, so two replacements would mix.
const BEGIN_ALONE: &str = begin!("pg_advisory_xact_lock");

/// Makes a scan follow the index. A sort would read the whole prefix before it gave the first row.
const BEGIN_SCAN: &str = "BEGIN READ ONLY; SET LOCAL enable_sort = off";

pub(super) struct Postgres {
    pool: Pool,
    driver: Driver,
}

/// Owns the pool's sockets and timers, so that they depend on no caller's runtime.
struct Driver {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Drop for Driver {
    fn drop(&mut self) {
        // A plain drop panics inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Postgres {
    pub(super) fn open(url: &PostgresUrl) -> Result<Self> {
        for parameter in &url.ignored {
            tracing::warn!(parameter, "ignoring a parameter of the PostgreSQL URL");
        }
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::Internal(error.to_string()))?;
        let driver = Driver { handle: runtime.handle().clone(), runtime: Some(runtime) };
        let pool = Pool::new(*url.options.clone());
        driver.handle.block_on(async {
            let mut connection = pool.take(START_TIMEOUT).await?;
            within(START_TIMEOUT, schema::prepare(&mut connection)).await.map(|()| pool.keep(connection))
        })?;
        Ok(Self { pool, driver })
    }

    fn connected<T>(&self, limit: Duration, call: impl AsyncFnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        self.driver.handle.block_on(async {
            let mut connection = self.pool.take(CONNECT_TIMEOUT).await?;
            let result = within(limit, call(&mut connection)).await;
            if matches!(result, Ok(_) | Err(StoreError::Conflict { .. })) {
                self.pool.keep(connection);
            }
            result
        })
    }

    fn write<T>(&self, begin: &'static str, write: impl AsyncFnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        self.connected(WRITE_TIMEOUT, async |connection| {
            let mut transaction = connection.begin_with(begin).await?;
            let result = write(&mut transaction).await;
            match result {
                Ok(_) => transaction.commit().await?,
                Err(StoreError::Conflict { .. }) => transaction.rollback().await?,
                Err(_) => {}
            }
            result
        })
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, impl Into<StoreError>>>) -> Result<T> {
    let no_answer = |_| StoreError::Unavailable(format!("PostgreSQL did not answer within {} s", limit.as_secs()));
    tokio::time::timeout(limit, call).await.map_err(no_answer)?.map_err(Into::into)
}

async fn delete(connection: &mut PgConnection, table: Table, names: &NameRange) -> Result<u64> {
    let delete = sqlx::query(match table {
        Table::Tensors => "DELETE FROM tensormeta_tensors WHERE name >= $1 AND name < $2",
        Table::Signatures => "DELETE FROM tensormeta_signatures WHERE name >= $1 AND name < $2",
    });
    Ok(delete.bind(&names.start).bind(&names.end).execute(connection).await?.rows_affected())
}

impl Backend for Postgres {
    fn fetch(&self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        let names_in = |table| keys.iter().filter(|key| key.0 == table).map(|key| key.1).collect::<Vec<_>>();
        let select = sqlx::query(
            "SELECT true, name, value FROM tensormeta_tensors WHERE name = ANY ($1) UNION ALL
            SELECT false, name, value FROM tensormeta_signatures WHERE name = ANY ($2)",
        );
        let select = select.bind(names_in(Table::Tensors)).bind(names_in(Table::Signatures));
        self.connected(READ_TIMEOUT, async |connection| {
            let mut rows = select.fetch(connection);
            while let Some(row) = rows.try_next().await? {
                let table = if row.try_get(0)? { Table::Tensors } else { Table::Signatures };
                snapshot.add((table, row.try_get(1)?), row.try_get(2)?)?;
            }
            Ok(())
        })
    }

    fn fetch_without_waiting(&self, _: &[Key], _: &mut Snapshot) -> Option<Result<()>> {
        None
    }

    fn scan_tensors(&self, names: &NameRange, limit: Option<u32>, visit: Visit) -> Result<()> {
        let select = sqlx::query(
            "SELECT name, value FROM tensormeta_tensors WHERE name >= $1 AND name < $2 ORDER BY name LIMIT $3",
        );
        let select = select.bind(&names.start).bind(&names.end).bind(limit.map(i64::from));
        self.driver.handle.block_on(async {
            let mut connection = self.pool.take(CONNECT_TIMEOUT).await?;
            let mut transaction = within(READ_TIMEOUT, connection.begin_with(BEGIN_SCAN)).await?;
            let mut rows = select.fetch(&mut *transaction);
            while let Some(row) = within(READ_TIMEOUT, rows.try_next()).await? {
                if visit(row.try_get(0)?, row.try_get(1)?).is_break() {
                    return Ok(());
                }
            }
            drop(rows);
            within(READ_TIMEOUT, transaction.commit()).await?;
            self.pool.keep(connection);
            Ok(())
        })
    }

    fn list_signatures(&self, names: &NameRange, limit: u32) -> Result<Vec<String>> {
        let select = sqlx::query_scalar(
            "SELECT name FROM tensormeta_signatures WHERE name >= $1 AND name < $2 ORDER BY name LIMIT $3",
        );
        let select = select.bind(&names.start).bind(&names.end).bind(i64::from(limit));
        self.connected(READ_TIMEOUT, async |connection| Ok(select.fetch_all(connection).await?))
    }

    fn create_tensors(&self, batch: &Batch) -> Result<()> {
        // The update changes nothing. It returns a row that differs, even one that was committed a moment ago.
        const INSERT: &str = "INSERT INTO tensormeta_tensors AS stored SELECT * FROM unnest($1::text[], $2::bytea[])
            ON CONFLICT (name) DO UPDATE SET value = stored.value WHERE stored.value <> excluded.value
            RETURNING name, value";
        self.write(if batch.replaces.is_some() { BEGIN_ALONE } else { BEGIN }, async |connection| {
            if let Some(names) = &batch.replaces {
                delete(connection, Table::Tensors, names).await?;
            }
            let mut rest = batch.rows.iter();
            while rest.len() > 0 {
                let (names, values): (Vec<_>, Vec<_>) = rest.by_ref().take(ROWS_PER_INSERT).unzip();
                let mut rows = sqlx::query(INSERT).bind(names).bind(values).fetch(&mut *connection);
                while let Some(row) = rows.try_next().await? {
                    batch.check_stored(row.try_get(0)?, row.try_get(1)?)?;
                }
            }
            Ok(())
        })
    }

    fn put_signature(&self, row: &Row) -> Result<()> {
        let put = sqlx::query(
            "INSERT INTO tensormeta_signatures VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        );
        self.write(BEGIN, async |connection| {
            Ok(put.bind(&row.name).bind(&row.value).execute(connection).await.map(drop)?)
        })
    }

    fn delete(&self, table: Table, names: &NameRange) -> Result<u64> {
        let begin = if names.is_one_name() { BEGIN } else { BEGIN_ALONE };
        self.write(begin, async |connection| delete(connection, table, names).await)
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        /// SQLSTATE classes that may pass: connection, read-only after a failover, login, no such database,
        /// rollback, resources, locks, shutdown, and the server's own I/O.
        const PASSING: [&str; 9] = ["08", "25", "28", "3D", "40", "53", "55", "57", "58"];
        match error {
            sqlx::Error::Database(error) => {
                let (code, message) =
                    (error.code().unwrap_or_default(), format!("PostgreSQL says: {}", error.message()));
                match code.as_ref() {
                    "53100" => Self::Full(message),
                    code if PASSING.iter().any(|class| code.starts_with(class)) => Self::Unavailable(message),
                    _ => Self::Internal(message),
                }
            }
            sqlx::Error::ColumnDecode { .. } => Self::Internal(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
