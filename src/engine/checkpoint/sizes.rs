//! The sizes that a request to a checkpoint has.

use crate::engine::{Overrides, Size};

pub(crate) const BATCH: &str = "batch";
/// All the tokens of a sequence, or the length of an encoder-decoder's source.
pub(crate) const SEQ: &str = "seq";
/// The tokens of `seq` that are there from the start.
pub(crate) const PROMPT: &str = "prompt";
/// All the tokens of an encoder-decoder's decoder.
pub(crate) const TARGET: &str = "target";

/// Which sizes have a symbol of their own. One that does not follows `seq`.
#[derive(Clone, Copy, Default)]
pub(crate) struct OptionalSizes {
    pub has_prompt: bool,
    pub has_target: bool,
}

/// The lengths of one run.
pub(super) struct Lengths {
    /// What the encoder reads.
    pub source: Size,
    /// What the decoder reads in its first step.
    pub prompt: Size,
    /// What the decoder has seen at its last step.
    pub total: Size,
}

pub(super) fn symbol(name: &str) -> Size {
    Size::symbol(name.into())
}

impl Overrides {
    /// Whether a range, a constraint or a binding is about this symbol.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let mut words = self.constraints.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        self.bindings.contains_key(name)
            || self.symbols.iter().any(|symbol| *symbol.name == *name)
            || words.any(|word| word == name)
    }
}
