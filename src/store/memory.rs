//! A store that lasts as long as the process.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::backend::{Backend, Visit};
use super::error::{Result, StoreError};
use super::rows::{Batch, Import, Key, NameRange, Row, Table};
use super::snapshot::Snapshot;

/// Bytes that the memory store holds, as `footprint` counts them.
pub(crate) const MAX_MEMORY_BYTES: usize = 256 << 20;

/// A row's share of the tree, and the headers of its two allocations.
const ROW_OVERHEAD: usize = 128;

#[derive(Default)]
pub(super) struct Memory(RwLock<Contents>);

#[derive(Default)]
struct Contents {
    tables: [BTreeMap<Arc<str>, Arc<[u8]>>; 3],
    bytes: usize,
}

fn footprint(name: &str, value: &[u8]) -> usize {
    name.len() + value.len() + ROW_OVERHEAD
}

fn check_room(bytes: usize) -> Result<()> {
    if bytes > MAX_MEMORY_BYTES {
        return Err(StoreError::Full(format!(
            "this write would bring it to {bytes} bytes, and the memory store holds {MAX_MEMORY_BYTES}; \
                 delete something, or serve with --store sqlite:PATH"
        )));
    }
    Ok(())
}

impl Contents {
    fn get(&self, (table, name): Key) -> Option<&Arc<[u8]>> {
        self.tables[table as usize].get(name)
    }

    fn range(&self, table: Table, names: &NameRange) -> impl Iterator<Item = (&Arc<str>, &Arc<[u8]>)> {
        let bounds = (Bound::Included(names.start.as_str()), Bound::Excluded(names.end.as_str()));
        self.tables[table as usize].range::<str, _>(bounds)
    }

    fn fetch(&self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        for &key in keys {
            if let Some(value) = self.get(key) {
                snapshot.add(key, value.clone())?;
            }
        }
        Ok(())
    }

    /// Deletes a range and adds rows whose names are free after that, unless the result would not fit.
    fn replace(&mut self, table: Table, deleted: Option<&NameRange>, added: &[(&String, &Vec<u8>)]) -> Result<u64> {
        let range = deleted;
        let deleted = || range.into_iter().flat_map(|names| self.range(table, names));
        let freed: usize = deleted().map(|(name, value)| footprint(name, value)).sum();
        let bytes = self.bytes - freed + added.iter().map(|(name, value)| footprint(name, value)).sum::<usize>();
        check_room(bytes)?;
        let deleted: Vec<_> = deleted().map(|(name, _)| Arc::clone(name)).collect();
        let rows = &mut self.tables[table as usize];
        for name in &deleted {
            rows.remove(name);
        }
        rows.extend(added.iter().map(|(name, value)| (name.as_str().into(), value.as_slice().into())));
        self.bytes = bytes;
        if table == Table::Tensors {
            self.replace(Table::Models, range, &[])?;
        }
        Ok(deleted.len() as u64)
    }
}

impl Memory {
    fn read(&self) -> RwLockReadGuard<'_, Contents> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Contents> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend for Memory {
    fn fetch(&self, keys: &[Key], snapshot: &mut Snapshot) -> Result<()> {
        self.read().fetch(keys, snapshot)
    }

    fn fetch_without_waiting(&self, keys: &[Key], snapshot: &mut Snapshot) -> Option<Result<()>> {
        Some(self.0.try_read().ok()?.fetch(keys, snapshot))
    }

