//! Recognises, creates and opens the database file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::store::error::{FORMAT, Result, StoreError, check_format};

/// Marks the file as ours. The format number is its `user_version`.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"TnsM");

/// A signature can be large, and large rows slow every search of a `WITHOUT ROWID` table.
const SCHEMA: &str = "
    CREATE TABLE tensors (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE signatures (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;";

/// A file of format 1 may lack this table, and a release that does not know it passes it by.
const MODELS: &str = "CREATE TABLE IF NOT EXISTS models (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT";

/// How long a write waits for another process that is writing.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) fn open_writer(path: &Path) -> Result<Connection> {
    check_header(path)?;
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // The file must stay untouched until its format is known. A newer release that crashed may have left its format
    // number only in the log, where `check_header` does not see it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216")?;
    if format_of(&connection)? == 0 {
        create(&mut connection)?;
    }
    check_format(format_of(&connection)?)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    connection.execute_batch(MODELS)?;
    use_log(&connection)?;
    Ok(connection)
}

pub(super) fn open_reader(path: &Path) -> Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // Readers run on the threads that serve connections, which must not sleep.
    connection.busy_timeout(Duration::ZERO)?;
    Ok(connection)
}

/// Any other fault of the path is left for `open_writer` to word.
pub(super) fn check_exists(path: &Path) -> Result<()> {
    let what = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist",
        Ok(file) if file.is_file() && file.len() == 0 => "is empty",
        _ => return Ok(()),
    };
    Err(StoreError::Missing(format!("{path:?} {what}")))
}

/// Refuses another program's file before SQLite sees it, since merely opening a database may replay its journal.
fn check_header(path: &Path) -> Result<()> {
    const MAGIC: &[u8] = b"SQLite format 3\0";
    const USER_VERSION_AT: usize = 60;
    const APPLICATION_ID_AT: usize = 68;

    let unreadable = |error| StoreError::Unavailable(format!("cannot open {path:?}: {error}"));
    let foreign = |what| Err(StoreError::Foreign(format!("{path:?} is {what}")));
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => {}
        Ok(_) => return foreign("not a regular file"),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(unreadable(error)),
        Err(_) if path.parent().is_some_and(Path::is_dir) => return Ok(()),
        Err(_) => return Err(unreadable(io::Error::other("its folder does not exist; create that first"))),
    }
    let mut header = Vec::new();
    // SQLite would open a file that it cannot write as read-only, and then each write would fail instead of the start.
    let file = File::options().read(true).write(true).open(path).map_err(unreadable)?;
    file.take(100).read_to_end(&mut header).map_err(unreadable)?;
    if header.is_empty() {
        return Ok(());
    }
    if !header.starts_with(MAGIC) {
        return foreign("not a SQLite database");
    }
    let field = |at| header.get(at..)?.first_chunk().copied().map(i32::from_be_bytes);
    match (field(APPLICATION_ID_AT), field(USER_VERSION_AT)) {
        (Some(APPLICATION_ID), Some(format)) => check_format(format),
        _ => foreign("a SQLite database that tensormeta did not create"),
    }
}

fn format_of(connection: &Connection) -> Result<i32> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Runs before the log is turned on, so that the file's own header says whose it is.
fn create(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have been first.
    if format_of(&transaction)? == 0 {
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
        transaction.execute_batch(SCHEMA)?;
    }
    Ok(transaction.commit()?)
}

fn use_log(connection: &Connection) -> Result<()> {
    let give_up = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0)) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => return Err(StoreError::Unavailable("its file system cannot hold a write-ahead log".into())),
            // This pragma ignores the busy timeout.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < give_up => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(error) => return Err(error.into()),
        }
    }
}
