//! Small parts that several screens use.

use maud::{Markup, html};

use super::address::{Address, SIZE_PREFIX};
use crate::api::printable;
use crate::notation::units::counted;
use crate::wire::pb;

/// A list or a table shows no more rows than this at once, whatever a model holds.
pub(super) const MAX_ROWS: usize = 100;
const MAX_NAME_CHARS: usize = 300;
const MAX_SENTENCE_CHARS: usize = 1200;

fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into(),
    }
}

/// A name or a formula from a model, of a bounded length and with nothing in it that reorders the text around it.
pub(super) fn name(text: &str) -> String {
    clipped(text, MAX_NAME_CHARS)
}

pub(super) fn code(text: &str) -> Markup {
    html! { code { (name(text)) } }
}

/// One of the server's messages as a sentence, with what it puts in backticks as code.
pub(super) fn sentence(message: &str) -> Markup {
    let mut text = clipped(&message.replace('\n', " "), MAX_SENTENCE_CHARS);
    // A message may also begin with a name, whose case matters.
    let first_word = text.split(' ').next().unwrap_or_default();
    if ORDINARY_WORDS.contains(&first_word) {
        text[..1].make_ascii_uppercase();
    }
    let has_pairs = text.matches('`').count().is_multiple_of(2);
    html! {
        @if has_pairs {
            @for (index, part) in text.split('`').enumerate() {
                @if index.is_multiple_of(2) { (part) } @else { code { (part) } }
            }
        } @else {
            (text)
        }
        @if !text.ends_with(['.', '?', '…']) { "." }
    }
}

#[rustfmt::skip]
const ORDINARY_WORDS: [&str; 25] = [
    "a", "an", "cannot", "dimension", "each", "expanding", "expected", "for", "give", "images", "index", "input",
    "it", "its", "no", "nothing", "only", "that", "the", "there", "these", "this", "unchecked:", "with", "write",
];

/// `a`, `a and b`, `a, b and c`
pub(super) fn series(items: impl IntoIterator<Item = Markup>) -> Markup {
    let items: Vec<_> = items.into_iter().take(MAX_ROWS).collect();
    html! {
        @for (index, item) in items.iter().enumerate() {
            @if index > 0 { @if index + 1 == items.len() { " and " } @else { ", " } }
            (item)
        }
    }
}

/// `batch = 1 and seq = 128`
pub(super) fn assignments<'a>(values: impl IntoIterator<Item = (&'a String, &'a i64)>) -> Markup {
    series(values.into_iter().map(|(symbol, value)| code(&format!("{symbol} = {value}"))))
}

/// Says how many of `total` rows were left out, if any.
pub(super) fn more_rows(total: usize) -> Markup {
    html! { @if total > MAX_ROWS { p.aside { (counted((total - MAX_ROWS) as i64, "more row")) " not shown." } } }
}

pub(super) fn bullets(items: impl IntoIterator<Item = Markup>) -> Markup {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MAX_ROWS).collect();
    html! {
        @if !shown.is_empty() { ul.bullets { @for item in &shown { li { (item) } } } }
        (more_rows(shown.len() + items.count()))
    }
}

/// A table that scrolls sideways where it must, also by keyboard. A heading that begins with `>` is for numbers.
pub(super) fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr {
                    @for heading in headings {
                        @if heading.is_empty() { td {} } @else {
                            th.number[heading.starts_with('>')] scope="col" { (heading.trim_start_matches('>')) }
                        }
                    }
                } }
                tbody { (rows) }
            }
        }
    }
}

pub(super) fn notes(diagnostics: &[pb::Diagnostic]) -> Markup {
    // A message may end by naming a flag of the command line, which the page does not have.
    let without_flags = |message: &str| match message.rsplit_once("; ") {
        Some((statement, advice)) if advice.split(' ').any(|word| word.starts_with("--")) => sentence(statement),
        _ => sentence(message),
    };
    html! {
        @if !diagnostics.is_empty() {
            section.notes {
                h2 { "Good to know" }
                (bullets(diagnostics.iter().map(|diagnostic| without_flags(&diagnostic.message))))
            }
        }
    }
}

/// A field for a short piece of code, which holds what the address has for it.
pub(super) fn input(address: &Address, field: &str, placeholder: &str) -> Markup {
    html! {
        input type="text" name=(field) value=(address.typed(field)) placeholder=(placeholder)
            autocomplete="off" autocapitalize="off" spellcheck="false";
    }
}

pub(super) fn size_field(address: &Address, symbol: &str, placeholder: &str) -> Markup {
    html! { label.field { span { (name(symbol)) } (input(address, &format!("{SIZE_PREFIX}{symbol}"), placeholder)) } }
}

pub(super) fn text_area(field: &str, text: &str, placeholder: &str) -> Markup {
    html! {
        // A browser drops a line break that directly follows the tag, so it gets one to drop.
        textarea name=(field) rows=((text.lines().count() + 1).clamp(4, 14)) placeholder=(placeholder)
            autocomplete="off" autocapitalize="off" spellcheck="false" { "\n" (text) }
    }
}

/// Carries a question along in a form.
pub(super) fn hidden_fields(address: &Address) -> Markup {
    html! { @for (name, value) in address.fields() { input type="hidden" name=(name) value=(value); } }
}

/// A shape as a row of cells, with one of them marked.
pub(super) fn shape_cells(shape: &[String], marked: Option<usize>) -> Markup {
    html! {
        @for (dim, size) in shape.iter().enumerate() {
            td { @if marked == Some(dim) { mark { (name(size)) } } @else { (name(size)) } }
        }
    }
}
