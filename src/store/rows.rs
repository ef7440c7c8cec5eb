//! What is written to a store, and how its names are addressed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{Result, StoreError};
use super::limits::MAX_NAME_BYTES;

/// Sorts before every character that a name may have.
const BEFORE_ANY_CHARACTER: &str = "\u{1}";

/// Each table has its own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Table {
    Tensors,
    Signatures,
    /// What an import keeps beside a model's tensors and signature. A row is named as the tensors' prefix is, with its
    /// slash, and whatever deletes a range of tensors deletes that range of models too.
    Models,
}

impl Table {
    /// What one row holds, for messages.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Tensors => "tensor",
            Self::Signatures => "signature",
            Self::Models => "model",
        }
    }
}

pub(super) type Key<'a> = (Table, &'a str);

pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) value: Vec<u8>,
}

/// Tensors to store in one step.
pub(crate) struct Batch {
    /// Sorted, so that two batches lock their common names in the same order.
    pub(crate) rows: BTreeMap<String, Vec<u8>>,
    /// Names to delete first. The range holds every name in `rows`.
    pub(crate) replaces: Option<NameRange>,
    /// Whether two different encodings mean the same tensor.
    pub(crate) is_equivalent: fn(&[u8], &[u8]) -> bool,
}

impl Batch {
    /// Accepts `stored` in place of the batch's own row of that name, if they mean the same.
    pub(super) fn check_stored(&self, name: &str, stored: &[u8]) -> Result<()> {
        match self.rows.get(name) {
            Some(value) if value != stored && !(self.is_equivalent)(value, stored) => {
                Err(StoreError::Conflict { name: name.to_owned(), stored: stored.to_vec(), given: value.clone() })
            }
            _ => Ok(()),
        }
    }
}

/// A name and a value, which the memory store keeps without a copy.
pub(crate) type SharedRow = (Arc<str>, Arc<[u8]>);

/// Tensors, signatures and models to store in one step.
pub(crate) struct Import {
    /// The tensors to delete first. The range holds every name in `tensors`.
    pub(crate) replaces: Option<NameRange>,
    /// Sorted, and distinct in their names.
    pub(crate) tensors: Vec<SharedRow>,
    pub(crate) signatures: BTreeMap<String, Vec<u8>>,
    pub(crate) models: BTreeMap<String, Vec<u8>>,
}

/// The names from `start` up to but not including `end`, in byte order. Unlike a pattern, a range has no
/// special characters.
pub(crate) struct NameRange {
    pub(super) start: String,
    pub(super) end: String,
}

impl NameRange {
    pub(crate) fn only(name: &str) -> Self {
        Self { start: name.to_owned(), end: [name, BEFORE_ANY_CHARACTER].concat() }
    }

    pub(crate) fn with_prefix(prefix: &str) -> Self {
        // The range ends at the prefix followed by more of the greatest character than any name has room for.
        let beyond = std::iter::repeat_n(char::MAX, MAX_NAME_BYTES / char::MAX.len_utf8() + 1);
        Self { start: prefix.to_owned(), end: prefix.chars().chain(beyond).collect() }
    }

    /// The part of the range that follows `name`.
    pub(crate) fn after(self, name: &str) -> Self {
        Self { start: Self::only(name).end.clamp(self.start, self.end.clone()), end: self.end }
    }

    pub(super) fn is_one_name(&self) -> bool {
        self.end.strip_prefix(&self.start) == Some(BEFORE_ANY_CHARACTER)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAME: &str = "[ a/%\u{e9}\u{d7ff}\u{10ffff}]{0,4}";

    fn holds(range: &NameRange, name: &str) -> bool {
        (range.start.as_str()..range.end.as_str()).contains(&name)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 2000, ..Default::default() })]

        #[test]
        fn ranges_agree_with_their_definitions(prefix in NAME, last in NAME, name in NAME) {
            prop_assert_eq!(holds(&NameRange::only(&last), &name), name == last);
            prop_assert_eq!(holds(&NameRange::with_prefix(&prefix), &name), name.starts_with(&prefix));
            let rest = NameRange::with_prefix(&prefix).after(&last);
            prop_assert_eq!(holds(&rest, &name), name.starts_with(&prefix) && name > last);
        }
    }

    #[test]
    fn the_empty_prefix_holds_the_last_possible_name() {
        assert!(holds(&NameRange::with_prefix(""), &"\u{10ffff}".repeat(MAX_NAME_BYTES / 4)));
    }
}
