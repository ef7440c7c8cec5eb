//! Pieces of messages: lists, quoted user text and spelling hints.

use std::fmt::{self, Display};

/// The most characters of a user's text that a message repeats.
const MOST_CHARS: usize = 80;
/// The most pairs of characters that one hint compares. That is enough for all ops or dtypes.
const MOST_COMPARISONS: usize = 20_000;
/// The steps that a hint may cost.
pub(crate) const HINT_STEPS: u64 = 500;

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

/// A place in a model, as in `Gather at node "embed"`, if either part is known.
pub(crate) fn place(op: &str, node: &str) -> Option<String> {
    // `escape_debug` would also put a backslash before an apostrophe.
    let quoted_op = format!("{op:?}");
    match (&quoted_op[1..quoted_op.len() - 1], node) {
        ("", "") => None,
        (op, "") => Some(op.into()),
        ("", node) => Some(format!("node {node:?}")),
        (op, node) => Some(format!("{op} at node {node:?}")),
    }
}

/// The known name that is nearest to `name`, and the edits between them.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    let name = name.chars().take(24).collect::<String>().to_ascii_lowercase();
    let mut comparisons = 0;
    // A hint is optional, so a huge scope is not searched to its end.
    let affordable = known.into_iter().take_while(|other| {
        comparisons += 32 + name.len() * other.len();
        comparisons <= MOST_COMPARISONS
    });
    let distances = affordable.map(|other| {
        let edits = strsim::osa_distance(&name, &other.to_ascii_lowercase());
        // Leaving off the end, as in `start` for `start_dim`, is a small slip however long the end is.
        (if name.len() > 3 && other.starts_with(&name) { edits.min(2) } else { edits }, other)
    });
    distances.min_by_key(|&(distance, _)| distance)
}

/// The known name that a user most likely meant. People shorten names, as `seq_len` for `sequence_length`, so one
/// that `name` abbreviates comes before one that is fewer edits away.
pub(crate) fn likeliest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.chars().take(MOST_CHARS).collect::<String>().to_ascii_lowercase();
    known.into_iter().min_by_key(|other| {
        let other = other.to_ascii_lowercase();
        let shares_start =
            |word: &str, part: &str| !part.is_empty() && (part.starts_with(word) || word.starts_with(part));
        let is_unmatched = |word: &&str| !other.split('_').any(|part| shares_start(word, part));
        (name.split('_').filter(is_unmatched).count(), strsim::osa_distance(&name, &other))
    })
}

/// The known name that `name` is a slip for, or failing that the `likeliest`.
pub(crate) fn meant<'a>(name: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> Option<&'a str> {
    match nearest(name, known.clone()) {
        Some((edits, other)) if is_slip(name, edits) => Some(other),
        _ => likeliest(name, known),
    }
}

/// Whether this many edits suggest a typo, rather than another word.
pub(crate) fn is_slip(name: &str, edits: usize) -> bool {
    let last_part = name.rsplit('.').next().unwrap_or(name);
    edits < last_part.len() && edits <= last_part.len().div_ceil(3).min(3)
}

/// `; did you mean "view"?` if a known name is close enough to be a slip, else nothing.
pub(crate) fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(name, known) {
        Some((edits, other)) if is_slip(name, edits) => format!("; did you mean {}?", quoted(other)),
        _ => String::new(),
    }
}
