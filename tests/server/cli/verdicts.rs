//! One small model for each kind of wrong verdict. `tests/fixtures/verdicts/verdicts.jsonl` says which verdict is right.

use serde_json::{Value, json};

use super::run::{Ran, finish, tensormeta};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/verdicts");

fn run(command: &str, arguments: &str) -> Ran {
    finish(tensormeta(&[command]).args(arguments.split(' ')).current_dir(FOLDER))
}

fn verdict(arguments: &str) -> &'static str {
    let ran = run("check", &format!("{arguments} --json"));
    if ran.code == Some(0) {
        return if ran.json()["unchecked"].as_array().is_none_or(Vec::is_empty) { "proved" } else { "unchecked" };
    }
    assert!(ran.code == Some(1) && ran.err.contains("REASON_SIGNATURE_MISMATCH"), "{arguments}: {ran:?}");
    "refused"
}

#[test]
fn each_recorded_request_gets_its_verdict() {
    let lines = std::fs::read_to_string(format!("{FOLDER}/verdicts.jsonl")).unwrap();
    let mut faults = Vec::new();
    for line in lines.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let given = verdict(case["check"].as_str().unwrap());
        let right = case["right"].as_str().unwrap();
        let is_right = match right {
            "not proved" => given != "proved",
            "not refused" => given != "refused",
            _ => given == right,
        };
        faults.extend((!is_right).then(|| format!("{given}: {line}")));
    }
    assert!(lines.lines().count() >= 33 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_size_that_wraps_is_not_stated() {
    let answer = run("check", "wrap64.onnx x=f32[2] --json").json();
    assert_eq!(answer["outputs"][0]["spec"]["symShape"], json!(["y_dim0"]), "{answer}");
    assert_ne!(verdict("wrap64.onnx x=f32[2]"), "proved");
}

#[test]
fn an_entry_names_its_node_and_the_limit_that_settles_it() {
    let words = "it is known to run if seq <= 16";
    assert!(run("analyze", "counted_positions.onnx").ok().contains(words));
    let printed = run("check", "counted_positions.onnx ids=i64[1,17]").ok();
    assert!(printed.contains("unchecked: Gather at node") && printed.contains(words), "{printed}");
}

#[test]
fn a_range_is_proved_only_if_nothing_in_it_is_unchecked() {
    assert_eq!(verdict("counted_positions.onnx ids=i64[1,n<=16]"), "proved");
    let printed = run("check", "counted_positions.onnx ids=i64[1,n<=17]").ok();
    assert!(printed.starts_with("not proved:") && printed.contains("unchecked: Gather at node"), "{printed}");
}

#[test]
fn fit_keeps_to_the_sizes_that_are_proved() {
    let answer = run("fit", "counted_positions.onnx --memory 1GiB --bind batch=1 --json").json();
    assert_eq!((&answer["largest"], &answer["limit"]), (&json!(16), &json!("unchecked")), "{answer}");
    let fit = |sizes| run("fit", &format!("counted_positions.onnx --memory 1GiB {sizes}"));
    let printed = fit("--bind batch=1").ok();
    assert!(printed.contains("more is unchecked: Gather at node") && !printed.contains("note: unchecked"), "{printed}");
    // Here the answer rests on the limit, and no size of its own settles it.
    assert!(fit("--largest batch").ok().contains("note: unchecked: Gather at node"));
    let error = fit("--bind seq=17").fails(1, "error: these sizes are unchecked");
    assert!(error.contains("is known to run only if seq <= 16"), "{error}");
}
