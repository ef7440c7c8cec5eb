//! Replays outcomes recorded from PyTorch through a real server, with the checks of `conformance/check.py`.
//!
//! `TENSORMETA_CASES` may name another folder that `conformance/generate.py` wrote.

mod case;
mod describe;
mod python;
mod static_ops;
mod symbolic_ops;
mod verdict;

use std::fs::File;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;

use crate::support::{Server, pb};
use verdict::Checked;

type Client = pb::tensor_service_client::TensorServiceClient<tonic::transport::Channel>;

/// The share of decidable symbolic programs that must get an answer rather than "depends".
const ANSWERED_PERCENT: usize = 99;
const CALLS_IN_FLIGHT: usize = 16;
const FAULTS_SHOWN: usize = 10;

/// Checks every case of a suite, and gives what the checks returned.
async fn replay<Case: DeserializeOwned, T>(suite: &str, check: impl AsyncFn(Client, Case) -> Checked<T>) -> Vec<T> {
    let folder = std::env::var_os("TENSORMETA_CASES").map_or("conformance/cases".into(), PathBuf::from);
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
    let results: Vec<_> = stream::iter(cases.lines()).map(run).buffered(CALLS_IN_FLIGHT).collect().await;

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
async fn idioms() {
    replay("idioms", symbolic_ops::check_idiom).await;
}
