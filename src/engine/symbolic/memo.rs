//! A cache of the prover's answers. Models repeat their layers, so the same questions recur.

use std::cell::{Cell, RefCell};
use std::hash::Hash;

use foldhash::HashMap;

use super::condition::Condition;
use crate::engine::error::Result;
use crate::engine::size::{Bounds, Function, Size};

/// A table is cleared when its total complexity passes this limit, which bounds its memory to about a megabyte.
const MOST_COMPLEXITY: u64 = 24_000;

/// Answers that hold until the facts change.
#[derive(Default)]
pub(super) struct Memo {
    pub refuted: Table<Condition, bool>,
    pub simplified: Table<Size, Size>,
    /// Deeply nested atoms, which are expensive to simplify, after one round of simplifying.
    pub nested: Table<Size, Size>,
    pub extrema: Table<(Function, Vec<Size>), Size>,
    pub bounds: Table<Size, Bounds>,
    pub exemplified: Table<Condition, bool>,
    /// A saved cache for proofs that use the same ranges but no facts.
    pub for_ranges_alone: Cell<Option<Box<Memo>>>,
}

pub(super) struct Table<K, V> {
    entries: RefCell<HashMap<K, V>>,
    complexity: Cell<u64>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { entries: RefCell::default(), complexity: Cell::new(0) }
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Table<K, V> {
    pub fn get_or_compute(&self, key: &K, complexity: u64, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(known) = self.entries.borrow().get(key) {
            return Ok(known.clone());
        }
        let value = compute()?;
        if self.complexity.get() > MOST_COMPLEXITY {
            self.entries.borrow_mut().clear();
            self.complexity.set(0);
        }
        self.complexity.update(|total| total + complexity);
        self.entries.borrow_mut().insert(key.clone(), value.clone());
        Ok(value)
    }
}
