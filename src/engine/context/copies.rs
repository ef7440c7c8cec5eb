//! Results that are a view at some sizes and a copy at others, as `reshape`'s can be. We give such a result a copy's
//! layout, and record the sizes at which that layout is right. An op that later depends on its strides or offset
//! assumes those sizes.

use super::history::PossibleCopy;
use super::state::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::Condition;

impl Context<'_> {
    /// Records that the buffer `copy` may really be a view of `source`. If `source` is itself only possibly a copy, its
    /// conditions are added to `holds`.
    pub(crate) fn note_possible_copy(&mut self, source: u32, copy: u32, mut holds: PossibleCopy) {
        let copies = &mut self.history_mut().possible_copies;
        if let Some(earlier) = copies.get(&source).cloned() {
            holds.has_its_strides = earlier.has_its_strides.clone().and(holds.has_its_strides);
            holds.has_its_offset =
                Condition::all([earlier.has_its_strides, earlier.has_its_offset, holds.has_its_offset]);
        }
        copies.insert(copy, holds);
    }

    /// Assumes that the strides of tensors in this buffer are right. An op calls this if its outcome depends on them.
    #[inline]
    pub(crate) fn reads_strides(&mut self, storage: u32) -> Result<()> {
        self.assume_of_copy(storage, |copy| &copy.has_its_strides)
    }

    /// Like `reads_strides`, for an op whose outcome depends on the offset too.
    #[inline]
    pub(crate) fn reads_offset(&mut self, storage: u32) -> Result<()> {
        self.reads_strides(storage)?;
        self.assume_of_copy(storage, |copy| &copy.has_its_offset)
    }

    #[inline]
    fn assume_of_copy(&mut self, storage: u32, pick: fn(&PossibleCopy) -> &Condition) -> Result<()> {
        let copy = self.history().and_then(|history| history.possible_copies.get(&storage));
        copy.map(pick).cloned().map_or(Ok(()), |holds| self.assume_form(holds))
    }
}
