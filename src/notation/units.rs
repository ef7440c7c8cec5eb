//! Numbers as people read them.

use std::fmt::Display;

use indicatif::{BinaryBytes, HumanCount};

use crate::wire::pb::Quantity;
use crate::wire::pb::quantity::Kind;

/// `[2, 3]`
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// `1,024`
pub(crate) fn count(number: i64) -> String {
    u64::try_from(number).map_or_else(|_| number.to_string(), |number| HumanCount(number).to_string())
}

/// `1 tensor`, `2 tensors`
pub(crate) fn counted(number: i64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `21.00 KiB`
pub(crate) fn bytes(number: i64) -> String {
    BinaryBytes(number.unsigned_abs()).to_string()
}

/// `21,504 bytes (21.00 KiB)`
pub(crate) fn exact_bytes(number: i64) -> String {
    let exact = counted(number, "byte");
    if number < 1024 { exact } else { format!("{exact} ({})", bytes(number)) }
}

/// A number in `unit`, or an expression with its bound. What is unknown never reads as a number.
pub(crate) fn quantity(quantity: Option<&Quantity>, unit: fn(i64) -> String) -> String {
    let Some(Quantity { kind, lower_bound, upper_bound }) = quantity else { return "unknown".into() };
    match (kind, upper_bound) {
        (Some(Kind::Value(value)), _) => unit(*value),
        (Some(Kind::Expr(expr)), Some(most)) => format!("{expr}, at most {}", unit(*most)),
        (Some(Kind::Expr(expr)), None) => format!("{expr}, unbounded"),
        (None, Some(most)) => format!("at most {}", unit(*most)),
        (None, None) => match lower_bound {
            Some(least @ 1..) => format!("at least {}", unit(*least)),
            _ => "unknown".into(),
        },
    }
}

/// A bar for `part`, where `whole` fills the width.
pub(crate) fn bar(part: i64, whole: i64) -> String {
    const WIDTH: f64 = 24.0;
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = ((part as f64 / whole.max(1) as f64).clamp(0.0, 1.0) * WIDTH * 8.0).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

/// The least of 1, 2 and 5 times a power of ten that cuts `range` into at most `most` parts.
pub(crate) fn round_step(range: f64, most: f64) -> f64 {
    let steps = (0..20).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)));
    steps.into_iter().find(|step| range / step <= most).unwrap_or(range)
}

/// A sort key that puts `h.2` before `h.10`.
pub(crate) fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.into())).collect()
}
