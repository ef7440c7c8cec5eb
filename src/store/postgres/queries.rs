//! The store's calls in SQL.

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::runtime::{Handle, Runtime};
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::errors::within;
use super::locks::{BEGIN, BEGIN_ALONE, BEGIN_SCAN, begin_among, begin_import};
use super::pool::Pool;
use super::schema;
use super::settings::PostgresSettings;
use crate::store::backend::{Backend, IfMissing, Visit};
use crate::store::error::{Result, StoreError};
use crate::store::rows::{Batch, Import, Key, NameRange, Row, Table};
use crate::store::snapshot::Snapshot;

const START_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// For a fetch, or for the next row of a scan.
const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// Long enough to purge millions of rows.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// An import gets one more `WRITE_TIMEOUT` for each so many rows.
const ROWS_PER_TIMEOUT: f64 = 250_000.0;

const ROWS_PER_INSERT: usize = 2000;

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(crate) struct Postgres {
    pool: Pool,
    driver: Driver,
    /// If not, imports keep only tensors and signatures.
    has_models: bool,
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
    pub(in crate::store) fn open(settings: &PostgresSettings, if_missing: IfMissing) -> Result<Self> {
        for parameter in &settings.ignored {
            tracing::warn!(parameter, "ignoring a parameter of the PostgreSQL URL");
        }
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::Internal(error.to_string()))?;
        let driver = Driver { handle: runtime.handle().clone(), runtime: Some(runtime) };
        let pool = Pool::new(settings)?;
        let has_models = driver.handle.block_on(async {
            let connection = pool.take(START_TIMEOUT).await?;
            within(START_TIMEOUT, schema::prepare(&connection.client, if_missing)).await?;
            let has_models = within(START_TIMEOUT, schema::prepare_models(&connection.client)).await?;
            pool.keep(connection);
            Ok::<_, StoreError>(has_models)
        })?;
        if !has_models {
            tracing::warn!(
                "this user can neither create nor write the table tensormeta_models, so a stored model is only its \
                 signature; start once as the tables' owner, and grant the rights that the other tables have"
            );
        }
        Ok(Self { pool, driver, has_models })
    }

    async fn delete_range(&self, client: &Client, table: Table, names: &NameRange) -> Result<u64> {
        if table == Table::Tensors && self.has_models && !names.is_one_name() {
            delete(client, Table::Models, names).await?;
        }
        delete(client, table, names).await
    }

    /// Runs `call` on a connection of the pool. After a failure of the database the connection is closed, which rolls
    /// back whatever `call` began.
    fn connected<T>(&self, limit: Duration, call: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        self.driver.handle.block_on(async {
            let connection = self.pool.take(CONNECT_TIMEOUT).await?;
            let result = within(limit, call(&connection.client)).await;
            if matches!(result, Ok(_) | Err(StoreError::Conflict { .. })) {
                self.pool.keep(connection);
            }
            result
        })
    }

    fn write<T>(&self, begin: &str, write: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        self.write_within(WRITE_TIMEOUT, begin, write)
    }

    fn write_within<T>(
        &self,
        limit: Duration,
        begin: &str,
        write: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        self.connected(limit, async |client| {
            client.batch_execute(begin).await?;
            let result = write(client).await;
            match result {
                Ok(_) => client.batch_execute("COMMIT").await?,
                Err(StoreError::Conflict { .. }) => client.batch_execute("ROLLBACK").await?,
                Err(_) => {}
            }
            result
        })
    }
}

fn bounds(names: &NameRange) -> [Parameter<'_>; 2] {
    [(&names.start, Type::TEXT), (&names.end, Type::TEXT)]
}

async fn delete(client: &Client, table: Table, names: &NameRange) -> Result<u64> {
    let delete = match table {
        Table::Tensors => "DELETE FROM tensormeta_tensors WHERE name >= $1 AND name < $2",
        Table::Signatures => "DELETE FROM tensormeta_signatures WHERE name >= $1 AND name < $2",
        Table::Models => "DELETE FROM tensormeta_models WHERE name >= $1 AND name < $2",
    };
    Ok(client.execute_typed(delete, &bounds(names)).await?)
}

async fn put_signature(client: &Client, name: &str, value: &[u8]) -> Result<()> {
    const PUT: &str =
        "INSERT INTO tensormeta_signatures VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
    Ok(client.execute_typed(PUT, &[(&name, Type::TEXT), (&value, Type::BYTEA)]).await.map(drop)?)
}

impl Backend for Postgres {
    fn fetch(&self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        const TABLES: [Table; 3] = [Table::Tensors, Table::Signatures, Table::Models];
        const SELECT: &str = "SELECT 0, name, value FROM tensormeta_tensors WHERE name = ANY ($1) UNION ALL
            SELECT 1, name, value FROM tensormeta_signatures WHERE name = ANY ($2)";
        const AND_MODELS: &str = " UNION ALL SELECT 2, name, value FROM tensormeta_models WHERE name = ANY ($3)";
        let names_in = |table| keys.iter().filter(|key| key.0 == table).map(|key| key.1).collect::<Vec<_>>();
        let mut names = Vec::from(TABLES.map(|table| (names_in(table), Type::TEXT_ARRAY)));
        let wants_models = self.has_models && keys.iter().any(|key| key.0 == Table::Models);
        let select = if wants_models {
            [SELECT, AND_MODELS].concat()
        } else {
            names.pop();
            SELECT.into()
        };
        self.connected(READ_TIMEOUT, async |client| {
            let mut rows = pin!(client.query_typed_raw(&select, names).await?);
            while let Some(row) = rows.try_next().await? {
                let table = TABLES[row.try_get::<_, i32>(0)? as usize];
                snapshot.add((table, row.try_get(1)?), row.try_get::<_, &[u8]>(2)?)?;
            }
            Ok(())
        })
    }

