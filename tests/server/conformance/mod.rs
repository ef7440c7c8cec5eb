//! Replays outcomes recorded from PyTorch through a real server, with the checks of `conformance/check.py`.
//!
//! `TENSORMETA_CASES` may name another folder that `conformance/generate.py` wrote.

mod case;
mod compute;
mod describe;
pub mod python;
mod static_ops;
mod symbolic_ops;
mod verdict;

use std::fs::File;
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
/// The share of compute cases that may differ in validity or layout, as quirks of single kernels do.
const DIFFERING_PER_MILLE: usize = 3;
const CALLS_IN_FLIGHT: usize = 16;
const FAULTS_SHOWN: usize = 10;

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
    let (folder, step) = std::env::var_os("TENSORMETA_CASES")
        .map_or(("conformance/cases".into(), step), |folder| (PathBuf::from(folder), 1));
    let path = folder.join(format!("{suite}.jsonl.gz"));
    let cases = File::open(&path).and_then(|file| std::io::read_to_string(GzDecoder::new(file)));
    let cases = cases.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));

    let server = Server::start();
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

fn assert_settled(suite: &str, verdicts: &[Verdict], percent: usize) {
    let total = verdicts.len();
    let agreeing = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Agrees)).count();
    let differing: Vec<_> = verdicts
        .iter()
        .filter_map(|verdict| if let Verdict::Differs(how) = verdict { Some(&**how) } else { None })
        .collect();
    let summary =
        format!("{suite}: of {total}, {agreeing} agree and {} differ:\n{}", differing.len(), differing.join("\n"));
    println!("{summary}");
    assert!(100 * agreeing >= percent * total && 1000 * differing.len() <= DIFFERING_PER_MILLE * total, "{summary}");
}

#[tokio::test]
async fn compute() {
    for (suite, percent) in [("compute", ANSWERED_PERCENT), ("layers", ANSWERED_PERCENT), ("pasted", 100)] {
        assert_settled(suite, &replay(suite, compute::check_static).await, percent);
    }
}

#[tokio::test]
async fn compute_with_every_size_a_symbol() {
    let mut verdicts = replay_sample("compute", 16, compute::check_symbolic).await;
    verdicts.extend(replay_sample("layers", 16, compute::check_symbolic).await);
    verdicts.extend(replay("pasted", compute::check_symbolic).await);
    assert_settled("all three suites", &verdicts, SETTLED_PERCENT);
}

#[tokio::test]
async fn idioms() {
    replay("idioms", symbolic_ops::check_idiom).await;
}
