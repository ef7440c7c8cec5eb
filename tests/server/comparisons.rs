//! Compares random pairs of signatures with the library, and holds each answer against a check of every small request.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tensormeta::{Compatibility, Dtype, Effect, Input, Model, Signature};

use crate::cli::files::Folder;

const LARGEST: i64 = 6;
const ELEMENTS: [i64; 6] = [-1, 0, 2, 3, 5, 1 << 40];

/// The choices for each part of a signature, in the order of `signature`'s.
const PARTS: [&[&str]; 9] = [
    &["a, b", "a, b", "a, b", "b, a", "a, 2*b", "a + 1, b", "a, a + b"],
    &["a", "a", "b", "c", "a + b", "2"],
    &["a", "a", "b", "a*b", "min(a, 4)", "a // 2"],
    &["True", "True", "a <= 4", "a + b <= 7", "b % 2 == 0", "a >= b"],
    &["True", "True", "True", "a >= 1", "b != 3"],
    &["True", "True", "b <= 5", "a == 1 or b <= 2", "a*b <= 12"],
    &["True", "True", "True", "b <= 3", "a >= 1"],
    &["none", "none", "2", "4", "b", "a + 1"],
    &["0", "0", "1"],
];

type Choices = Vec<&'static str>;

fn signature(choices: &Choices) -> Value {
    let [first, second, output, constraint, assumed, required, unless, greatest, least_size] = choices[..] else {
        unreachable!()
    };
    let mut unchecked = vec![json!({ "cause": "sizes", "unless": unless })];
    if greatest != "none" {
        let values = json!({ "input": "ids", "min": "0", "max": greatest, "isRequired": true });
        unchecked.push(json!({ "cause": "an index", "values": values }));
    }
    let symbols = ["a", "b"].into_iter().chain((second == "c").then_some("c"));
    json!({
        "inputs": [{ "name": "x", "text": format!("f32[{first}]") }, { "name": "ids", "text": format!("i64[{second}]") }],
        "outputs": [{ "name": "y", "text": format!("f32[{output}]"), "isInferred": true }],
        "symbols": symbols.map(|name| json!({ "name": name, "min": least_size })).collect::<Vec<_>>(),
        "constraints": [constraint],
        "findings": [{ "condition": assumed }, { "condition": required, "isRequired": true }],
        "unchecked": unchecked,
    })
}

/// The same choices twice, but for one or two.
fn pairs() -> impl Strategy<Value = (Choices, Choices)> {
    let choices = || PARTS.map(select).to_vec();
    (choices(), choices(), 0..PARTS.len(), 0..2 * PARTS.len()).prop_map(|(old, other, first, second)| {
        let chosen = |place| if place == first || place == second { other[place] } else { old[place] };
        let new = (0..PARTS.len()).map(chosen).collect();
        (old, new)
    })
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Proved(Vec<i64>),
    Unchecked,
    Refused,
}

fn outcome(signature: &Signature, first: &[i64], second: &[i64], element: i64) -> Outcome {
    let ids = Input::new("ids", Dtype::Int64, second).with_values(element..=element);
    match signature.check(&[Input::new("x", Dtype::Float32, first), ids]) {
        Ok(checked) if checked.unchecked.is_empty() => Outcome::Proved(checked.outputs["y"].sizes().unwrap().to_vec()),
        Ok(_) => Outcome::Unchecked,
        Err(_) => Outcome::Refused,
    }
}

fn is_break(old: &Outcome, new: &Outcome) -> bool {
    matches!(old, Outcome::Proved(_)) && *new != Outcome::Unchecked && new != old
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_verdict_agrees_with_the_checks_of_all_small_requests((old, new) in pairs()) {
        let folder = Folder::new();
        let [old, new] = [old, new].map(|choices| Model::read(folder.write("s.json", signature(&choices).to_string())).unwrap());
        let comparison = old.compare(&new);
        let (old, new) = (old.signature.unwrap(), new.signature.unwrap());

        for change in comparison.changes.iter().filter(|change| change.effect == Effect::Breaks) {
            let [x, ids] = &change.example.as_ref().unwrap().inputs[..] else { unreachable!() };
            let [was, is] = [&old, &new].map(|model| outcome(model, &x.shape, &ids.shape, ids.value.unwrap_or(0)));
            prop_assert!(matches!(was, Outcome::Proved(_)) && was != is, "{change:?}");
        }
        if comparison.compatibility == Compatibility::Broken {
            return Ok(());
        }
        for number in 0..(LARGEST + 1).pow(3) {
            let [rows, columns, length] = [0, 1, 2].map(|digit| number / (LARGEST + 1).pow(digit) % (LARGEST + 1));
            for element in ELEMENTS {
                let was = outcome(&old, &[rows, columns], &[length], element);
                if was == Outcome::Refused {
                    continue;
                }
                let is = outcome(&new, &[rows, columns], &[length], element);
                let place = format!("at [{rows}, {columns}], [{length}] of {element}: {was:?}, then {is:?}");
                prop_assert!(!is_break(&was, &is), "a break is missed {place}");
                prop_assert!(!comparison.is_compatible() || matches!(is, Outcome::Proved(_)), "not compatible {place}");
            }
        }
    }
}
