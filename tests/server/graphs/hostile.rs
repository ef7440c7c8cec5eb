//! Damaged and ill-meant graphs get a clear error or an unknown value, and the server goes on.

use super::text::model;
use super::{analyze, ask, assert_shown, show};
use crate::cli::files::onnx::{field, integer};
use crate::support::{Server, pb};

async fn refusal(server: &Server, onnx: Vec<u8>) -> pb::ErrorDetail {
    ask(server, pb::AnalyzeGraphRequest { onnx, ..Default::default() }).await.unwrap_err()
}

/// `levels` of `If`, each in a branch of the last.
fn nested_branches(levels: usize) -> String {
    let inner = (1..=levels).fold("output x;".to_owned(), |inner, level| {
        format!("output y{level}; y{level} = If(c) then_branch={{ {inner} }} else_branch={{ output x; }};")
    });
    format!("input x f32[n]; input c bool[]; {inner}")
}

/// Functions that each call the one before `calls` times.
fn nested_functions(levels: usize, calls: usize) -> String {
    let function = |level: usize| {
        let op = if level == 0 { "Relu".into() } else { format!("local.F{}", level - 1) };
        let body: String = (0..calls).map(|at| format!("v{} = {op}(v{at});", at + 1)).collect();
        format!("function F{level} {{ input v0; output v{calls}; {body} }}")
    };
    let functions: String = (0..levels).map(function).collect();
    format!("input x f32[n]; output y; y = local.F{}(x); {functions}", levels - 1)
}