    fn scan_tensors(&self, names: &NameRange, limit: Option<u32>, visit: Visit) -> Result<()> {
        // Visiting is slow, so it works on shared pointers and leaves the lock free.
        let limit = limit.map_or(usize::MAX, |limit| limit as usize);
        let share = |(name, value)| (Arc::clone(name), Arc::clone(value));
        let contents = self.read();
        let rows: Vec<(Arc<str>, Arc<[u8]>)> = contents.range(Table::Tensors, names).take(limit).map(share).collect();
        drop(contents);
        for (name, value) in &rows {
            if visit(name, value).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn list_signatures(&self, names: &NameRange, limit: u32) -> Result<Vec<String>> {
        Ok(self.read().range(Table::Signatures, names).take(limit as usize).map(|(name, _)| name.to_string()).collect())
    }

    fn create_tensors(&self, batch: &Batch) -> Result<()> {
        let mut contents = self.write();
        let mut added = Vec::new();
        for (name, value) in &batch.rows {
            match contents.get((Table::Tensors, name)) {
                Some(stored) if batch.replaces.is_none() => batch.check_stored(name, stored)?,
                _ => added.push((name, value)),
            }
        }
        contents.replace(Table::Tensors, batch.replaces.as_ref(), &added).map(drop)
    }

    fn put_signature(&self, Row { name, value }: &Row) -> Result<()> {
        self.write().replace(Table::Signatures, Some(&NameRange::only(name)), &[(name, value)]).map(drop)
    }

    fn import(&self, Import { replaces, tensors, signatures, models }: Import) -> Result<()> {
        // The new tree is built before the lock is taken, and the old one is dropped after, so that readers wait less.
        let tensor_bytes: usize = tensors.iter().map(|(name, value)| footprint(name, value)).sum();
        let other_bytes: usize = signatures.iter().chain(&models).map(|(name, value)| footprint(name, value)).sum();
        let mut tensors = BTreeMap::from_iter(tensors);
        let mut contents = self.write();
        let old_tensors = replaces.iter().flat_map(|names| contents.range(Table::Tensors, names));
        let old_signatures =
            signatures.keys().filter_map(|name| contents.tables[Table::Signatures as usize].get_key_value(&**name));
        let in_range = replaces.iter().flat_map(|names| contents.range(Table::Models, names));
        let of_same_name =
            models.keys().filter_map(|name| contents.tables[Table::Models as usize].get_key_value(&**name));
        let old_models: BTreeMap<_, _> =
            in_range.chain(of_same_name).map(|(name, value)| (name.clone(), value.clone())).collect();
        let freed: usize =
            old_tensors.chain(old_signatures).chain(&old_models).map(|(name, value)| footprint(name, value)).sum();
        let bytes = contents.bytes - freed + tensor_bytes + other_bytes;
        check_room(bytes)?;
        contents.bytes = bytes;
        contents.tables[Table::Signatures as usize]
            .extend(signatures.into_iter().map(|(name, value)| (name.into(), value.into())));
        let stored_models = &mut contents.tables[Table::Models as usize];
        old_models.keys().for_each(|name| drop(stored_models.remove(name)));
        stored_models.extend(models.into_iter().map(|(name, value)| (name.into(), value.into())));
        // An import that replaces no range has no tensors.
        let Some(names) = replaces else { return Ok(()) };
        let rows = &mut contents.tables[Table::Tensors as usize];
        let mut later = rows.split_off(&*names.end);
        let replaced = rows.split_off(&*names.start);
        rows.append(&mut tensors);
        rows.append(&mut later);
        drop(contents);
        drop(replaced);
        Ok(())
    }

    fn delete(&self, table: Table, names: &NameRange) -> Result<u64> {
        self.write().replace(table, Some(names), &[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_past_the_cap_changes_nothing_and_deleting_makes_room() {
        let quarters = |names: &[&str], replaces: Option<&str>| Batch {
            rows: names.iter().map(|name| (name.to_string(), vec![0; MAX_MEMORY_BYTES / 4])).collect(),
            replaces: replaces.map(NameRange::with_prefix),
            is_equivalent: |_, _| false,
        };
        let memory = Memory::default();
        let names = || memory.read().tables[0].keys().map(|name| name.to_string()).collect::<Vec<_>>();
        memory.create_tensors(&quarters(&["a/1", "b/1", "b/2"], None)).unwrap();
        assert!(matches!(memory.create_tensors(&quarters(&["c/1"], None)), Err(StoreError::Full(_))));
        assert!(matches!(memory.create_tensors(&quarters(&["a/2", "a/3"], Some("a/"))), Err(StoreError::Full(_))));
        assert_eq!(names(), ["a/1", "b/1", "b/2"]);

        memory.create_tensors(&quarters(&["a/1"], None)).unwrap();
        memory.create_tensors(&quarters(&["a/2"], Some("a/"))).unwrap();
        assert_eq!(memory.delete(Table::Tensors, &NameRange::only("b/1")), Ok(1));
        memory.create_tensors(&quarters(&["c/1"], None)).unwrap();
        assert_eq!(names(), ["a/2", "b/2", "c/1"]);
    }
}
