//! Reading rows by name.

use rusqlite::Connection;

use crate::store::error::Result;
use crate::store::rows::{Key, Table};
use crate::store::snapshot::Snapshot;

/// Adds to `snapshot` those of `keys` that exist, all as of one instant.
pub(super) fn fetch(connection: &Connection, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
    // A single statement is a transaction by itself. Dropping the transaction ends it.
    let _transaction = if keys.len() > 1 { Some(connection.unchecked_transaction()?) } else { None };
    for &key in keys {
        with_value(connection, key, |value| snapshot.add(key, value))?;
    }
    Ok(())
}

/// Passes the row's value to `take`, if the row exists.
pub(super) fn with_value(
    connection: &Connection,
    (table, name): Key,
    take: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut select = connection.prepare_cached(match table {
        Table::Tensors => "SELECT value FROM tensors WHERE name = ?",
        Table::Signatures => "SELECT value FROM signatures WHERE name = ?",
        Table::Models => "SELECT value FROM models WHERE name = ?",
    })?;
    let mut rows = select.query([name])?;
    match rows.next()? {
        Some(row) => take(row.get_ref(0)?.as_blob()?),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::sqlite::file;

    /// The bytes of the named signatures, one after another.
    fn signatures(reader: &Connection, names: &[&str]) -> Vec<u8> {
        let keys: Vec<_> = names.iter().map(|name| (Table::Signatures, *name)).collect();
        let mut snapshot = Snapshot::with_room(usize::MAX);
        fetch(reader, &keys, &mut snapshot).unwrap();
        names.iter().filter_map(|name| snapshot.signature(name)).flat_map(|row| row.to_vec()).collect()
    }

    fn put_both(writer: &Connection, version: u8) {
        writer.execute("INSERT OR REPLACE INTO signatures VALUES ('a', ?1), ('b', ?1)", [[version]]).unwrap();
    }

    #[test]
    fn a_fetch_sees_every_earlier_commit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let writer = file::open_writer(&path).unwrap();
        let reader = file::open_reader(&path).unwrap();
        for version in 1..4 {
            put_both(&writer, version);
            assert_eq!(signatures(&reader, &["a"]), [version]);
            assert_eq!(signatures(&reader, &["a", "b"]), [version, version]);
        }
        writer.execute("DELETE FROM signatures WHERE name = 'a'", []).unwrap();
        assert_eq!(signatures(&reader, &["a", "b"]), [3]);
    }

    #[test]
    fn a_fetch_never_mixes_two_commits() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let writer = file::open_writer(&path).unwrap();
        writer.pragma_update(None, "synchronous", "OFF").unwrap();
        let reader = file::open_reader(&path).unwrap();
        put_both(&writer, 0);
        let writing = std::thread::spawn(move || (1..=u8::MAX).for_each(|version| put_both(&writer, version)));
        while !writing.is_finished() {
            let versions = signatures(&reader, &["a", "b"]);
            assert_eq!(versions[0], versions[1]);
        }
        writing.join().unwrap();
    }
}
