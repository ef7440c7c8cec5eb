//! The stored names that a request mentions, and what they held at one instant.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{Result, StoreError};
use super::limits::MAX_NAME_BYTES;
use super::rows::{Key, Table};

/// Names to fetch. They may repeat, and need not be valid.
#[derive(Debug, Default)]
pub(crate) struct StoredNames<'a> {
    pub(crate) tensors: Vec<&'a str>,
    pub(crate) signatures: Vec<&'a str>,
    pub(crate) models: Vec<&'a str>,
}

impl<'a> StoredNames<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn len(&self) -> usize {
        self.tensors.len() + self.signatures.len() + self.models.len()
    }

    /// Leaves out names that cannot be stored: a NUL would make PostgreSQL refuse the other names too.
    pub(super) fn keys(&self) -> impl Iterator<Item = Key<'a>> {
        let tensors = self.tensors.iter().map(|name| (Table::Tensors, *name));
        let signatures = self.signatures.iter().map(|name| (Table::Signatures, *name));
        let models = self.models.iter().map(|name| (Table::Models, *name));
        // A model's row has a slash after its name.
        tensors
            .chain(signatures)
            .chain(models)
            .filter(|(_, name)| name.len() <= MAX_NAME_BYTES + 1 && !name.contains('\0'))
    }
}

/// Encoded tensors, signatures and models by name.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    tables: [BTreeMap<Box<str>, Arc<[u8]>>; 3],
    /// How many more bytes of values may be added.
    room: usize,
}

impl Snapshot {
    pub(crate) fn tensor(&self, name: &str) -> Option<&Arc<[u8]>> {
        self.tables[Table::Tensors as usize].get(name)
    }

    pub(crate) fn signature(&self, name: &str) -> Option<&Arc<[u8]>> {
        self.tables[Table::Signatures as usize].get(name)
    }

    pub(crate) fn model(&self, name: &str) -> Option<&Arc<[u8]>> {
        self.tables[Table::Models as usize].get(name)
    }

    pub(super) fn with_room(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    pub(super) fn add(&mut self, (table, name): Key, value: impl Into<Arc<[u8]>>) -> Result<()> {
        let value = value.into();
        self.room = self.room.checked_sub(value.len()).ok_or(StoreError::FetchTooLarge)?;
        self.tables[table as usize].insert(name.into(), value);
        Ok(())
    }
}
