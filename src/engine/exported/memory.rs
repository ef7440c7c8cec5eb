//! Which tensors share storage, so that a write through one changes what is known of the others.

use std::rc::Rc;

use super::values::Values;
use crate::engine::Context;

/// After more writes than this to a tensor's storage, its elements are unknown.
const MOST_WRITES: usize = 16;

/// A tensor: what was known of its elements when it was made, and the storage that it views.
#[derive(Clone)]
pub(super) struct Held<'a> {
    values: Rc<Values<'a>>,
    pub(super) storage: usize,
    /// How many of the storage's writes `values` already accounts for.
    writes_seen: usize,
}

#[derive(Default)]
struct Storage<'a> {
    /// The values that were written to it, in order. Each write may have replaced any of the elements.
    writes: Vec<Rc<Values<'a>>>,
    /// Other storages that this one may be an alias of, as a branch's result or an unknown op's may be.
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

    /// Records a write of these values, and returns the tensor that was written to.
    pub(super) fn write(&mut self, storage: usize, values: Rc<Values<'a>>) -> Held<'a> {
        self.storages[storage].writes.push(values.clone());
        if !self.storages[storage].may_be.is_empty() {
            self.lose(storage);
        }
        self.view(storage, values)
    }

    /// Gives up on the elements of a storage, and of every storage that it may be an alias of.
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
        let after_write = |values: Rc<Values<'a>>, written: &Rc<Values<'a>>| values.either(cx, written).map(Rc::new);
        if is_followed && let Some(values) = writes.iter().try_fold(held.values.clone(), after_write) {
            return values;
        }
        Rc::new(Values::any(held.values.dtype))
    }

    /// Whether a storage that this one may be an alias of has changed, or may be an alias in turn.
    fn may_be_changed(&self, storage: usize) -> bool {
        let others = &self.storages[storage].may_be;
        others.len() > MOST_WRITES
            || others.iter().any(|&other| self.is_changed(other) || !self.storages[other].may_be.is_empty())
    }
}
