//! Names for sizes that a file leaves without one.

use super::scope::is_symbol_name;
use crate::engine::limits::MAX_SYMBOL_BYTES;
use crate::engine::size::Name;

/// A valid name that says where the symbol stands, such as `x_dim2` for the owner `x` and the place `_dim2`.
pub(crate) fn name_after(owner: &str, place: &str, is_taken: impl Fn(&str) -> bool) -> Name {
    let words: Vec<_> = owner.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = words.join("_").chars().take(MAX_SYMBOL_BYTES / 2).collect::<String>() + place;
    let stem = if is_symbol_name(&stem) && !stem.starts_with('_') { stem } else { format!("dim_{stem}") };
    let numbered = (2..).map(|copy| format!("{stem}_{copy}"));
    std::iter::once(stem.clone()).chain(numbered).find(|name| !is_taken(name)).unwrap_or(stem.clone()).into()
}
