//! The one connection that writes, and when it moves its log into the database file.
//!
//! A write that meets a full disk leaves its pages in the log, where they take all the space that was free. Only a
//! checkpoint frees the log, and a checkpoint that must grow the database file cannot run on a full disk. So a write
//! that adds pages is committed only if the file has room to grow too, and a checkpoint follows it at once.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};

use super::file::{self, BUSY_TIMEOUT};
use super::room;
use crate::store::error::{Result, StoreError};

pub(super) struct Writer {
    connection: Connection,
    path: PathBuf,
    is_checkpoint_due: bool,
}

impl Writer {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // A server that was killed may have left a log.
        let mut writer = Self { connection: file::open_writer(path)?, path: path.into(), is_checkpoint_due: true };
        writer.checkpoint_if_due();
        Ok(writer)
    }

    pub(super) fn write<T>(&mut self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let outcome = self.transact(write);
        self.is_checkpoint_due |= matches!(outcome, Err(StoreError::Full(_)));
        self.checkpoint_if_due();
        outcome
    }

    /// Waits for nobody. If it fails, the log still holds everything, and the checkpoint stays due.
    pub(super) fn checkpoint_if_due(&mut self) {
        if self.is_checkpoint_due {
            self.is_checkpoint_due = !matches!(self.checkpoint(), Ok(Checkpoint { is_log_empty: true, .. }));
        }
    }

    /// Succeeds only if the database file alone holds everything.
    pub(super) fn close(&mut self) -> Result<()> {
        let give_up = Instant::now() + BUSY_TIMEOUT;
        let outcome = loop {
            match self.checkpoint() {
                Ok(Checkpoint { is_file_whole: true, .. }) => break Ok(()),
                Ok(_) if Instant::now() < give_up => std::thread::sleep(Duration::from_millis(10)),
                Ok(_) => break Err(StoreError::Unavailable("another process is in the middle of using it".into())),
                Err(error) => break Err(error),
            }
        };
        self.connection.pragma_update(None, "query_only", true)?;
        outcome.map_err(|cause| StoreError::LogRemains(cause.into()))
    }

    fn transact<T>(&mut self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let pragma = |name: &str| transaction.pragma_query_value(None, name, |row| row.get::<_, u32>(0)).map(u64::from);
        let pages_before = pragma("page_count")?;
        let result = write(&transaction)?;
        let pages = pragma("page_count")?;
        if pages > pages_before {
            // The pages go to the log first, so that the check sees only the space that the log has left free.
            transaction.cache_flush()?;
            room::check_growth(&self.path, pages * pragma("page_size")?)?;
            self.is_checkpoint_due = true;
        }
        transaction.commit()?;
        Ok(result)
    }

    fn checkpoint(&self) -> Result<Checkpoint> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let outcome = self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| {
            let (is_busy, logged, copied): (bool, i64, i64) = row.try_into()?;
            // The counts are -1 if another checkpoint is running.
            Ok(Checkpoint { is_log_empty: !is_busy, is_file_whole: logged >= 0 && copied == logged })
        });
        let outcome = outcome.map_err(StoreError::from);
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        outcome
    }
}

struct Checkpoint {
    is_file_whole: bool,
    is_log_empty: bool,
}
