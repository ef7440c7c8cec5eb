//! An op that copies only when it must is given its copy's layout. Findings say where what is read from that holds.

use super::history::PossibleCopy;
use super::state::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::Condition;

impl Context<'_> {
    /// Notes that the buffer `copy` may really be `source`, which may itself be such a buffer.
    pub(crate) fn note_possible_copy(&mut self, source: u32, copy: u32, mut holds: PossibleCopy) {
        let copies = &mut self.history_mut().possible_copies;
        if let Some(earlier) = copies.get(&source).cloned() {
            holds.has_its_strides = earlier.has_its_strides.clone().and(holds.has_its_strides);
            holds.has_its_offset =
                Condition::all([earlier.has_its_strides, earlier.has_its_offset, holds.has_its_offset]);
        }
        copies.insert(copy, holds);
    }

    /// For an op whose outcome hangs on the strides of a tensor in this buffer.
    #[inline]
    pub(crate) fn reads_strides(&mut self, storage: u32) -> Result<()> {
        self.assume_of_copy(storage, |copy| &copy.has_its_strides)
    }

    /// Likewise, for its offset.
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
