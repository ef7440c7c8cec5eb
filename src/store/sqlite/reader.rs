//! A connection that reads, and takes signatures from the cache until the database changes.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use quick_cache::unsync::Cache;
use rusqlite::Connection;
use smallvec::SmallVec;

use super::file;
use super::signature_cache::SignatureCache;
use crate::store::error::Result;
use crate::store::rows::{Key, Table};
use crate::store::snapshot::Snapshot;

/// Signatures that one reader remembers to be current.
const MAX_CURRENT_IDS: usize = 8192;

pub(super) struct Reader {
    pub(super) connection: Connection,
    signatures: Arc<SignatureCache>,
    /// Ids of the cached rows that this connection has read at `version`.
    current_ids: Cache<u64, ()>,
    /// SQLite's `data_version`, which each connection counts by itself. Any commit changes it, by any process.
    version: Option<i64>,
    /// The database still had that version at this time.
    confirmed: Instant,
}

impl Reader {
    pub(super) fn open(path: &Path, signatures: Arc<SignatureCache>) -> Result<Self> {
        let connection = file::open_reader(path)?;
        let current_ids = Cache::new(MAX_CURRENT_IDS);
        Ok(Self { connection, signatures, current_ids, version: None, confirmed: Instant::now() })
    }

    /// Reads as of one instant, no earlier than `asked`. So calls that arrived together share one look at the file.
    pub(super) fn fetch(&mut self, keys: &[Key], asked: Instant, snapshot: &mut Snapshot) -> Result<()> {
        let cached: Option<SmallVec<[_; 1]>> = keys.iter().map(|&key| self.cached(key)).collect();
        match cached {
            Some(rows) if self.confirmed > asked || self.confirm_version()? => {
                keys.iter().zip(rows).try_for_each(|(&key, row)| snapshot.add(key, row))
            }
            _ => self.read(keys, snapshot),
        }
    }

    /// The row as of `version`, if the cache has it.
    fn cached(&self, (table, name): Key) -> Option<Arc<[u8]>> {
        let row = (table == Table::Signatures).then(|| self.signatures.get(name))??;
        self.current_ids.get(&row.id).map(|()| row.bytes)
    }

    fn read(&mut self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        // One statement is a transaction by itself.
        if let [key @ (Table::Tensors, _)] = keys {
            return self.add(*key, snapshot);
        }
        // The version is read in the same transaction, so that cached rows and new ones are of one instant.
        self.connection.execute_batch("BEGIN")?;
        let outcome = self.confirm_version().and_then(|_| keys.iter().try_for_each(|&key| self.add(key, snapshot)));
        outcome.and(self.connection.execute_batch("ROLLBACK").map_err(Into::into))
    }

    /// Whether the database is as it was. If not, no cached row counts as current any more.
    fn confirm_version(&mut self) -> Result<bool> {
        let before = Instant::now();
        let version = Some(self.connection.prepare_cached("PRAGMA data_version")?.query_one([], |row| row.get(0))?);
        let is_same = version == self.version;
        if !is_same {
            self.current_ids.clear();
        }
        (self.version, self.confirmed) = (version, before);
        Ok(is_same)
    }

    fn add(&mut self, key @ (table, name): Key, snapshot: &mut Snapshot) -> Result<()> {
        if table == Table::Tensors {
            return with_value(&self.connection, key, |value| snapshot.add(key, value));
        }
        if let Some(row) = self.cached(key) {
            return snapshot.add(key, row);
        }
        with_value(&self.connection, key, |value| {
            let row = self.signatures.intern(name, value);
            self.current_ids.insert(row.id, ());
            snapshot.add(key, row.bytes)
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
        let (writer, [mut reader, _]) = writer_and_two_readers(folder.path());
        let put = |version: u8| {
            let both = "INSERT OR REPLACE INTO signatures VALUES ('a', ?1), ('b', ?1)";
            writer.execute(both, [[version]]).unwrap();
        };
        put(1);
        let mut fetch = |names: &[&str], asked| rows(&mut reader, names, asked).concat();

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

    fn rows(reader: &mut Reader, names: &[impl AsRef<str>], asked: Instant) -> Vec<Arc<[u8]>> {
        let keys: Vec<_> = names.iter().map(|name| (Table::Signatures, name.as_ref())).collect();
        let mut snapshot = Snapshot::with_room(usize::MAX);
        reader.fetch(&keys, asked, &mut snapshot).unwrap();
        keys.iter().filter_map(|(_, name)| snapshot.signature(name).cloned()).collect()
    }

    fn writer_and_two_readers(folder: &Path) -> (Connection, [Reader; 2]) {
        let path = folder.join("store.db");
        let cache = Arc::new(SignatureCache::new());
        (file::open_writer(&path).unwrap(), [(); 2].map(|()| Reader::open(&path, cache.clone()).unwrap()))
    }

    #[test]
    fn fifty_large_signatures_have_one_copy_across_readers_and_other_writes() {
        let folder = tempfile::tempdir().unwrap();
        let (writer, [mut first, mut second]) = writer_and_two_readers(folder.path());
        let put = |name: &str| writer.execute("INSERT INTO signatures VALUES (?, zeroblob(100000))", [name]).unwrap();
        let names: Vec<_> = (0..50).map(|index| format!("decoder {index}")).collect();
        for name in &names {
            put(name);
        }
        let before = rows(&mut first, &names, Instant::now());
        assert!(names.iter().all(|name| first.cached((Table::Signatures, name)).is_some()));
        put("another");
        for reader in [&mut second, &mut first] {
            let after = rows(reader, &names, Instant::now());
            assert_eq!((before.len(), after.len()), (50, 50));
            assert!(before.iter().zip(&after).all(|(before, after)| Arc::ptr_eq(before, after)));
        }
    }

    #[test]
    fn a_row_that_another_reader_cached_is_not_mixed_with_those_of_an_earlier_instant() {
        let folder = tempfile::tempdir().unwrap();
        let (writer, [mut first, mut second]) = writer_and_two_readers(folder.path());
        let put = |version: u8| {
            writer.execute("INSERT OR REPLACE INTO signatures VALUES ('a', ?1), ('b', ?1)", [[version]]).unwrap();
        };
        put(1);
        let early = Instant::now();
        assert_eq!(rows(&mut first, &["a", "b"], early).concat(), [1, 1]);
        put(2);
        assert_eq!(rows(&mut second, &["a"], early).concat(), [2]);
        assert_eq!(rows(&mut first, &["a", "b"], early).concat(), [2, 2]);
    }
}
