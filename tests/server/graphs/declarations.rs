//! What a file declares beyond its ports: the shapes of inner values, and defaults for inputs.

use super::variations::Verdict::{Proved, Unchecked};
use super::variations::assert_verdicts;
use super::{analyze, check, check_request, number};
use crate::support::Server;

#[tokio::test]
async fn a_request_is_proved_only_where_the_declared_shapes_are_true() {
    let nodes = "a = Relu(x); s = ReduceSum(a); b = Add(t, s); y = Neg(b);";
    let numbers = format!("value a f32[2]; {nodes}");
    assert_verdicts(&numbers, "x=f32[2] t=f32[5]", &[("x=f32[3]", Unchecked)]).await;
    let labels = format!("value a f32[same]; value b f32[same]; {nodes}");
    assert_verdicts(&labels, "x=f32[2] t=f32[2]", &[("x=f32[5] t=f32[5]", Proved), ("t=f32[5]", Unchecked)]).await;
}

#[tokio::test]
async fn a_declared_shape_gives_the_peak_no_bound() {
    let graph = "input x f32[8, 4]; value v f32[1, 4]; output y; v = Mystery(x); y = Tile(v, [1000, 1]);";
    let peak = analyze(&Server::start(), graph).await.unwrap().peak_nbytes.unwrap();
    assert_eq!((peak.lower_bound, peak.upper_bound), (Some(128), None));
}

#[tokio::test]
async fn a_default_must_suit_the_other_inputs() {
    let server = Server::start();
    let is_proved = async |graph: &str, length: i64| {
        let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
        check(&server, check_request(&signature, &[("x", &[length])])).await.unwrap().unchecked.is_empty()
    };
    let shared = "input x f32[n]; input w f32[n]; weight w f32[3]; output y; y = Add(x, w);";
    assert_eq!((is_proved(shared, 3).await, is_proved(shared, 4).await), (true, false));
    // The default's elements are not in the file, so they may be any.
    assert!(!is_proved("input x f32[3]; input i i64[1]; weight i i64[1]; output y; y = Gather(x, i);", 3).await);
}

#[tokio::test]
async fn an_input_with_a_default_and_random_values_are_activations() {
    let server = Server::start();
    let replaced = analyze(&server, "input x f32[n]; weight x f32[1]; output y; y = Neg(x);").await.unwrap();
    assert_eq!(replaced.signature.unwrap().peak_nbytes, ["8*n"]);
    let random = analyze(&server, "output y; r = RandomNormal() shape=[1000]; y = Neg(r);").await.unwrap();
    assert_eq!(number(random.peak_nbytes.as_ref()), Some(8000));
}
