//! Named tensors and signatures, kept as opaque bytes in memory, SQLite or PostgreSQL.
//!
//! Format 1 has two tables of `name` and `value`, where a value is an encoded `TensorSpec` or `Signature`. SQLite keeps
//! the format's number in `user_version`, and PostgreSQL in `tensormeta_format`. A third table holds the records of
//! models. It is added at the start if it is missing, and earlier releases ignore it.

mod backend;
mod error;
mod lane;
mod limits;
mod memory;
mod postgres;
mod rows;
mod snapshot;
mod sqlite;
mod url;

use std::ops::ControlFlow;
use std::sync::Arc;

pub(crate) use error::StoreError;
pub(crate) use limits::{MAX_FETCH_BYTES, MAX_NAME_BYTES};
pub(crate) use memory::MAX_MEMORY_BYTES;
pub(crate) use rows::{Batch, Import, NameRange, Row, SharedRow, Table};
pub(crate) use snapshot::{Snapshot, StoredNames};
pub(crate) use url::StoreUrl;

use backend::{Backend, IfMissing};
use error::Result;
use lane::Lane;
use rows::Key;

/// The most that a fetch reads on the caller's own thread.
const QUICK_NAMES: usize = 64;
const QUICK_BYTES: usize = 256 << 10;

/// Calls of each kind that run at once. The kinds queue apart, so that slow ones cannot hold up quick ones.
const FETCHES: usize = 8;
const PAGES: usize = 2;
const SCANS: usize = 2;
const WRITES: usize = 4;

/// A handle to one store, which any thread and any runtime may use. No call blocks the caller's thread.
#[derive(Clone)]
pub(crate) struct Store {
    backend: Arc<dyn Backend>,
    lanes: Arc<Lanes>,
}

struct Lanes {
    fetches: Lane,
    pages: Lane,
    scans: Lane,
    writes: Lane,
}

impl Store {
    /// Opens the store, and creates its tables if it is empty. This blocks, so call it outside a runtime.
    pub(crate) fn open(url: &StoreUrl) -> Result<Self> {
        Self::open_or(url, IfMissing::Create)
    }

    /// Like `open`, for one who only reads, and would take a mistyped location for an empty store.
    pub(crate) fn open_existing(url: &StoreUrl) -> Result<Self> {
        Self::open_or(url, IfMissing::Fail)
    }

    fn open_or(url: &StoreUrl, if_missing: IfMissing) -> Result<Self> {
        let backend: Arc<dyn Backend> = match url {
            StoreUrl::Memory => Arc::new(memory::Memory::default()),
            StoreUrl::Sqlite(path) => Arc::new(sqlite::Sqlite::open(path, if_missing)?),
            StoreUrl::Postgres(settings) => Arc::new(postgres::Postgres::open(settings, if_missing)?),
        };
        let lanes = Lanes {
            fetches: Lane::new(FETCHES),
            pages: Lane::new(PAGES),
            scans: Lane::new(SCANS),
            writes: Lane::new(WRITES),
        };
        Ok(Self { backend, lanes: Arc::new(lanes) })
    }

    /// Reads all the names as of one instant. A name that is not stored is absent from the snapshot.
    pub(crate) async fn fetch(&self, names: &StoredNames<'_>) -> Result<Snapshot> {
        if names.is_empty() {
            return Ok(Snapshot::default());
        }
        // Moving to another thread costs more than a small read. If the read fails here, it is tried again there.
        if names.len() <= QUICK_NAMES {
            let mut snapshot = Snapshot::with_room(QUICK_BYTES);
            if let Some(Ok(())) = self.backend.fetch_without_waiting(&distinct(names.keys()), &mut snapshot) {
                return Ok(snapshot);
            }
        }
        let keys: Vec<_> = names.keys().map(|(table, name)| (table, name.to_owned())).collect();
        self.run(&self.lanes.fetches, move |backend| {
            let mut snapshot = Snapshot::with_room(MAX_FETCH_BYTES);
            backend.fetch(&distinct(keys.iter().map(|(table, name)| (*table, name.as_str()))), &mut snapshot)?;
            Ok(snapshot)
        })
        .await
    }

