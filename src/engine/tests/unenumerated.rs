//! The recorded ranges are tiny and users' are not, so the rules must answer without trying every value.

use std::io::{BufRead, BufReader};

use serde_json::Value as Json;

use super::run;
use crate::engine::symbolic::without_enumeration;
use crate::engine::{Budget, Prover, Reason, Truth, Value};

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// For a program that is always valid with one rank, or one op that never is: was it answered?
fn is_answered(case: &Json) -> Option<bool> {
    let program = case["program"].as_str()?;
    let earlier = program.rsplit_once('\n').map_or("", |(earlier, _)| earlier);
    let sizes: Vec<_> =
        list(&case["inputs"]["x"]["shape"]).iter().map(|size| size.to_string().replace('"', "")).collect();
    let ranges = case["symbols"].as_object()?.iter().map(|(name, range)| format!("{}<={name}<={}", range[0], range[1]));
    let found = run(&format!("f32[{}]", sizes.join(", ")), &ranges.collect::<Vec<_>>(), &[], program).unwrap();

    let outcomes: Vec<&Json> = list(&case["table"]).iter().map(|row| &row[1]).collect();
    if outcomes.iter().all(|outcome| outcome.is_null()) && earlier.is_empty() {
        return Some(found.value.unwrap_err().reason() != Reason::DependsOnSymbols);
    }
    let ranks = |outcome: &Json| list(outcome).iter().map(|value| list(&value["shape"]).len()).collect::<Vec<_>>();
    if earlier.contains(".squeeze(")
        || outcomes.iter().any(|outcome| outcome.is_null() || ranks(outcome) != ranks(outcomes[0]))
    {
        return None;
    }
    let is_hedged = match &found.value {
        Ok(Value::Tensor(tensor)) => {
            tensor.aliases_input == Truth::Depends && outcomes.iter().all(|outcome| outcome[0]["aliases"] == true)
        }
        Ok(Value::Truth(condition)) => {
            let truth = Prover::over(&found.scope, &Budget::default()).truth(condition);
            truth == Ok(Truth::Depends) && outcomes.iter().all(|outcome| *outcome == outcomes[0])
        }
        Ok(_) => false,
        Err(_) => true,
    };
    Some(!is_hedged)
}

#[test]
fn the_rules_alone_answer_97_percent_of_the_recorded_programs() {
    let file =
        std::fs::File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/cases/symbolic.jsonl.gz")).unwrap();
    let cases = BufReader::new(flate2::read::GzDecoder::new(file))
        .lines()
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap());
    let scored: Vec<bool> = without_enumeration(|| cases.filter_map(|case| is_answered(&case)).collect());
    let answered = scored.iter().filter(|&&is_answered| is_answered).count();
    println!("{answered} of {} answered", scored.len());
    assert!(scored.len() > 1000 && answered * 100 >= scored.len() * 97, "{answered} of {} answered", scored.len());
}
