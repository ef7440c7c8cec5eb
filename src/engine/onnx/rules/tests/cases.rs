//! Reads a table of cases. A case is a graph, on one line or more, and then a line for each expectation.
//!
//! ```text
//! # A comment.
//! input x f32[n]; output y; y = Pad(x, [-1, -2]);
//!   gives [n - 3]; n >= 3
//!
//! y = Gather(table, ids);
//!   proved table=f32[8,4] ids=i64[2]0..7 -> f32[2,4]
//!   refused ids=i64[2]0..8
//! ```
//!
//! | Expectation | Followed by |
//! |---|---|
//! | `gives` | The outputs' shapes, then each finding, then each constraint. An assumed finding starts with `?`. |
//! | `fails` | The error that the analysis ends in |
//! | `leaves` | The causes of all that the signature leaves unchecked |
//! | `proved`, `refused`, `unchecked` | A request, which must get that verdict |
//!
//! A graph with requests declares no inputs, since each request does, with a symbol of its own for every size. Its first
//! output is `y`. The first request lists every input, with the range of its values if that matters. A later one lists
//! only the inputs in which it differs from the first. After `->` come the outputs, with `?` for a size that the data
//! decides.

use std::collections::BTreeMap;

use crate::engine::signature::ValueRange;

pub(super) struct Case<'t> {
    pub graph: String,
    pub expectations: Vec<Expectation<'t>>,
}

pub(super) struct Expectation<'t> {
    pub line: usize,
    pub text: &'t str,
    pub claim: Claim<'t>,
}

pub(super) enum Claim<'t> {
    Gives(&'t str),
    Fails(&'t str),
    Leaves(&'t str),
    Request { inputs: Inputs<'t>, verdict: Verdict, outputs: Option<&'t str> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Proved,
    Refused,
    Unchecked,
}

pub(super) type Inputs<'t> = BTreeMap<&'t str, Input<'t>>;

#[derive(Clone)]
pub(super) struct Input<'t> {
    pub dtype: &'t str,
    pub shape: Vec<i64>,
    pub values: ValueRange,
}

pub(super) fn parse(table: &str) -> Vec<Case<'_>> {
    let mut cases = Vec::<Case>::new();
    for (line, text) in (1..).zip(table.lines().map(str::trim)) {
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        match (claim(text, cases.last()), cases.last_mut()) {
            (Some(claim), case) => {
                case.expect("an expectation needs a graph").expectations.push(Expectation { line, text, claim });
            }
            (None, Some(case)) if case.expectations.is_empty() => case.graph += &format!(" {text}"),
            (None, _) => cases.push(Case { graph: text.into(), expectations: Vec::new() }),
        }
    }
    assert!(cases.last().is_some_and(|case| !case.expectations.is_empty()), "a table must end in an expectation");
    cases
}

/// What the line claims of the case, or `None` if it is part of a graph.
fn claim<'t>(line: &'t str, case: Option<&Case<'t>>) -> Option<Claim<'t>> {
    let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
    let verdict = match keyword {
        "gives" => return Some(Claim::Gives(rest)),
        "fails" => return Some(Claim::Fails(rest)),
        "leaves" => return Some(Claim::Leaves(rest)),
        "proved" => Verdict::Proved,
        "refused" => Verdict::Refused,
        "unchecked" => Verdict::Unchecked,
        _ => return None,
    };
    let (changes, outputs) = match rest.split_once("-> ") {
        Some((changes, outputs)) => (changes, Some(outputs)),
        None => (rest, None),
    };
    let mut inputs = match case.and_then(|case| case.expectations.first()) {
        Some(Expectation { claim: Claim::Request { inputs, .. }, .. }) => inputs.clone(),
        _ => Inputs::new(),
    };
    inputs.extend(changes.split_whitespace().map(input));
    Some(Claim::Request { inputs, verdict, outputs })
}

/// Reads an input such as `ids=i32[2,3]0..9`, whose range of values may be left out.
fn input(text: &str) -> (&str, Input<'_>) {
    let parts: Vec<_> = text.split(['=', '[', ']']).collect();
    let [name, dtype, sizes, range] = parts[..] else { panic!("{text} is not an input") };
    let shape = sizes.split_terminator(',').map(|size| size.parse().unwrap()).collect();
    let values = match range.split_once("..") {
        Some((min, max)) => ValueRange { min: Some(min.parse().unwrap()), max: Some(max.parse().unwrap()) },
        None => ValueRange::default(),
    };
    (name, Input { dtype, shape, values })
}
