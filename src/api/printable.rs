//! Users' text in a form that is safe to show.

use std::borrow::Cow;

/// Spells out control characters, and those that reorder or break a line. It uses JSON's escapes, so JSON keeps its
/// meaning too.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
