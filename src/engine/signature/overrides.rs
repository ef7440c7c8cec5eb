//! What a user knows about a model that its file does not say.

use std::collections::BTreeMap;

use crate::engine::symbolic::Declaration;

#[derive(Default)]
pub(crate) struct Overrides {
    /// Narrower ranges for symbols.
    pub symbols: Vec<Declaration>,
    /// Conditions on the symbols, as text.
    pub constraints: Vec<String>,
    /// Symbols that have one value.
    pub bindings: BTreeMap<String, i64>,
}
