//! Inputs and outputs: what the file declares, what the graph gives, and what a check enforces.

use super::{analyze, ask, assert_shown, check, check_request, request, show};
use crate::support::{Server, pb};

#[tokio::test]
async fn an_inferred_shape_wins_over_a_declared_one() {
    let server = Server::start();
    for (stated, warns) in [("16", true), ("n", true), ("2*n", false), ("unk__1", false)] {
        let graph = format!("input x f32[n]; output y f32[{stated}]; y = Concat(x, x) axis=0;");
        let response = analyze(&server, &graph).await.unwrap();
        assert_eq!((&*show(&response), !response.warnings.is_empty()), ("[2*n]", warns), "{:?}", response.warnings);
    }
}

#[tokio::test]
async fn a_declared_shape_stands_in_for_a_missing_rule_and_refuses_nothing() {
    assert_shown(&[
        ("input x f32[n]; output y; y = local.Odd(x);", "unknown"),
        ("input x f32[n]; output y f32[n, 2]; y = local.Odd(x);", "[n, 2]"),
        ("input x f32[n]; value v f32[n]; output y; v = local.Odd(x); y = Reshape(v, [4]);", "[4]"),
    ])
    .await;
    let response = analyze(&Server::start(), "input x f32[n]; output y; y = local.Odd(x);").await.unwrap();
    assert!(response.warnings[0].contains("local.Odd") && response.values[0].unknown.contains("no rule"));
    assert_eq!(
        (&*response.diagnostics[0].code, &response.diagnostics[0].message),
        ("UNKNOWN_OP", &response.warnings[0])
    );
}

#[tokio::test]
async fn a_star_is_a_fresh_symbol_each_time() {
    assert_shown(&[("input x f32[*, *]; output y; y = Transpose(x);", "[x_dim1, x_dim0]")]).await;
}

#[tokio::test]
async fn a_constraint_bounds_a_declared_size_that_depends_on_data() {
    let graph = "input x i64[n]; output y f32[samples]; t = ReduceSum(x); y = ConstantOfShape(t);";
    let server = Server::start();
    let asked = pb::AnalyzeGraphRequest { constraints: vec!["samples <= 100*n".into()], ..request(graph) };
    let signature = ask(&server, asked).await.unwrap().signature.unwrap();
    let answer = check(&server, check_request(&signature, &[("x", &[3])])).await.unwrap();
    assert_eq!(answer.output_nbytes.unwrap().upper_bound, Some(1200));
}

#[tokio::test]
async fn an_input_that_indexes_a_table_gets_a_range() {
    let graph = "input ids i32[b, n]; weight t f32[64, 8]; output y;
                 flat = Reshape(ids, [-1]); wide = Cast(flat) to=7; y = Gather(t, wide);";
    let server = Server::start();
    let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
    assert_eq!((signature.inputs[0].min_value, signature.inputs[0].max_value), (Some(-64), Some(63)));
    for (greatest, passes) in [(63, true), (64, false)] {
        let mut request = check_request(&signature, &[("ids", &[1, 2])]);
        request.inputs[0].max_value = Some(greatest);
        assert_eq!(check(&server, request).await.is_ok(), passes);
    }
}

#[tokio::test]
async fn a_broken_finding_names_the_input_its_size_and_the_node() {
    let server = Server::start();
    let graph = "input x f32[n]; output y; y = Reshape(x, [-1, 4]);";
    let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
    let error = check(&server, check_request(&signature, &[("x", &[6])])).await.unwrap_err();
    assert_eq!(error.violations[0].reason(), pb::Reason::ConstraintViolated);
    assert!(error.message.contains("x has 6") && error.message.contains("Reshape at node \"y\""), "{}", error.message);
}

#[tokio::test]
async fn a_broken_assumption_leaves_out_what_was_inferred() {
    let server = Server::start();
    let signature = analyze(&server, "input x f32[n, 3]; output y; y = Squeeze(x);").await.unwrap().signature.unwrap();
    let answer = check(&server, check_request(&signature, &[("x", &[1, 3])])).await.unwrap();
    let assumption = r#"n != 1, which the analysis assumed for Squeeze at node "y""#;
    assert_eq!((answer.unchecked, answer.outputs, answer.peak_nbytes), (vec![assumption.into()], vec![], None));
}

#[tokio::test]
async fn an_optional_or_a_sequence_is_checked_for_its_elements() {
    let server = Server::start();
    let graph = "input s sequence f32[n, 2]; input o optional f32[3]; output y; y = SequenceLength(s);";
    let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
    let passes = async |inputs: &[(&str, &[i64])]| check(&server, check_request(&signature, inputs)).await.is_ok();
    assert!(passes(&[("s", &[5, 2])]).await && passes(&[("s", &[5, 2]), ("o", &[3])]).await);
    assert!(!passes(&[("s", &[5, 3])]).await && !passes(&[("s", &[5, 2]), ("o", &[4])]).await);
}
