//! Rewrites the size expressions of exporters, which print them with SymPy, in our notation.

use crate::engine::limits::MAX_NESTING;
use crate::engine::symbolic::Size;

/// The characters that end a name. Spaces and dots do not, since exporters put them in names.
pub(super) const OPERATORS: [char; 8] = ['+', '-', '*', '/', '%', '(', ')', ','];

/// The size that a label computes, if `symbol_for` knows each of its names and we know each of its functions.
pub(crate) fn translate<'a>(label: &str, symbol_for: impl Fn(&str) -> Option<&'a str>) -> Option<Size> {
    let mut rest = label;
    let text = rewrite(&mut rest, &symbol_for, 0)?;
    if rest.is_empty() { text.parse().ok() } else { None }
}

/// Consumes one expression, up to a comma, a closing bracket or the end.
fn rewrite<'a>(rest: &mut &str, symbol_for: &impl Fn(&str) -> Option<&'a str>, depth: usize) -> Option<String> {
    if depth > MAX_NESTING {
        return None;
    }
    let mut text = String::new();
    loop {
        let (word, tail) = rest.split_at(rest.find(OPERATORS).unwrap_or(rest.len()));
        let word = word.trim();
        *rest = tail;
        if eat(rest, "(") {
            text += &call(word, rest, symbol_for, depth + 1)?;
            continue;
        }
        text += if word.bytes().all(|byte| byte.is_ascii_digit()) { word } else { symbol_for(word)? };
        // A single `/` is not accepted, because it does not say how it rounds.
        match ["**", "//", "+", "-", "*", "%"].into_iter().find(|operator| eat(rest, operator)) {
            Some(operator) => text += operator,
            None => return Some(text),
        }
    }
}

/// Consumes the arguments and the closing bracket. A plain bracket is a call with no name.
fn call<'a>(
    name: &str,
    rest: &mut &str,
    symbol_for: &impl Fn(&str) -> Option<&'a str>,
    depth: usize,
) -> Option<String> {
    let rounds_quotient = matches!(name, "CeilToInt" | "FloorToInt") && eat(rest, "IntTrueDiv(");
    let mut arguments = vec![rewrite(rest, symbol_for, depth)?];
    while eat(rest, ",") {
        arguments.push(rewrite(rest, symbol_for, depth)?);
    }
    if !eat(rest, ")") || (rounds_quotient && !eat(rest, ")")) {
        return None;
    }
    Some(match (name, &arguments[..]) {
        ("", [inner]) => format!("({inner})"),
        ("Min" | "min" | "Max" | "max", [_, _, ..]) => format!(" {}({})", name.to_lowercase(), arguments.join(",")),
        ("Mod" | "PythonMod", [a, b]) => format!("(({a})%({b}))"),
        ("FloorDiv" | "CleanDiv", [a, b]) => format!("(({a})//({b}))"),
        ("FloorToInt", [a, b]) if rounds_quotient => format!("(({a})//({b}))"),
        ("CeilToInt", [a, b]) if rounds_quotient => match b.parse::<u32>() {
            Ok(b @ 1..) => format!("(({a}+{})//{b})", b - 1),
            _ => format!("(-(-({a})//({b})))"),
        },
        _ => return None,
    })
}

fn eat(rest: &mut &str, token: &str) -> bool {
    let Some(tail) = rest.trim_start().strip_prefix(token) else { return false };
    *rest = tail;
    true
}
