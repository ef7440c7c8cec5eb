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
const OUTPUT: u32 = 12;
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

/// Nodes that each make a size that depends on data, and then idle ones, which earn the graph more steps.
fn many_sizes(count: usize, idle_nodes: usize, maker: fn(&str) -> Vec<u8>) -> Bytes {
    let makers = (0..count).map(|index| maker(&format!("v{index}")));
    let idle = (0..idle_nodes).map(|index| node("Identity", "0", &format!("p{index}")));
    let nodes = makers.chain(idle).flat_map(|node| nested(&[NODE], &node));
    let flag = [texts(&[(1, "flag")]), nested(&[2, 1], &[8, 9, 18, 0])].concat();
    request(1, &nodes.chain(nested(&[INPUT], &flag)).collect::<Vec<_>>(), b"")
}

fn non_zero(output: &str) -> Vec<u8> {
    node("NonZero", "0", output)
}

fn non_zero_in_branches(output: &str) -> Vec<u8> {
    let body = [nested(&[NODE], &non_zero("inner")), nested(&[OUTPUT, 1], b"inner")].concat();
    let branch = |name| nested(&[5], &[texts(&[(1, name)]), nested(&[6], &body)].concat());
    [node("If", "flag", output), branch("then_branch"), branch("else_branch")].concat()
}

fn outputs_on_data(count: usize) -> Bytes {
    let output = |name: String| [nested(&[NODE], &non_zero(&name)), nested(&[OUTPUT, 1], name.as_bytes())].concat();
    request(1, &(0..count).map(|index| format!("v{index}")).flat_map(output).collect::<Vec<_>>(), b"")
}

/// Thousands of tensors whose 1,024 elements are followed, each as an expression of its own.
fn listed_expressions() -> Bytes {
    let first_axis = nested(&[5], &[texts(&[(1, "axis")]), vec![24, 0]].concat());
    let tiled = [texts(&[(1, "sizes")]).repeat(32), texts(&[(2, "tiled"), (4, "Concat")]), first_axis].concat();
    let sum = |index| texts(&[(1, "tiled"), (1, "tiled"), (2, &format!("v{index}")), (4, "Add")]);
    let nodes = [node("Shape", "0", "sizes"), tiled].into_iter().chain((0..40_000).map(sum));
    request(32, &nodes.flat_map(|node| nested(&[NODE], &node)).collect::<Vec<_>>(), b"")
}

/// A function whose one node has a long name and makes a condition, which repeats that name at each call.
fn long_named_conditions() -> Bytes {
    let add = texts(&[(1, "a"), (1, "b"), (2, "c"), (3, &"n".repeat(1 << 19)), (4, "Add")]);
    let function = [texts(&[(1, "f"), (4, "a"), (4, "b"), (5, "c")]), nested(&[FUNCTION_NODE], &add)].concat();
    let call = |index: usize| {
        let [sized, sum] = ["i", "v"].map(|prefix| format!("{prefix}{index}"));
        let input =
            [texts(&[(1, &sized)]), nested(&[2, 1], &[&[8, 1], &*nested(&[2, 1, 2], sized.as_bytes())].concat())];
        [nested(&[INPUT], &input.concat()), nested(&[NODE], &texts(&[(1, "0"), (1, &sized), (2, &sum), (4, "f")]))]
    };
    let graph = (0..2000).flat_map(call).flatten().chain(empties(NODE, 90_000));
    request(1, &graph.collect::<Vec<_>>(), &nested(&[FUNCTION], &function))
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
    graphs
        .chain([("calls", doubling(100_000)), ("sizes", chain(60_000, 64)), ("conditions", long_named_conditions())])
        .collect()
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

/// With no idle nodes, steps that grew with the square of the sizes would run out.
#[tokio::test]
async fn thousands_of_sizes_that_depend_on_data_take_little_work_and_memory() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    for (graph, values) in [
        (many_sizes(4000, 0, non_zero), 4000),
        (outputs_on_data(2000), 2000),
        (many_sizes(1300, 0, non_zero_in_branches), 1300),
        (many_sizes(2800, 90_000, non_zero), 92_800),
    ] {
        let response = pb::AnalyzeGraphResponse::decode(&connection.call(ANALYZE, &[], graph).await.unwrap()[5..]);
        assert_eq!(response.unwrap().values.iter().filter(|value| value.unknown.is_empty()).count(), values);
        #[cfg(target_os = "linux")]
        assert!(super::watching::peak_mebibytes(&server) < 170);
    }
}

#[tokio::test]
async fn expressions_count_for_the_memory_that_they_take() {
    let server = Server::start();
    let status = Connection::to(&server).await.call(ANALYZE, &[], listed_expressions()).await.unwrap_err();
    assert!(status.message().contains("bytes of memory for a graph"), "{}", status.message());
    #[cfg(target_os = "linux")]
    assert!(super::watching::peak_mebibytes(&server) < 190);
}

#[tokio::test]
async fn past_the_limit_on_symbols_sizes_are_unknown_and_take_no_more_room() {
    let server = Server::start();
    let response = Connection::to(&server).await.call(ANALYZE, &[], many_sizes(30_000, 0, non_zero)).await.unwrap();
    let values = pb::AnalyzeGraphResponse::decode(&response[5..]).unwrap().values;
    let (known, unknown) = values.split_at(4095);
    assert!(known.iter().all(|value| value.shape.len() == 2));
    assert!(unknown.iter().all(|value| value.unknown.contains("4096 symbols")), "{:?}", unknown[0]);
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
mod stopping {
    use std::time::Duration;

    use super::*;
    use crate::serving::http1::{PROTO, post};
    use crate::serving::program;
    use crate::serving::watching::cpu_time;

    async fn assert_idle(server: &Server) {
        let before = cpu_time(server);
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(cpu_time(server) - before < Duration::from_millis(200), "the work went on");
    }

    /// Drops the call once the server is at work on it.
    async fn abandon(server: &Server, call: impl Future) {
        let before = cpu_time(server);
        tokio::select! {
            _ = call => panic!("it ended too soon"),
            () = eventually("the work has begun", || cpu_time(server) - before > Duration::from_millis(200)) => {}
        }
    }

    #[tokio::test]
    async fn an_analysis_stops_at_its_deadline() {
        let server = Server::start();
        let connection = Connection::to(&server).await;
        let outcome = connection.call(ANALYZE, &[("grpc-timeout", "20m")], doubling(0)).await;
        assert_eq!(refusal(outcome), (tonic::Code::DeadlineExceeded, Reason::DeadlineExceeded));
        assert_idle(&server).await;
    }

    #[tokio::test]
    async fn an_analysis_stops_when_it_is_cancelled_or_its_connection_closes() {
        let server = Server::start();
        let connection = Connection::to(&server).await;
        abandon(&server, connection.call(ANALYZE, &[], doubling(0))).await;
        assert_idle(&server).await;
        abandon(&server, post(&server, ANALYZE, &[PROTO], doubling(0).slice(5..))).await;
        assert_idle(&server).await;
        connection.call(ANALYZE, &[], chain(10, 2)).await.unwrap();
    }

    #[tokio::test]
    async fn so_does_a_query() {
        let server = Server::start();
        let connection = Connection::to(&server).await;
        let questions = vec![program("x = f32[2, 3]\nfor i in range(1000):\n    x = x.t()\nx"); 10_000];
        abandon(&server, connection.call(QUERY, &[], framed(&pb::QueryRequest { questions }))).await;
        assert_idle(&server).await;
    }
}
