//! The embedded store. In WAL mode readers never wait for the one writer.

mod file;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rusqlite::{Connection, ErrorCode, TransactionBehavior, params};

use super::{Backend, Batch, Key, NameRange, Result, Row, Snapshot, StoreError, Table, Visit};

pub(super) struct Sqlite {
    path: PathBuf,
    /// At most one for each thread that has read at the same time as others.
    idle_readers: Mutex<Vec<Connection>>,
    /// Last, because the connection that closes last folds the log into the file, and a reader cannot.
    writer: Mutex<Connection>,
}

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // SQLite gives special meanings to some relative names, such as "file:x".
        let path = std::path::absolute(path).map_err(|error| StoreError::Unavailable(error.to_string()))?;
        Ok(Self { writer: Mutex::new(file::open_writer(&path)?), idle_readers: Mutex::default(), path })
    }

    fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle_readers = || self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = idle_readers().pop();
        let connection = idle.map_or_else(|| file::open_reader(&self.path), Ok)?;
        let result = read(&connection);
        // A connection that failed inside a transaction would go on seeing that instant.
        if connection.is_autocommit() {
            idle_readers().push(connection);
        }
        result
    }

    fn write<T>(&self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = write(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}

fn with_value(connection: &Connection, (table, name): Key, take: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    let mut select = connection.prepare_cached(match table {
        Table::Tensors => "SELECT value FROM tensors WHERE name = ?",
        Table::Signatures => "SELECT value FROM signatures WHERE name = ?",
    })?;
    let mut rows = select.query([name])?;
    rows.next()?.map_or(Ok(()), |row| take(row.get_ref(0)?.as_blob()?))
}

fn delete(connection: &Connection, table: Table, names: &NameRange) -> Result<u64> {
    let mut delete = connection.prepare_cached(match table {
        Table::Tensors => "DELETE FROM tensors WHERE name >= ? AND name < ?",
        Table::Signatures => "DELETE FROM signatures WHERE name >= ? AND name < ?",
    })?;
    Ok(delete.execute([&names.start, &names.end])? as u64)
}

impl Backend for Sqlite {
    fn fetch(&self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        self.read(|connection| {
            // One statement is a transaction by itself.
            let _one_instant = (keys.len() > 1).then(|| connection.unchecked_transaction()).transpose()?;
            keys.iter().try_for_each(|&key| with_value(connection, key, |value| snapshot.add(key, value)))
        })
    }

    fn fetch_without_waiting(&self, keys: &[Key], snapshot: &mut Snapshot) -> Option<Result<()>> {
        Some(self.fetch(keys, snapshot))
    }

    fn scan_tensors(&self, names: &NameRange, limit: Option<u32>, visit: Visit) -> Result<()> {
        self.read(|connection| {
            let mut select = connection
                .prepare_cached("SELECT name, value FROM tensors WHERE name >= ? AND name < ? ORDER BY name LIMIT ?")?;
            let mut rows = select.query(params![names.start, names.end, limit.map_or(-1, i64::from)])?;
            while let Some(row) = rows.next()? {
                if visit(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn list_signatures(&self, names: &NameRange, limit: u32) -> Result<Vec<String>> {
        self.read(|connection| {
            let mut select = connection
                .prepare_cached("SELECT name FROM signatures WHERE name >= ? AND name < ? ORDER BY name LIMIT ?")?;
            let rows = select.query_map(params![names.start, names.end, limit], |row| row.get(0))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    fn create_tensors(&self, batch: &Batch) -> Result<()> {
        self.write(|connection| {
            if let Some(names) = &batch.replaces {
                delete(connection, Table::Tensors, names)?;
            }
            let mut insert = connection.prepare_cached("INSERT INTO tensors VALUES (?, ?) ON CONFLICT DO NOTHING")?;
            for (name, value) in &batch.rows {
                if insert.execute(params![name, value])? == 0 {
                    with_value(connection, (Table::Tensors, name), |stored| batch.check_stored(name, stored))?;
                }
            }
            Ok(())
        })
    }

    fn put_signature(&self, row: &Row) -> Result<()> {
        self.write(|connection| {
            connection.execute("INSERT OR REPLACE INTO signatures VALUES (?, ?)", params![row.name, row.value])?;
            Ok(())
        })
    }

    fn delete(&self, table: Table, names: &NameRange) -> Result<u64> {
        self.write(|connection| delete(connection, table, names))
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        // SQLite reports a spent quota, or no room for its log's index, as any other I/O error. errno tells them apart.
        let system = std::io::Error::last_os_error();
        let is_full =
            matches!(system.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full("its disk has no room for this write; free some space".into()),
            Some(ErrorCode::SystemIoFailure) if is_full => Self::Full(format!("{system}; free some space")),
            Some(
                ErrorCode::DatabaseBusy
                | ErrorCode::FileLockingProtocolFailed
                | ErrorCode::CannotOpen
                | ErrorCode::ReadOnly
                | ErrorCode::SystemIoFailure,
            ) => Self::Unavailable(error.to_string()),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Internal(format!("its file is damaged ({error}); restore a backup"))
            }
            _ => Self::Internal(error.to_string()),
        }
    }
}

impl From<rusqlite::types::FromSqlError> for StoreError {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::Internal(format!("a row is damaged: {error}"))
    }
}
