//! A connection that reads, and keeps the signatures that it has read until the database changes.
//!
//! Reading a signature costs as much as checking a request against it, and a gateway asks for the same few all day.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use rusqlite::Connection;

use super::file;
use crate::store::error::Result;
use crate::store::rows::{Key, Table};
use crate::store::snapshot::Snapshot;

/// For each reader. SQLite gives it as much again for pages, but reads a large row from the file every time.
const KEPT_BYTES: u64 = 2 << 20;

pub(super) struct Reader {
    pub(super) connection: Connection,
    signatures: Cache<String, Arc<[u8]>, ByLength>,
    /// The `data_version` that the signatures belong to. Any commit changes it, by this process or another.
    version: Option<i64>,
    /// The database still had that version at this time.
    confirmed: Instant,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<String, Arc<[u8]>> for ByLength {
    fn weight(&self, name: &String, row: &Arc<[u8]>) -> u64 {
        const ENTRY_BYTES: usize = 128;
        (ENTRY_BYTES + name.len() + row.len()) as u64
    }
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let signatures = Cache::with_weighter(KEPT_BYTES, ByLength);
        Ok(Self { connection: file::open_reader(path)?, signatures, version: None, confirmed: Instant::now() })
    }

    /// Reads as of one instant, no earlier than `asked`. So calls that arrived together share one look at the file.
    pub(super) fn fetch(&mut self, keys: &[Key], asked: Instant, snapshot: &mut Snapshot) -> Result<()> {
        let is_kept = |&(table, name): &Key| table == Table::Signatures && self.signatures.contains_key(name);
        if keys.iter().all(is_kept) {
            let is_current = self.confirmed > asked || self.confirm_version()?;
            if is_current {
                return keys.iter().try_for_each(|&key| self.add(key, snapshot));
            }
        }
        self.read(keys, snapshot)
    }

    fn read(&mut self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        // One statement is a transaction by itself.
        if let [key @ (Table::Tensors, _)] = keys {
            return self.add(*key, snapshot);
        }
        // The version is read in the same transaction, so that kept rows and new ones are of one instant.
        self.connection.execute_batch("BEGIN")?;
        let outcome = self.confirm_version().and_then(|_| keys.iter().try_for_each(|&key| self.add(key, snapshot)));
        outcome.and(self.connection.execute_batch("ROLLBACK").map_err(Into::into))
    }

    /// Whether the database is as it was. If not, the signatures are forgotten.
    fn confirm_version(&mut self) -> Result<bool> {
        let before = Instant::now();
        let version = Some(self.connection.prepare_cached("PRAGMA data_version")?.query_one([], |row| row.get(0))?);
        let is_same = version == self.version;
        if !is_same {
            self.signatures.clear();
        }
        (self.version, self.confirmed) = (version, before);
        Ok(is_same)
    }

    fn add(&mut self, key @ (table, name): Key, snapshot: &mut Snapshot) -> Result<()> {
        if table == Table::Tensors {
            return with_value(&self.connection, key, |value| snapshot.add(key, value));
        }
        if let Some(row) = self.signatures.get(name) {
            return snapshot.add(key, row.clone());
        }
        with_value(&self.connection, key, |value| {
            let row = Arc::<[u8]>::from(value);
            self.signatures.insert(name.to_owned(), row.clone());
            snapshot.add(key, row)
        })
    }
}

pub(super) fn with_value(
    connection: &Connection,
    (table, name): Key,
    take: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut select = connection.prepare_cached(match table {
        Table::Tensors => "SELECT value FROM tensors WHERE name = ?",
        Table::Signatures => "SELECT value FROM signatures WHERE name = ?",
    })?;
    let mut rows = select.query([name])?;
    rows.next()?.map_or(Ok(()), |row| take(row.get_ref(0)?.as_blob()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetch_sees_every_commit_from_before_it_was_asked_for_and_only_one_instant() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let writer = file::open_writer(&path).unwrap();
        let put = |version: u8| {
            let both = "INSERT OR REPLACE INTO signatures VALUES ('a', ?1), ('b', ?1)";
            writer.execute(both, [[version]]).unwrap();
        };
        put(1);
        let mut reader = Reader::open(&path).unwrap();
        let mut fetch = |names: &[&str], asked| {
            let keys: Vec<_> = names.iter().map(|name| (Table::Signatures, *name)).collect();
            let mut snapshot = Snapshot::with_room(100);
            reader.fetch(&keys, asked, &mut snapshot).unwrap();
            names.iter().filter_map(|name| Some(snapshot.signature(name)?[0])).collect::<Vec<_>>()
        };

        let early = Instant::now();
        assert_eq!(fetch(&["a"], early), [1]);
        put(2);
        assert_eq!(fetch(&["a"], early), [1], "the first look serves a call that was already waiting");
        assert_eq!(fetch(&["a", "b"], early), [2, 2]);
        put(3);
        assert_eq!(fetch(&["b"], Instant::now()), [3]);
        assert_eq!(fetch(&["a"], early), [3]);
        writer.execute("DELETE FROM signatures WHERE name = 'a'", []).unwrap();
        assert_eq!(fetch(&["a", "b"], Instant::now()), [3]);
    }
}
