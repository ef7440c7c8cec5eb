//! Checks a valid request to a few nodes, and variations of it.

use std::collections::BTreeMap;

use Verdict::{Proved, Refused, Unchecked};

use super::{analyze, check, check_request};
use crate::support::{Server, pb};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Proved,
    Refused,
    Unchecked,
}

/// An input as `ids=i32[2,3]0..9`, whose range of values may be left out.
fn input(text: &str) -> (String, pb::Input) {
    let [name, dtype, sizes, values] = text.split(['=', '[', ']']).collect::<Vec<_>>()[..] else { panic!("{text}") };
    let shape: Vec<i64> = sizes.split_terminator(',').map(|size| size.parse().unwrap()).collect();
    let dims: Vec<_> = (0..shape.len()).map(|axis| format!("{name}_{axis}")).collect();
    let (min_value, max_value) = values.split_once("..").map(|(a, b)| (a.parse().unwrap(), b.parse().unwrap())).unzip();
    let given = pb::Input { name: name.into(), shape, min_value, max_value, ..Default::default() };
    (format!("input {name} {dtype}[{}];", dims.join(", ")), given)
}

/// Whether a check found that the inputs do not fit, or an analysis named a node that cannot run.
fn is_refusal(error: &pb::ErrorDetail) -> bool {
    let names_a_node = !error.subject.is_empty() && error.message.contains(") cannot run");
    error.reason() == pb::Reason::SignatureMismatch || names_a_node
}

/// Checks the `valid` request, and then each change to it. Every size of every input is a symbol of its own.
pub async fn assert_verdicts(nodes: &str, valid: &str, changes: &[(&str, Verdict)]) {
    let server = Server::start();
    let mut faults = Vec::new();
    for (change, expected) in [("", Proved)].iter().chain(changes) {
        let given = valid.split_whitespace().chain(change.split_whitespace()).map(input);
        let by_name: BTreeMap<_, _> = given.map(|pair| (pair.1.name.clone(), pair)).collect();
        let (ports, inputs): (String, Vec<_>) = by_name.into_values().unzip();
        let answer = match analyze(&server, &format!("{ports} output y; {nodes}")).await {
            Ok(analysis) => {
                let request = check_request(&analysis.signature.unwrap(), &[]);
                check(&server, pb::CheckInputsRequest { inputs, ..request }).await
            }
            Err(error) => Err(error),
        };
        let (verdict, said) = match answer {
            Ok(answer) => (if answer.unchecked.is_empty() { Proved } else { Unchecked }, answer.unchecked.join("; ")),
            Err(error) if is_refusal(&error) => (Refused, error.message),
            Err(error) => panic!("{nodes}\n{change:?} has no verdict, but {:?}: {}", error.reason(), error.message),
        };
        faults.extend((verdict != *expected).then(|| format!("{change:?} is {verdict:?}, not {expected:?}: {said}")));
    }
    assert!(faults.is_empty(), "{nodes}\n{}", faults.join("\n"));
}