    fn fetch_without_waiting(&self, _: &[Key], _: &mut Snapshot) -> Option<Result<()>> {
        None
    }

    fn scan_tensors(&self, names: &NameRange, limit: Option<u32>, visit: Visit) -> Result<()> {
        const SELECT: &str =
            "SELECT name, value FROM tensormeta_tensors WHERE name >= $1 AND name < $2 ORDER BY name LIMIT $3";
        let [start, end] = bounds(names);
        let limit = limit.map(i64::from);
        self.driver.handle.block_on(async {
            let connection = self.pool.take(CONNECT_TIMEOUT).await?;
            within(READ_TIMEOUT, connection.client.batch_execute(BEGIN_SCAN)).await?;
            let select = connection.client.query_typed_raw(SELECT, [start, end, (&limit, Type::INT8)]);
            let mut rows = pin!(within(READ_TIMEOUT, select).await?);
            while let Some(row) = within(READ_TIMEOUT, rows.try_next()).await? {
                if visit(row.try_get(0)?, row.try_get(1)?).is_break() {
                    return Ok(());
                }
            }
            within(READ_TIMEOUT, connection.client.batch_execute("COMMIT")).await?;
            self.pool.keep(connection);
            Ok(())
        })
    }

    fn list_signatures(&self, names: &NameRange, limit: u32) -> Result<Vec<String>> {
        const SELECT: &str =
            "SELECT name FROM tensormeta_signatures WHERE name >= $1 AND name < $2 ORDER BY name LIMIT $3";
        let [start, end] = bounds(names);
        let limit = i64::from(limit);
        self.connected(READ_TIMEOUT, async |client| {
            let rows = client.query_typed(SELECT, &[start, end, (&limit, Type::INT8)]).await?;
            rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
        })
    }

    fn create_tensors(&self, batch: &Batch) -> Result<()> {
        // The update changes nothing. It is there so that RETURNING gives each stored row that differs from ours, even
        // one that was committed after this statement began.
        const INSERT: &str = "INSERT INTO tensormeta_tensors AS stored SELECT * FROM unnest($1, $2)
            ON CONFLICT (name) DO UPDATE SET value = stored.value WHERE stored.value <> excluded.value
            RETURNING name, value";
        let begin = match batch.replaces {
            Some(_) => BEGIN_ALONE.into(),
            None => begin_among(batch.rows.keys().map(String::as_str)),
        };
        self.write(&begin, async |client| {
            if let Some(names) = &batch.replaces {
                self.delete_range(client, Table::Tensors, names).await?;
            }
            let mut rest = batch.rows.iter();
            while rest.len() > 0 {
                let (names, values): (Vec<_>, Vec<_>) = rest.by_ref().take(ROWS_PER_INSERT).unzip();
                let columns: [Parameter; 2] = [(&names, Type::TEXT_ARRAY), (&values, Type::BYTEA_ARRAY)];
                let mut rows = pin!(client.query_typed_raw(INSERT, columns).await?);
                while let Some(row) = rows.try_next().await? {
                    batch.check_stored(row.try_get(0)?, row.try_get(1)?)?;
                }
            }
            Ok(())
        })
    }

    fn put_signature(&self, row: &Row) -> Result<()> {
        self.write(BEGIN, async |client| put_signature(client, &row.name, &row.value).await)
    }

    fn import(&self, import: Import) -> Result<()> {
        const INSERT: &str = "INSERT INTO tensormeta_tensors SELECT * FROM unnest($1, $2)";
        const PUT_MODEL: &str =
            "INSERT INTO tensormeta_models VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        let begin = begin_import(import.replaces.as_ref().map_or("", |names| &names.start));
        let limit = WRITE_TIMEOUT.mul_f64(1.0 + import.tensors.len() as f64 / ROWS_PER_TIMEOUT);
        self.write_within(limit, &begin, async |client| {
            if let Some(names) = &import.replaces {
                self.delete_range(client, Table::Tensors, names).await?;
            }
            for rows in import.tensors.chunks(ROWS_PER_INSERT) {
                let (names, values): (Vec<&str>, Vec<&[u8]>) =
                    rows.iter().map(|(name, value)| (&**name, &**value)).unzip();
                client.execute_typed(INSERT, &[(&names, Type::TEXT_ARRAY), (&values, Type::BYTEA_ARRAY)]).await?;
            }
            for (name, value) in import.models.iter().filter(|_| self.has_models) {
                client.execute_typed(PUT_MODEL, &[(name, Type::TEXT), (value, Type::BYTEA)]).await?;
            }
            for (name, value) in &import.signatures {
                put_signature(client, name, value).await?;
            }
            Ok(())
        })
    }

    fn delete(&self, table: Table, names: &NameRange) -> Result<u64> {
        let begin = if names.is_one_name() { begin_among([names.start.as_str()]) } else { BEGIN_ALONE.into() };
        self.write(&begin, async |client| self.delete_range(client, table, names).await)
    }
}
