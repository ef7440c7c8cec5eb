//! Where the tensors of a file have their data.

use std::collections::BTreeSet;

use super::error::{Problem, invalid};

/// Ranges of bytes that do not overlap. A header adds each as it is read, and so is refused at its first bad entry.
#[derive(Default)]
pub(super) struct Extents(BTreeSet<(u64, u64)>);

impl Extents {
    pub(super) fn add(&mut self, name: &str, start: u64, end: u64) -> Result<(), Problem> {
        if let Some((_, before)) = self.0.range(..=(start, end)).next_back().filter(|(_, before)| *before > start) {
            return invalid(format!("tensor `{name}` has the offset {start}, but the data before it ends at {before}"));
        }
        if let Some((after, _)) = self.0.range((start, end)..).next().filter(|(after, _)| *after < end) {
            return invalid(format!("tensor `{name}` ends at {end}, but the data after it has the offset {after}"));
        }
        self.0.insert((start, end));
        Ok(())
    }
}
