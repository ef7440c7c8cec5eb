//! Models that ONNX Runtime does not load, beside some like them that it does.

use super::text::model;
use super::{ask, pb};
use crate::cli::files::onnx::{field, integer};
use crate::support::Server;

/// Each model's one entry of `unchecked` must have these words. With no words, it must have no entry.
async fn assert_doubts(cases: impl IntoIterator<Item = (Vec<u8>, &str)>) {
    let server = Server::start();
    let mut faults = Vec::new();
    for (index, (onnx, words)) in cases.into_iter().enumerate() {
        let response = ask(&server, pb::AnalyzeGraphRequest { onnx, ..Default::default() }).await.unwrap();
        let signature = response.signature.unwrap();
        let causes: Vec<_> = signature.unchecked.iter().map(|entry| entry.cause.as_str()).collect();
        let is_right = match causes[..] {
            [] => words.is_empty() && !signature.working_nbytes.is_empty(),
            [cause] => !words.is_empty() && cause.contains(words) && signature.working_nbytes.is_empty(),
            _ => false,
        };
        faults.extend((!is_right).then(|| format!("case {index} leaves {causes:?}, and not {words:?}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// For graphs from `x`, of the given dtype, to `y`.
async fn assert_nodes(cases: &[(&str, &str, &str)]) {
    let graph = |dtype, nodes| model(&format!("input x {dtype}[n]; output y; {nodes}"));
    assert_doubts(cases.iter().map(|&(dtype, nodes, words)| (graph(dtype, nodes), words))).await;
}

#[tokio::test]
async fn a_node_needs_a_kernel_or_casts_or_a_function_body() {
    assert_nodes(&[
        ("i32", "y = Relu(x);", ""),
        ("i16", "y = Relu(x);", "no CPU kernel for it with int16 at opset 21"),
        ("i32", "opset 13; y = Relu(x);", "no CPU kernel for it with int32 at opset 13"),
        ("f32", "d = Cast(x) to=11; y = Erf(d);", "with float64"),
        ("bool", "y = Where(x, x, x);", "with bool"),
        ("i64", "y = Sqrt(x);", "with int64"),
        ("f16", "y = Erf(x);", ""),
        ("f16", "y = Mish(x);", ""),
        ("f32", "h = Cast(x) to=16; y = Mish(h);", "with bfloat16"),
        ("f16", "y = Add(x, 1.0);", "it mixes float16 and float32"),
        ("f32", "value v f16[n]; v = Neg(x); y = Neg(v);", "is float32 but is declared as float16"),
    ])
    .await;
}

#[tokio::test]
async fn a_node_keeps_to_its_op_at_the_models_opset() {
    assert_nodes(&[
        ("f32", "opset 20; y = Gelu(x);", ""),
        ("f32", "opset 19; y = Gelu(x);", "not known to have the op at opset 19"),
        ("f32", "opset 17; y = ReduceMax(x) axes=[0];", ""),
        ("f32", "opset 18; y = ReduceMax(x) axes=[0];", "no attribute \"axes\" at opset 18"),
        ("f32", "opset 17; y = ReduceMax(x, [0]);", "more inputs than the op takes"),
        ("f32", "y = Elu(x) alpha=1;", "alpha is not of the kind float"),
        ("f32", "y = Mod(x, x) fmod=2;", "its attribute fmod has a value"),
        ("f32", "y = Cast(x) to=10 saturate=0;", "its attribute saturate has a value"),
    ])
    .await;
}

#[tokio::test]
async fn a_recurrent_layer_names_known_activations() {
    let layer = |op: &str, rows: u32, activations: &str| {
        model(&format!(
            "input x f32[5, 1, 3]; weight w f32[1, {rows}, 3]; weight r f32[1, {rows}, 2]; output y;
             y = {op}(x, w, r) hidden_size=2 activations=[{activations}];"
        ))
    };
    let unknown = "its attribute activations has a value";
    assert_doubts([
        (layer("RNN", 2, "ThresholdedRelu"), ""),
        (layer("RNN", 2, "relu"), unknown),
        (layer("GRU", 6, "sigmoid, TANH"), ""),
        (layer("GRU", 6, "Sigmoid"), unknown),
        (layer("LSTM", 8, "Sigmoid, Tanh, Gelu"), unknown),
        (layer("LSTM", 8, "Sigmoid, Tanh, ThresholdedReluAndMore"), unknown),
    ])
    .await;
}

#[tokio::test]
async fn nodes_count_in_functions_and_in_branches_that_are_not_taken() {
    let skipping = |nodes: &str| {
        format!("c = Less(0, 1); y = If(c) then_branch={{ output a; a = Abs(x); }} else_branch={{ {nodes} }};")
    };
    let calling = "function F { input a; output b; b = Relu(a); } y = local.F(x);";
    assert_nodes(&[
        ("i16", &skipping("output b; b = Neg(x);"), ""),
        ("i16", &skipping("output b; b = Relu(x);"), "with int16"),
        ("i16", &skipping("output b; b = local.Custom(x);"), "not known to have the op"),
        ("i16", &skipping("output b; b = Cast(x) to=1;"), "not of the number or types"),
        ("i16", &skipping("output x;"), "no node of its graph writes the output"),
        ("i16", &skipping("output b; c = Abs(x); b = Abs(c);"), "which an outer graph has too"),
        ("f32", calling, ""),
        ("i16", calling, "with int16"),
    ])
    .await;
}

#[tokio::test]
async fn a_file_is_no_newer_than_the_runtime() {
    let with = |fields: Vec<u8>| [model("input x f32[n]; output y; y = Abs(x);"), fields].concat();
    let importing = |domain: &str, version| with(field(8, [field(1, domain), integer(2, version)].concat()));
    assert_doubts([
        (with(integer(1, 14)), ""),
        (with(integer(1, 15)), "IR version 15"),
        (importing("", 28), ""),
        (importing("", 29), "opset 29 of ai.onnx"),
        (importing("com.microsoft", 2), "opset 2 of com.microsoft"),
        (importing("unused.domain", 99), ""),
    ])
    .await;
}
