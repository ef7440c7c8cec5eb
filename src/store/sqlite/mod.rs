//! The embedded store. In WAL mode readers never wait for the one writer.

mod file;
mod reader;
mod room;
mod writer;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, params};

use self::reader::with_value;
use self::writer::Writer;
use super::backend::{Backend, IfMissing, Visit};
use super::error::{Result, StoreError};
use super::rows::{Batch, Import, Key, NameRange, Row, Table};
use super::snapshot::Snapshot;

pub(super) struct Sqlite {
    path: PathBuf,
    /// At most one for each thread that has read at the same time as others.
    idle_readers: Mutex<Vec<Connection>>,
    /// Dropped after the readers: the connection that closes last moves the log into the file, and a reader cannot.
    writer: Mutex<Writer>,
}

impl Sqlite {
    pub(super) fn open(path: &Path, if_missing: IfMissing) -> Result<Self> {
        // SQLite gives special meanings to some relative names, such as "file:x".
        let path = std::path::absolute(path).map_err(|error| StoreError::Unavailable(error.to_string()))?;
        if if_missing == IfMissing::Fail {
            file::check_exists(&path)?;
        }
        let writer = Mutex::new(Writer::open(&path)?);
        Ok(Self { path, idle_readers: Mutex::default(), writer })
    }

    fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle_readers.lock().pop();
        let reader = match idle {
            Some(reader) => reader,
            None => file::open_reader(&self.path)?,
        };
        let result = read(&reader);
        // A connection that was left inside a transaction would go on seeing old data, so it is not used again.
        if reader.is_autocommit() {
            self.idle_readers.lock().push(reader);
        }
        result
    }

    fn write<T>(&self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.writer.lock().write(write)
    }
}

fn delete(connection: &Connection, table: Table, names: &NameRange) -> Result<u64> {
    if table == Table::Tensors {
        delete(connection, Table::Models, names)?;
    }
    let mut delete = connection.prepare_cached(match table {
        Table::Tensors => "DELETE FROM tensors WHERE name >= ? AND name < ?",
        Table::Signatures => "DELETE FROM signatures WHERE name >= ? AND name < ?",
        Table::Models => "DELETE FROM models WHERE name >= ? AND name < ?",
    })?;
    Ok(delete.execute([&names.start, &names.end])? as u64)
}

fn put_signature(connection: &Connection, name: &str, value: &[u8]) -> Result<()> {
    Ok(connection.execute("INSERT OR REPLACE INTO signatures VALUES (?, ?)", params![name, value]).map(drop)?)
}

impl Backend for Sqlite {
    fn fetch(&self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        self.read(|connection| reader::fetch(connection, keys, snapshot))
    }

    fn fetch_without_waiting(&self, keys: &[Key], snapshot: &mut Snapshot) -> Option<Result<()>> {
        Some(self.fetch(keys, snapshot))
    }

    fn scan_tensors(&self, names: &NameRange, limit: Option<u32>, visit: Visit) -> Result<()> {
        let outcome = self.read(|connection| {
            let mut select = connection
                .prepare_cached("SELECT name, value FROM tensors WHERE name >= ? AND name < ? ORDER BY name LIMIT ?")?;
            let mut rows = select.query(params![names.start, names.end, limit.map_or(-1, i64::from)])?;
            while let Some(row) = rows.next()? {
                if visit(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?).is_break() {
                    break;
                }
            }
            Ok(())
        });
        // A checkpoint cannot empty the log while a scan runs, so one may have been waiting for this scan to end.
        if let Some(mut writer) = self.writer.try_lock() {
            writer.checkpoint_if_due();
        }
        outcome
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
        self.write(|connection| put_signature(connection, &row.name, &row.value))
    }

    fn import(&self, import: Import) -> Result<()> {
        self.write(|connection| {
            if let Some(names) = &import.replaces {
                delete(connection, Table::Tensors, names)?;
            }
            let mut insert = connection.prepare_cached("INSERT INTO tensors VALUES (?, ?)")?;
            for (name, value) in &import.tensors {
                insert.execute(params![name, value])?;
            }
            for (name, value) in &import.models {
                connection.execute("INSERT OR REPLACE INTO models VALUES (?, ?)", params![name, value])?;
            }
            import.signatures.iter().try_for_each(|(name, value)| put_signature(connection, name, value))
        })
    }

    fn delete(&self, table: Table, names: &NameRange) -> Result<u64> {
        self.write(|connection| delete(connection, table, names))
    }

    fn close(&self) -> Result<()> {
        self.writer.lock().close()
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        // SQLite reports a spent quota, or no room for its log's index, as any other I/O error. errno tells them apart.
        let system = std::io::Error::last_os_error();
        let is_full = matches!(system.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => room::disk_is_full(),
            Some(ErrorCode::SystemIoFailure) if is_full => Self::Full(format!("{system}; free some space")),
            Some(ErrorCode::SystemIoFailure) if system.kind() == ErrorKind::FileTooLarge => {
                room::file_is_at_its_limit()
            }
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