    /// Folds the tensors of one instant into `state` in byte order of their names, on another thread,
    /// until `visit` breaks or fails, or this future is dropped.
    pub(crate) async fn scan_tensors<S: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        names: NameRange,
        limit: Option<u32>,
        mut state: S,
        mut visit: impl FnMut(&mut S, &str, &[u8]) -> Result<ControlFlow<()>, E> + Send + 'static,
    ) -> Result<S, E> {
        let lane = if limit.is_some() { &self.lanes.pages } else { &self.lanes.scans };
        // This future owns `waiting`, so the scanning thread can tell when the future has been dropped.
        let waiting = Arc::new(());
        let caller = Arc::downgrade(&waiting);
        self.run(lane, move |backend| {
            let mut failure = None;
            backend.scan_tensors(&names, limit, &mut |name, value| {
                if caller.strong_count() == 0 {
                    return ControlFlow::Break(());
                }
                visit(&mut state, name, value).unwrap_or_else(|error| {
                    failure = Some(error);
                    ControlFlow::Break(())
                })
            })?;
            match failure {
                Some(error) => Ok(Err(error)),
                None => Ok(Ok(state)),
            }
        })
        .await?
    }

    /// The first `limit` names of signatures, in byte order.
    pub(crate) async fn list_signatures(&self, names: NameRange, limit: u32) -> Result<Vec<String>> {
        self.run(&self.lanes.pages, move |backend| backend.list_signatures(&names, limit)).await
    }

    /// Stores all of the batch or none.
    pub(crate) async fn create_tensors(&self, batch: Batch) -> Result<()> {
        self.run(&self.lanes.writes, move |backend| backend.create_tensors(&batch)).await
    }

    /// Stores a signature, replacing any that has the name.
    pub(crate) async fn put_signature(&self, row: Row) -> Result<()> {
        self.run(&self.lanes.writes, move |backend| backend.put_signature(&row)).await
    }

    /// Stores all of the import or none. `held` is dropped with its rows, which may be after the caller has left.
    pub(crate) async fn import(&self, import: Import, held: impl Send + 'static) -> Result<()> {
        self.run(&self.lanes.writes, move |backend| {
            let _held = held;
            backend.import(import)
        })
        .await
    }

    /// Deletes all of the range or none, and returns how many rows it held.
    pub(crate) async fn delete(&self, table: Table, names: NameRange) -> Result<u64> {
        self.run(&self.lanes.writes, move |backend| backend.delete(table, &names)).await
    }

    /// Waits for a write that is running, so call it outside a runtime.
    pub(crate) fn close(self) -> Result<()> {
        self.backend.close()
    }

    async fn run<T: Send + 'static>(
        &self,
        lane: &Lane,
        call: impl FnOnce(&dyn Backend) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let backend = Arc::clone(&self.backend);
        lane.run(move || call(backend.as_ref())).await
    }
}

fn distinct<'a>(keys: impl Iterator<Item = Key<'a>>) -> Vec<Key<'a>> {
    let mut keys: Vec<_> = keys.collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_scan_stops_when_its_caller_leaves() {
        let store = Store::open(&StoreUrl::Memory).unwrap();
        let rows = ["a", "b", "c"].map(|name| (name.into(), vec![])).into();
        store.create_tensors(Batch { rows, replaces: None, is_equivalent: |_, _| false }).await.unwrap();
        let (visit, visited) = mpsc::channel();
        let (go_on, pause) = mpsc::channel::<()>();
        let mut scan = Box::pin(store.scan_tensors(NameRange::with_prefix(""), None, (), move |(), name, _| {
            visit.send(name.to_owned()).unwrap();
            pause.recv().unwrap_err();
            Result::<_>::Ok(ControlFlow::Continue(()))
        }));
        assert_eq!(scan.as_mut().now_or_never(), None);
        assert_eq!(visited.recv().unwrap(), "a");
        drop(scan);
        drop(go_on);
        assert_eq!(visited.iter().count(), 0);
    }
}
