//! Which tensors share storage, so that a write through one changes what is known of the others.

use std::rc::Rc;

use super::values::Values;
use crate::engine::Context;

/// Writes since a tensor was made, past which its elements are unknown.
const MOST_WRITES: usize = 16;

#[derive(Clone)]
pub(super) struct Held<'a> {
    values: Rc<Values<'a>>,
    pub(super) storage: usize,
    /// How many of the storage's writes `values` takes in.
    writes_seen: usize,
}

#[derive(Default)]
struct Storage<'a> {
    /// Each may have replaced any of the elements.
    writes: Vec<Rc<Values<'a>>>,
    /// Storages that it may really be.
    may_be: Vec<usize>,
    /// Whether anything may be written to it at any time.
    is_lost: bool,
}

#[derive(Default)]
pub(super) struct Memory<'a> {
    storages: Vec<Storage<'a>>,
}

impl<'a> Memory<'a> {
    pub(super) fn allocate(&mut self, values: Rc<Values<'a>>, may_be: Vec<usize>) -> Held<'a> {
        self.storages.push(Storage { may_be, ..Storage::default() });
        self.view(self.storages.len() - 1, values)
    }

    pub(super) fn view(&self, storage: usize, values: Rc<Values<'a>>) -> Held<'a> {
        Held { values, storage, writes_seen: self.storages[storage].writes.len() }
    }

    /// Gives the tensor that was written to, which now has these values.
    pub(super) fn write(&mut self, storage: usize, values: Rc<Values<'a>>) -> Held<'a> {
        self.storages[storage].writes.push(values.clone());
        if !self.storages[storage].may_be.is_empty() {
            self.lose(storage);
        }
        self.view(storage, values)
    }

    pub(super) fn lose(&mut self, storage: usize) {
        let mut waiting = vec![storage];
        while let Some(storage) = waiting.pop() {
            self.storages[storage].is_lost = true;
            waiting.append(&mut self.storages[storage].may_be);
        }
    }

    pub(super) fn is_changed(&self, storage: usize) -> bool {
        self.storages[storage].is_lost || !self.storages[storage].writes.is_empty()
    }

    /// The tensor's elements as they are now.
    pub(super) fn read(&self, cx: &Context, held: &Held<'a>) -> Rc<Values<'a>> {
        let storage = &self.storages[held.storage];
        let writes = &storage.writes[held.writes_seen..];
        let is_followed = !storage.is_lost && writes.len() <= MOST_WRITES && !self.may_be_changed(held.storage);
        let take_in = |values: Rc<Values<'a>>, written: &Rc<Values<'a>>| values.either(cx, written).map(Rc::new);
        let known = is_followed.then(|| writes.iter().try_fold(held.values.clone(), take_in)).flatten();
        known.unwrap_or_else(|| Rc::new(Values::any(held.values.dtype)))
    }

    /// Whether a storage that this one may be is changed, or may itself be another.
    fn may_be_changed(&self, storage: usize) -> bool {
        let others = &self.storages[storage].may_be;
        others.len() > MOST_WRITES
            || others.iter().any(|&other| self.is_changed(other) || !self.storages[other].may_be.is_empty())
    }
}