#[tokio::test]
async fn a_fault_in_the_wiring_names_its_node() {
    assert_shown(&[
        (
            "input x f32[n]; output a; a = Add(x, b); b = Relu(a);",
            r#"node "a" (Add) is part of a cycle: it needs its own output"#,
        ),
        ("input x f32[n]; output a; a = Add(x, a);", r#"node "a" (Add) is part of a cycle: it needs its own output"#),
        (
            "input c bool[]; output a; a = If(c) then_branch={ output a; } else_branch={ output c; };",
            r#"node "a" (If) is part of a cycle: it needs its own output"#,
        ),
        (
            "input x f32[n]; output a; a = Add(x, ghost);",
            r#"node "a" (Add) reads "ghost", which is no input, initializer or node's output"#,
        ),
        ("input x f32[n]; output a; a = Add(x);", r#"node "a" (Add) cannot run: its input 1 is missing"#),
        ("input x f32[n]; output a; a = Add(_, x);", r#"node "a" (Add) cannot run: its input 0 is missing"#),
        (
            "input x f32[n]; output a; a = Relu(x); a = Relu(x);",
            r#"node "a" (Relu) writes "a", which has a value already"#,
        ),
        ("input x f32[n]; output b; b = Relu(a); a = Concat(x, x) axis=0;", "[2*n]"),
    ])
    .await;
}

#[tokio::test]
async fn a_wrong_attribute_names_its_node() {
    assert_shown(&[
        (
            "input x f32[n]; output y; y = Concat(x, x);",
            r#"node "y" (Concat) cannot run: its attribute axis is missing"#,
        ),
        (
            "input x f32[n]; output y; y = Concat(x, x) axis=last;",
            r#"node "y" (Concat) cannot run: its attribute axis is not an integer"#,
        ),
        (
            "input x f32[n]; output y; y = Concat(x, x) axis=-9223372036854775808;",
            r#"node "y" (Concat) cannot run: dimension -9223372036854775808 is out of range; write one from -1 to 0"#,
        ),
        (
            "input x f32[n, m]; output y; y = Transpose(x) perm=[0, 0];",
            r#"node "y" (Transpose) cannot run: dimension 0 is named twice"#,
        ),
        (
            "input x f32[n]; output y; y = Cast(x) to=99;",
            r#"node "y" (Cast) cannot run: its attribute to is 99, which is no data type"#,
        ),
        (
            "input x f32[1, 1, n]; output y; y = MaxPool(x) kernel_shape=[2] strides=[0];",
            r#"node "y" (MaxPool) cannot run: its strides must be 1 or more"#,
        ),
        (
            "input x f32[1, 1, n]; output y; y = MaxPool(x) kernel_shape=[2, 2];",
            r#"node "y" (MaxPool) cannot run: its kernel_shape has 2 values, but needs 1"#,
        ),
        (
            "input x f32[1, 4, n, n]; output y; y = DepthToSpace(x) blocksize=0;",
            r#"node "y" (DepthToSpace) cannot run: its attribute blocksize is 0, but must be 1 or more"#,
        ),
        (
            "input c bool[]; output y; y = If(c) then_branch=1 else_branch=2;",
            r#"node "y" (If) cannot run: its attribute then_branch is not a graph"#,
        ),
    ])
    .await;
}

#[tokio::test]
async fn huge_claims_take_no_memory() {
    assert_shown(&[
        ("weight w i64[1099511627776]; output y; y = Relu(w);", r#""w" claims the shape [1099511627776]: this is past the limit of 68719476736 elements in a stored tensor"#),
        ("output y; y = Constant() value=i64[1048576, 1048576];", r#""y" claims the shape [1048576, 1048576]: this is past the limit of 68719476736 elements in a stored tensor"#),
        ("output y; y = ConstantOfShape([1099511627776]);", "[1099511627776]"),
        ("output y; y = Range(0, 1099511627776, 1);", "[1099511627776]"),
        ("output y; y = Tile([1, 2], [4611686018427387904]);", "unknown"),
        ("input x f32[n]; output y; s = Range(0, 100, 1); y = Reshape(x, s);", "unknown"),
        ("input x f32[n]; output y; y = Loop(9223372036854775807, _, x) body={ input i; input c; input v; output c; output v; };", "[n]"),
    ])
    .await;
}

#[tokio::test]
async fn a_function_may_not_call_itself() {
    let call = "input x f32[n]; output y; y = local.F(x);";
    assert_shown(&[
        (&format!("{call} function F {{ input a; output b; b = local.F(a); }}"), r#"node "b" (F) cannot run: the function "F" calls itself"#),
        (
            &format!("{call} function F {{ input a; output b; b = local.G(a); }} function G {{ input a; output b; b = local.F(a); }}"),
            r#"node "b" (F) cannot run: the function "F" calls itself"#,
        ),
    ])
    .await;
}

#[tokio::test]
async fn depth_is_followed_up_to_its_limit() {
    assert_shown(&[
        (&nested_branches(32), "[n]"),
        (&nested_branches(33), "this is past the limit of 32 levels of subgraphs"),
        (&nested_functions(32, 1), "[n]"),
        (&nested_functions(2000, 1), "unknown"),
    ])
    .await;
}

#[tokio::test]
async fn functions_that_multiply_their_nodes_run_out_of_steps() {
    let error = refusal(&Server::start(), model(&nested_functions(30, 4))).await;
    assert_eq!(error.reason(), pb::Reason::LimitExceeded, "{}", error.message);
}

#[tokio::test]
async fn sizes_that_outgrow_expressions_do_not_end_the_analysis() {
    let square =
        |at: usize| format!("s{at} = Shape(v{at}); t{at} = Add(s{at}, [1]); v{} = Tile(v{at}, t{at});", at + 1);
    let squares: String = (0..40).map(square).collect();
    let response = analyze(&Server::start(), &format!("input v0 f32[n]; output y; {squares} y = Relu(v0);")).await;
    assert!(show(&response.unwrap()).starts_with("[n]"));
}

#[tokio::test]
async fn a_hundred_thousand_nodes_are_within_the_limit() {
    let chain: String = (0..100_000).map(|at| format!("v{} = Relu(v{at});", at + 1)).collect();
    let server = Server::start();
    let onnx = model(&format!("input v0 f32[n]; output v100000; {chain}"));
    assert_eq!(show(&ask(&server, pb::AnalyzeGraphRequest { onnx, ..Default::default() }).await.unwrap()), "[n]");
    let error = refusal(&server, [integer(1, 2), field(7, field(1, []).repeat(500_001))].concat()).await;
    assert_eq!(error.reason(), pb::Reason::LimitExceeded, "{}", error.message);
}

#[tokio::test]
async fn bytes_that_are_no_model_say_so() {
    let server = Server::start();
    let whole = model("input x f32[n]; output y; y = Relu(x);");
    for (onnx, words) in
        [(&b""[..], "onnx is missing"), (b"{\"a\": 1}", "not a valid ONNX"), (&whole[..20], "cut short")]
    {
        let error = refusal(&server, onnx.to_vec()).await;
        assert!(error.subject == "onnx" && error.message.contains(words), "{error:?}");
    }
}
