//! Pieces of messages: lists, quoted user text and spelling hints.

use std::fmt::{self, Display};

/// The most characters of a user's text that a message repeats, or that a hint compares.
const MOST_CHARS: usize = 80;

/// Items with commas between them.
pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let separators = std::iter::once("").chain(std::iter::repeat(", "));
        separators.zip(items.clone()).try_for_each(|(separator, item)| write!(f, "{separator}{item}"))
    })
}

/// Items as in `[3, 1]`.
pub(crate) fn listed<T: Display>(items: &[T]) -> impl Display {
    fmt::from_fn(move |f| write!(f, "[{}]", joined(items)))
}

/// A count with its noun, as in `1 dimension` and `2 dimensions`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A user's text in quotes, cut short, with control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The known name that is nearest to `name`, and the edits between them.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    let short = |text: &str| text.chars().take(MOST_CHARS).collect::<String>().to_ascii_lowercase();
    let name = short(name);
    // A hint is a courtesy, so a huge scope is not searched to its end.
    let distances = known.into_iter().take(256).map(|other| {
        let edits = strsim::osa_distance(&name, &short(other));
        // Leaving off the end, as in `start` for `start_dim`, is a small slip however long the end is.
        (if name.len() > 3 && other.starts_with(&name) { edits.min(2) } else { edits }, other)
    });
    distances.min_by_key(|&(distance, _)| distance)
}

/// `; did you mean "view"?` if a known name is close enough to be a slip, else nothing.
pub(crate) fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(name, known) {
        Some((distance, other)) if distance * 2 <= name.len() => format!("; did you mean {}?", quoted(other)),
        _ => String::new(),
    }
}
