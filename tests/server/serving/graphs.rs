//! Graphs that would take far more memory or time than their size suggests.

use bytes::Bytes;
use prost::Message;

use super::raw::*;
use super::watching::{WITH_METRICS, eventually, in_use};
use crate::support::pb::Reason;
use crate::support::{Server, detail, pb};

pub const ANALYZE: &str = "/tensormeta.v1.GraphService/AnalyzeGraph";

/// Field numbers of `onnx.proto`.
const GRAPH: u32 = 7;
const FUNCTION: u32 = 25;
const NODE: u32 = 1;
const FUNCTION_NODE: u32 = 7;
const INITIALIZER: u32 = 5;
const INPUT: u32 = 11;
const VALUE_INFO: u32 = 13;

fn texts(fields: &[(u32, &str)]) -> Vec<u8> {
    fields.iter().flat_map(|(number, text)| nested(&[*number], text.as_bytes())).collect()
}

fn node(op: &str, input: &str, output: &str) -> Vec<u8> {
    texts(&[(1, input), (2, output), (4, op)])
}

/// A float tensor whose sizes are all the symbol `n`.
fn declared(name: &str, rank: usize) -> Vec<u8> {
    let shape = nested(&[2], &nested(&[1, 2], b"n").repeat(rank));
    [texts(&[(1, name)]), nested(&[2, 1], &[&[8, 1], &shape[..]].concat())].concat()
}

/// A request for all there is to know of a graph whose input is `0`.
fn request(rank: usize, graph: &[u8], functions: &[u8]) -> Bytes {
    let graph = nested(&[GRAPH], &[&nested(&[INPUT], &declared("0", rank)), graph].concat());
    let onnx = [&graph, &nested(&[8], &[16, 18]), functions].concat();
    framed(&pb::AnalyzeGraphRequest { onnx, include_values: true, include_memory: true, ..Default::default() })
}

fn chain(nodes: usize, rank: usize) -> Bytes {
    let link = |index: usize| nested(&[NODE], &node("Relu", &index.to_string(), &(index + 1).to_string()));
    request(rank, &(0..nodes).flat_map(link).collect::<Vec<_>>(), b"")
}

/// Thirty functions, each of which calls the next twice. Idle nodes earn the graph more steps.
fn doubling(idle_nodes: usize) -> Bytes {
    let function = |level: usize| {
        let callee = if level == 30 { "Relu".into() } else { format!("f{}", level + 1) };
        let body = [node(&callee, "x", "t"), node(&callee, "t", "y")].map(|node| nested(&[FUNCTION_NODE], &node));
        nested(&[FUNCTION], &[texts(&[(1, &format!("f{level}")), (4, "x"), (5, "y")]), body.concat()].concat())
    };
    let graph = [nested(&[NODE], &node("f0", "0", "1")), empties(NODE, idle_nodes)].concat();
    request(2, &graph, &(0..=30).flat_map(function).collect::<Vec<_>>())
}

/// Each has little in it but one kind of thing that is small in a file.
fn swollen() -> Vec<(&'static str, Bytes)> {
    let filled = |item: &[u8]| item.repeat((15 << 20) / item.len());
    let names: Vec<_> = (1..1_500_000).flat_map(|index| nested(&[2], index.to_string().as_bytes())).collect();
    let graphs = [
        ("initializers", filled(&nested(&[INITIALIZER], &[16, 1]))),
        ("attributes", nested(&[NODE], &filled(&nested(&[5, 1], b"a")))),
        ("integers", nested(&[NODE, 5], &[texts(&[(1, "a")]), nested(&[8], &filled(&[1]))].concat())),
        ("outputs", nested(&[NODE], &names)),
        ("dimensions", filled(&nested(&[VALUE_INFO], &declared("0", 33)))),
    ];
    let graphs = graphs.into_iter().map(|(what, graph)| (what, request(1, &graph, b"")));
    graphs.chain([("calls", doubling(100_000)), ("sizes", chain(60_000, 64))]).collect()
}

/// Those that are refused last, and the largest that is answered.
pub fn worst_graphs() -> Vec<Bytes> {
    swollen().into_iter().map(|(_, graph)| graph).chain([chain(100_000, 4)]).collect()
}

/// The largest answer that a request in JSON can ask for.
pub fn graph_with_many_sizes() -> Vec<u8> {
    pb::AnalyzeGraphRequest::decode(&chain(20_000, 64)[5..]).unwrap().onnx
}

#[tokio::test]
async fn a_graph_that_would_take_too_much_memory_is_refused() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    for (what, graph) in swollen() {
        let Err(status) = connection.call(ANALYZE, &[], graph).await else { panic!("{what} were answered") };
        assert_eq!(detail(&status).reason(), Reason::LimitExceeded, "{what}: {}", status.message());
        assert!(status.message().contains("bytes of memory for a graph"), "{what}: {}", status.message());
        #[cfg(target_os = "linux")]
        assert!(super::watching::peak_mebibytes(&server) < 300, "{what}");
    }
}

#[tokio::test]
async fn a_graph_that_outgrows_its_first_worker_is_answered_whole() {
    let server = Server::start();
    let response = Connection::to(&server).await.call(ANALYZE, &[], chain(40_000, 2)).await.unwrap();
    let response = pb::AnalyzeGraphResponse::decode(&response[5..]).unwrap();
    assert_eq!((response.values.len(), response.warnings), (40_000, vec![]));
    assert!(response.values.iter().all(|value| value.shape == ["n", "n"]));
}

#[tokio::test]
async fn long_analyses_hold_up_no_short_one() {
    let server = Server::with(&WITH_METRICS);
    let connection = Connection::to(&server).await;
    let long = || connection.call(ANALYZE, &[], doubling(150_000));
    let short = async {
        eventually("the long ones wait for each other", || in_use(&server, "queued_bulk_calls") > 0.0).await;
        connection.call(ANALYZE, &[], chain(10, 2)).await.unwrap();
    };
    tokio::select! {
        _ = futures_util::future::join_all((0..4).map(|_| long())) => panic!("the long ones ended first"),
        () = short => {}
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_analysis_stops_at_its_deadline() {
    use std::time::Duration;

    use super::watching::cpu_time;

    let server = Server::start();
    let connection = Connection::to(&server).await;
    let outcome = connection.call(ANALYZE, &[("grpc-timeout", "20m")], doubling(0)).await;
    assert_eq!(refusal(outcome), (tonic::Code::DeadlineExceeded, Reason::DeadlineExceeded));
    let before = cpu_time(&server);
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(cpu_time(&server) - before < Duration::from_millis(100), "the work went on");
}
