//! Replays outcomes recorded from PyTorch through a real server.
//!
//! `TENSORMETA_CASES` may name another folder that `conformance/generate.py` wrote, and `TENSORMETA` an optimised build.

mod case;
mod compute;
mod describe;
pub mod python;
mod static_ops;
mod symbolic_ops;
mod verdict;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;

use crate::support::{Server, pb};
use compute::Verdict;
use verdict::Checked;

type Client = pb::tensor_service_client::TensorServiceClient<tonic::transport::Channel>;

/// The share of decidable symbolic programs that must get an answer rather than "depends".
const ANSWERED_PERCENT: usize = 99;
/// The share of recorded points at which no assumed finding is false.
const SETTLED_PERCENT: usize = 95;
const CALLS_IN_FLIGHT: usize = 16;
const FAULTS_SHOWN: usize = 10;

fn other_folder() -> Option<PathBuf> {
    std::env::var_os("TENSORMETA_CASES").map(PathBuf::from)
}

fn file_of_cases(name: &str) -> PathBuf {
    other_folder().unwrap_or("conformance/cases".into()).join(name)
}

/// Checks every case of a suite, and gives what the checks returned.
async fn replay<Case: DeserializeOwned, T>(suite: &str, check: impl AsyncFn(Client, Case) -> Checked<T>) -> Vec<T> {
    replay_sample(suite, 1, check).await
}

/// The same for every `step`th of the committed cases. Those of another folder are all checked.
async fn replay_sample<Case: DeserializeOwned, T>(
    suite: &str,
    step: usize,
    check: impl AsyncFn(Client, Case) -> Checked<T>,
) -> Vec<T> {
    let step = if other_folder().is_some() { 1 } else { step };
    let path = file_of_cases(&format!("{suite}.jsonl.gz"));
    let cases = File::open(&path).and_then(|file| std::io::read_to_string(GzDecoder::new(file)));
    let cases = cases.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));

    let server = Server::of_named_build();
    let client = server.tensors();
    let run = async |line: &str| {
        let case = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}"));
        let without_table = || line.split(r#","table":"#).next().unwrap_or(line);
        check(client.clone(), case).await.map_err(|fault| format!("{}\n    {fault}", without_table()))
    };
    let results: Vec<_> = stream::iter(cases.lines().step_by(step)).map(run).buffered(CALLS_IN_FLIGHT).collect().await;

    let faults: Vec<_> = results.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
    let shown = faults[..faults.len().min(FAULTS_SHOWN)].join("\n");
    assert!(faults.is_empty(), "{} of {} cases are wrong, such as:\n{shown}", faults.len(), results.len());
    assert!(!results.is_empty(), "{} has no cases", path.display());
    results.into_iter().flatten().collect()
}

#[tokio::test]
async fn describe() {
    replay("describe", describe::check).await;
}

#[tokio::test]
async fn expand() {
    replay("expand", static_ops::check_expand).await;
}

#[tokio::test]
async fn programs() {
    replay("programs", static_ops::check_program).await;
}

#[tokio::test]
async fn symbolic() {
    let decidable: Vec<bool> = replay("symbolic", symbolic_ops::check_symbolic).await.into_iter().flatten().collect();
    let answered = decidable.iter().filter(|&&answered| answered).count();
    println!("answered {answered} of {} decidable programs", decidable.len());
    assert!(answered > 0 && 100 * answered >= ANSWERED_PERCENT * decidable.len(), "under {ANSWERED_PERCENT}% answered");
}

#[tokio::test]
async fn findings() {
    let counts = replay("symbolic", symbolic_ops::check_findings).await;
    let (settled, points) = counts.iter().fold((0, 0), |sum, case| (sum.0 + case.0, sum.1 + case.1));
    println!("findings settle {settled} of {points} points");
    assert!(100 * settled >= SETTLED_PERCENT * points, "findings settle {settled} of {points} points");
}

fn assert_agreeing(suite: &str, verdicts: &[Verdict], percent: usize) {
    let agreeing = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Agrees)).count();
    let scored = verdicts.iter().filter(|verdict| !matches!(verdict, Verdict::Unscored)).count();
    println!("{suite}: {agreeing} of {scored} agree");
    assert!(agreeing > 0 && 100 * agreeing >= percent * scored, "{suite}: under {percent}% agree");
}

/// The cases that differ must be exactly the lines of the file `list`, which lies beside the cases.
fn assert_differences_are_listed(list: &str, verdicts: &[Verdict]) {
    let path = file_of_cases(list);
    let text = match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.unwrap(),
    };
    let listed: BTreeSet<&str> = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut found = BTreeSet::new();
    for verdict in verdicts {
        if let Verdict::Differs(line) = verdict {
            found.insert(line.as_str());
        }
    }
    let unlisted = found.difference(&listed).map(|line| format!("not listed: {line}"));
    let outdated = listed.difference(&found).map(|line| format!("no longer differs: {line}"));
    let faults: Vec<_> = unlisted.chain(outdated).collect();
    assert!(
        faults.is_empty(),
        "the differences from PyTorch are not those of {}:\n{}",
        path.display(),
        faults.join("\n")
    );
}

#[tokio::test]
async fn compute() {
    let mut all = Vec::new();
    for (suite, percent) in [("compute", ANSWERED_PERCENT), ("layers", ANSWERED_PERCENT), ("pasted", 100)] {
        let verdicts = replay(suite, compute::check_static).await;
        assert_agreeing(suite, &verdicts, percent);
        all.extend(verdicts);
    }
    assert_differences_are_listed("static_differences.txt", &all);
}

#[tokio::test]
async fn compute_with_every_size_a_symbol() {
    let mut verdicts = replay_sample("compute", 16, compute::check_symbolic).await;
    verdicts.extend(replay_sample("layers", 16, compute::check_symbolic).await);
    verdicts.extend(replay("pasted", compute::check_symbolic).await);
    assert_agreeing("all three suites", &verdicts, SETTLED_PERCENT);
    assert_differences_are_listed("symbolic_differences.txt", &verdicts);
}

#[tokio::test]
async fn idioms() {
    replay("idioms", symbolic_ops::check_idiom).await;
}
