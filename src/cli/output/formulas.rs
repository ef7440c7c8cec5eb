//! Which formulas are worth showing to a person. One that is wider than the screen waits for `--formulas`.

use super::Output;
use super::units::{list, quantity};
use crate::wire::pb::{Quantity, quantity::Kind};

/// What stands in place of a formula that has no room.
pub(crate) const LONG_FORMULA: &str = "a long formula";
/// Of the sums whose largest is a peak, those past this many wait for `--formulas`.
pub(crate) const MOST_SUMS: usize = 4;
/// In a shape that has no room, a size of up to this many characters stays.
const LONGEST_PLAIN_SIZE: usize = 32;
/// About what a role, a name and a dtype take, before a shape.
const SHAPE_INDENT: usize = 24;

pub(crate) fn words(expression: &str) -> impl Iterator<Item = &str> {
    expression.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Whether it has a symbol that the analysis made up, and that means nothing to a reader.
pub(crate) fn is_anonymous(expression: &str) -> bool {
    words(expression).any(|word| word.starts_with('_'))
}

/// The condition if it has room after `indent` columns, or else the symbols that it is about.
pub(crate) fn condition(out: &Output, indent: usize, condition: &str) -> String {
    const MOST_SYMBOLS: usize = 4;
    const OPERATORS: [&str; 5] = ["and", "or", "not", "min", "max"];
    if out.has_room(indent, condition) {
        return condition.into();
    }
    let mut symbols = Vec::new();
    for word in words(condition).filter(|word| word.starts_with(char::is_alphabetic) && !OPERATORS.contains(word)) {
        if symbols.len() <= MOST_SYMBOLS && !symbols.contains(&word) {
            symbols.push(word);
        }
    }
    if let Some(extra) = symbols.get_mut(MOST_SYMBOLS) {
        *extra = "…";
    }
    if symbols.is_empty() {
        return "a long condition holds".into();
    }
    format!("a long condition on {} holds", symbols.join(", "))
}

/// `[batch, …, 8]`: the sizes, without their long formulas if those have no room.
pub(crate) fn sizes(out: &Output, sizes: &[String]) -> String {
    let is_long = |size: &String| size.len() > LONGEST_PLAIN_SIZE && words(size).nth(1).is_some();
    let whole = list(sizes);
    if !sizes.iter().any(is_long) || out.has_room(SHAPE_INDENT, &whole) {
        return whole;
    }
    list(sizes.iter().map(|size| if is_long(size) { "…" } else { size }))
}

/// Like `quantity`, but with only the bounds if the formula has no room after `indent` columns.
pub(crate) fn amount(out: &Output, indent: usize, amount: Option<&Quantity>, unit: fn(i64) -> String) -> String {
    let whole = quantity(amount, unit);
    match amount {
        Some(Quantity { kind: Some(Kind::Expr(_)), upper_bound, .. }) if !out.has_room(indent, &whole) => {
            upper_bound.map_or(format!("{LONG_FORMULA}, unbounded"), |most| format!("at most {}", unit(most)))
        }
        _ => whole,
    }
}
