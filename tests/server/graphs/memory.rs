//! The bytes of weights, and the peak of activations.

use super::{analyze, ask, check, check_request, number, request};
use crate::support::{Server, pb};

async fn assert_peaks(cases: &[(&str, &[&str])]) {
    let server = Server::start();
    for (graph, expected) in cases {
        assert_eq!(analyze(&server, graph).await.unwrap().signature.unwrap().peak_nbytes, *expected, "{graph}");
    }
}

#[tokio::test]
async fn a_buffer_is_live_from_its_writer_to_its_last_reader() {
    assert_peaks(&[
        ("input x f32[n]; output c; a = Relu(x); b = Relu(a); c = Relu(b);", &["12*n"]),
        ("input x f32[n]; output c; a = Relu(x); b = Relu(a); c = Add(a, b);", &["16*n"]),
        ("input x f32[n]; output a; output c; a = Relu(x); b = Relu(a); c = Relu(b);", &["16*n"]),
    ])
    .await;
}

#[tokio::test]
async fn views_and_constants_take_nothing() {
    assert_peaks(&[
        ("input x f32[n]; output c; a = Unsqueeze(x, [0]); b = Flatten(a); c = Identity(b);", &["4*n"]),
        ("input x f32[n, 8]; weight w f32[8, 8]; output y; t = Transpose(w); y = MatMul(x, t);", &["64*n"]),
    ])
    .await;
}

#[tokio::test]
async fn a_subgraph_adds_its_own_peak_at_its_node() {
    let wide = "{ output p; w = Tile(x, [10]); p = ReduceSum(w); }";
    let graph = format!("input x f32[n]; input c bool[]; output y; y = If(c) then_branch={wide} else_branch={wide};");
    assert_peaks(&[(&graph, &["44*n + 9"])]).await;
}

#[tokio::test]
async fn sums_that_win_at_different_sizes_are_all_kept() {
    let graph = "input x f32[a]; input z f32[b]; output q; p = Tile(x, [9]); r = ReduceSum(p); q = Tile(z, [9]);";
    let server = Server::start();
    let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
    for (a, b, peak) in [(100, 1, 4008), (1, 100, 4004)] {
        let answer = check(&server, check_request(&signature, &[("x", &[a]), ("z", &[b])])).await.unwrap();
        assert_eq!(number(answer.peak_nbytes.as_ref()), Some(peak));
    }
}

#[tokio::test]
async fn a_cap_on_the_peak_is_met_only_by_proof() {
    let server = Server::start();
    let known = analyze(&server, "input x f32[n]; output y; y = Relu(x);").await.unwrap();
    let unknown = analyze(&server, "input x f32[n]; output y; v = local.Odd(x); y = Relu(x);").await.unwrap();
    assert_eq!(unknown.peak_nbytes.as_ref().unwrap().upper_bound, None);
    for (response, cap, passes) in [(&known, 80, true), (&known, 79, false), (&unknown, 1 << 40, false)] {
        let request = check_request(response.signature.as_ref().unwrap(), &[("x", &[10])]);
        let outcome = check(&server, pb::CheckInputsRequest { max_peak_nbytes: Some(cap), ..request }).await;
        assert_eq!(outcome.is_ok(), passes, "{cap}: {outcome:?}");
    }
}

#[tokio::test]
async fn weights_count_wherever_they_are() {
    let branch = "{ weight inner f16[10]; output k; k = Constant() value=f32[100]; }";
    let graph = format!(
        "input c bool[]; weight w f32[1000]; output y; y = If(c) then_branch={branch} else_branch={{ output w; }};
         z = Constant() value=i64[5];"
    );
    let response = analyze(&Server::start(), &graph).await.unwrap();
    assert_eq!(number(response.weight_nbytes.as_ref()), Some(4000 + 20 + 400 + 40));
}

#[tokio::test]
async fn the_profile_is_at_the_bound_sizes() {
    let graph = "input x f32[n]; output c; a = Tile(x, [3]); b = Relu(a); c = ReduceSum(b);";
    let asked = pb::AnalyzeGraphRequest { bindings: [("n".into(), 10)].into(), include_memory: true, ..request(graph) };
    let response = ask(&Server::start(), asked).await.unwrap();
    let memory = response.memory.unwrap();
    assert_eq!(number(response.peak_nbytes.as_ref()), Some(280));
    assert_eq!((memory.live_nbytes, &*memory.peak_node), (vec![40, 160, 280, 164], "b"));
    let live: Vec<_> = memory.live_at_peak.into_iter().map(|live| (live.value.unwrap().name, live.nbytes)).collect();
    assert_eq!(live, [("a".into(), 120), ("b".into(), 120), ("x".into(), 40)]);
}
