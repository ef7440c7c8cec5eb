//! `fit` and `check` for ONNX Runtime: against what it really took, and on graphs whose buffers are easy to count.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{Folder, safetensors};
use super::run::{Ran, local, remote};
use crate::graphs::text::model;
use crate::support::Server;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const MIB: i64 = 1 << 20;

#[derive(Deserialize)]
struct Recording {
    model: String,
    bindings: BTreeMap<String, i64>,
    /// How far the process had grown after each run.
    runs: Vec<i64>,
}

#[test]
fn the_total_is_never_under_what_was_recorded() {
    let lines = std::fs::read_to_string(format!("{ROOT}/conformance/memory/onnxruntime.jsonl")).unwrap();
    let recordings = lines.lines().map(|line| serde_json::from_str::<Recording>(line).unwrap());
    let mut ratios = Vec::new();
    // Published models are not in the repository. `check_onnxruntime.py` replays those.
    for Recording { model, bindings, runs } in recordings.filter(|one| !one.model.starts_with("hf://")) {
        let path = format!("{ROOT}/conformance/graphs/models/{model}");
        let flags: Vec<_> = bindings.iter().map(|(name, value)| format!("--bind={name}={value}")).collect();
        let flags = flags.iter().map(String::as_str);
        let report =
            local(&["fit", &path, "--memory=1TiB", "--json"].into_iter().chain(flags).collect::<Vec<_>>()).json();
        let ratio = report["total"].as_f64().unwrap() / runs[2] as f64;
        assert!(ratio >= 1.0, "{model} at {bindings:?} took {}: {report}", runs[2]);
        ratios.push((ratio, model));
    }
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [median, ninth_decile] = [5, 9].map(|tenths| ratios[ratios.len() * tenths / 10].0);
    assert!(ratios.len() > 70 && median <= 1.5 && ninth_decile <= 2.2, "{ratios:.2?}");
}

fn run(command: &str, graph: &str, args: &str) -> Ran {
    let folder = Folder::new();
    let path = folder.write("m.onnx", model(graph));
    local(&[&[command, &path], &args.split_whitespace().collect::<Vec<_>>()[..]].concat())
}

fn working(graph: &str) -> Value {
    run("analyze", graph, "--json").json()["signature"]["workingNbytes"].clone()
}

/// The formula for a graph with these bytes in each of its `n` rows: in its inputs, at the peak of its planned buffers,
/// and in its outputs and scratch space.
fn formula(inputs: i64, planned: i64, beside: i64) -> Value {
    let per_row = inputs + (300 * planned + 113 * beside).max(213 * (planned + beside)) / 100;
    json!([format!("{per_row}*n + {MIB}")])
}

#[test]
fn each_rule_of_the_plan_has_its_bytes() {
    let ports = "input x f32[n, 25]; output y;";
    for (nodes, planned, beside) in [
        ("y = Neg(x);", 0, 100),
        ("a = Neg(x); b = Neg(a); y = Neg(b);", 200, 100),
        // A view takes nothing, and an activation writes over its input.
        ("a = Neg(x); b = Identity(a); c = Relu(b); y = Neg(c);", 100, 100),
        // `a` is kept for `d`, which has its shape, while `b` and `c` are live.
        ("a = Neg(x); b = Tile(a, [1, 2]); c = Tile(b, [1, 2]); d = Slice(c, [0], [25], [1]); y = Neg(d);", 700, 100),
        // The later operand runs first, so all four of `a` to `d` are live at once.
        ("a = Neg(x); b = Abs(x); s = Add(a, b); c = Sin(x); t = Add(s, c); d = Cos(x); y = Add(t, d);", 500, 100),
        // `Where` selects into two tensors of its own.
        ("weight c bool[1]; y = Where(c, x, x);", 0, 300),
        // The float32 copy of a 16-bit value counts.
        ("h = Cast(x) to=10; y = Cast(h) to=1;", 100, 100),
    ] {
        assert_eq!(working(&format!("{ports} {nodes}")), formula(100, planned, beside), "{nodes}");
    }
}

#[test]
fn a_buffer_is_not_kept_for_a_shape_that_the_runtime_cannot_name() {
    let nodes = "b = Tile(a, [1, 2]); c = Tile(b, [1, 2]); d = Slice(c, [0], [25], [1]); y = Neg(d);";
    let graph = format!("input x f32[n, 25]; output y; a = Concat(x, x) axis=0; {nodes}");
    assert_eq!(working(&graph), formula(100, 1200, 200));
    let declared = format!("{graph} value a f32[m, 25]; value d f32[m, 25];");
    assert_eq!(working(&declared), formula(100, 1400, 200));
}

#[test]
fn a_size_that_a_slice_makes_has_no_label_and_nor_has_what_it_is_added_to() {
    let graph = |positions: &str| {
        format!(
            "input x f32[n, 25]; weight table f32[512, 25]; output y; {positions} a = Add(x, p); b = Tile(a, [1, 4]);
             c = Tile(b, [1, 2]); d = Slice(c, [0], [25], [1]); y = Neg(d);"
        )
    };
    let sliced = working(&graph("length = Shape(x) end=1; p = Slice(table, [0], length, [0]);"));
    let whole = working(&graph("p = Identity(x);"));
    assert_eq!([sliced, whole], [1200, 1300].map(|row| formula(100, row, 100)));
}

fn fitted(graph: &str) -> Value {
    run("fit", graph, "--memory 1GiB --bind n=1 --json").json()
}

#[test]
fn what_is_computed_from_constants_counts() {
    let overhead = |table: &str| {
        let graph = format!("input i i64[n]; weight q i8[1024, 1024]; output y; {table} y = Gather(t, i);");
        fitted(&graph)["overhead"].as_i64().unwrap() / MIB
    };
    // This takes 3 MiB: the result, and for a moment a copy of it and of its operand.
    let stored = overhead("t = Identity(q);");
    // The cast is made once, when the model is loaded, and exists twice for a moment, with a copy of its operand.
    assert_eq!(overhead("t = Cast(q) to=1;") - stored, 2 * 4 + 1 - 3);
    // This one is made on every run, after the optimiser has copied the integers.
    assert_eq!(overhead("t = DequantizeLinear(q, 0.5);") - stored, 3 * 4 + 3 - 3);
}

#[test]
fn the_parts_sum_to_the_total_and_the_answer_names_its_runtime() {
    let graph = "input x f32[n, 512]; weight w f32[512, 512]; output y; a = MatMul(x, w); y = Neg(a);";
    let report = fitted(graph);
    let sum: i64 = ["weights", "activations", "overhead"].iter().map(|part| report[part].as_i64().unwrap()).sum();
    assert_eq!([&report["runtime"], &report["total"]], [&json!("onnxruntime"), &json!(sum)]);
    assert!(report["notes"].to_string().contains("enable_mem_pattern"), "{report}");
    let ideal = run("fit", graph, "--memory 1GiB --bind n=1 --runtime ideal --json").json();
    assert_eq!([&ideal["activations"], &ideal["overhead"]], [&report["activations"], &json!(0)]);

    let largest = run("fit", graph, "--memory 64MiB --json").json()["largest"].as_i64().unwrap();
    let exit_code = |n: i64| run("fit", graph, &format!("--memory 64MiB --bind n={n}")).code;
    assert_eq!([exit_code(largest), exit_code(largest + 1)], [Some(0), Some(1)]);
}

/// Each figure is the MiB by which ONNX Runtime 1.32's process grew, for a shape that makes the scratch space large.
#[test]
fn a_kernels_scratch_space_counts_where_it_outweighs_the_tensors() {
    for (inputs, nodes, n, recorded) in [
        ("x f32[n, 3, 3]; input z f32[n, 3, 1]", "y = MatMul(x, z);", 1_000_000, 151),
        ("x f32[n, 1, 1, 2]; input z f32[1, n, 2, 1]", "y = MatMul(x, z);", 2000, 360),
        ("x f32[1, 4, n, n, n, n]; weight w f32[2, 4, 3, 3, 3, 3]", "y = Conv(x, w);", 24, 322),
        ("x f32[1, n, 1]", "opset 18; y = DFT(x) axis=1;", 600_000, 98),
        ("x f32[n]", "c = CumSum(x, 0); y = Unique(c);", 1_000_000, 143),
        ("x f32[1, 1, 1, n]", "y = Resize(x, _, [1.0, 1.0, 1.0, 100.0]) mode=linear;", 100_000, 248),
        ("x f32[1, 1, n]", "y = Resize(x, _, [1.0, 1.0, 3.0]);", 4_800_000, 194),
        ("x f32[1, n, 4]; input s f32[1, 1, n]", "y = NonMaxSuppression(x, s, [1]);", 2_000_000, 108),
        ("x u8[n, 2, 2, 2]", "y = ReduceMax(x, [0, 2]) keepdims=0;", 8_000_000, 131),
        ("x f32[n, 2, 2]", "y = ReduceL2(x, [0, 2]) keepdims=0;", 4_000_000, 101),
    ] {
        let graph = format!("input {inputs}; output y; {nodes}");
        let report = run("fit", &graph, &format!("--memory 8GiB --bind n={n} --json")).json();
        assert!(report["total"].as_i64().unwrap() / MIB > recorded, "{nodes} {report}");
    }
}

#[test]
fn a_kernel_of_unknown_scratch_space_leaves_no_verdict() {
    let graph = "input x f32[n, 8]; input r f32[n, 2]; weight a f32[2, 8, 8]; output y; y = ms.MoE(x, r, a, _, a);";
    let ran = run("fit", graph, "--memory 1GiB --bind n=1 --json");
    assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap()["fits"], Value::Null);
    assert!(ran.code == Some(1) && ran.err.contains("MoE at node") && ran.err.contains("--runtime ideal"), "{ran:?}");
}

#[test]
fn a_checkpoint_is_not_for_onnx_runtime() {
    let folder = Folder::new();
    let path = folder.write("model.safetensors", safetensors(&[("w", "F32", &[256], 1024)]));
    local(&["fit", &path, "--memory", "1GiB", "--runtime", "onnxruntime"])
        .fails(2, "onnxruntime does not load a model of this format; give --runtime ideal");
}

#[test]
fn a_cap_on_the_working_bytes_holds_for_a_file_a_stored_signature_and_a_range() {
    let server = Server::start();
    let folder = Folder::new();
    let path = folder.write("m.onnx", model("input x f32[n, 25]; output y; y = Neg(x);"));
    remote(&server, &["import", &path, "--name", "m"]).ok();
    let needed = (100 + 213) * 10 + MIB;
    for name in [&path, "m"] {
        for input in ["x=[10, 25]", "x=[n<=10, 25]"] {
            let check =
                |cap: i64| remote(&server, &["check", name, input, &format!("--max-working-bytes={cap}"), "--json"]);
            assert_eq!(check(needed).json()["workingNbytes"]["upperBound"], needed.to_string());
            check(needed - 1).fails(1, "the runtime's buffers");
        }
    }
}

#[test]
fn a_signature_with_no_formula_never_meets_a_cap_on_the_working_bytes() {
    let folder = Folder::new();
    let signature = json!({ "inputs": [{ "name": "x", "text": "f32[n]" }], "peakNbytes": ["4*n"] });
    let path = folder.write("signature.json", signature.to_string());
    assert_eq!(local(&["check", &path, "x=[2]", "--json"]).json()["workingNbytes"], Value::Null);
    local(&["check", &path, "x=[2]", "--max-working-bytes", "1TiB"]).fails(1, "no known bound");
    local(&["check", &path, "x=[n<=2]", "--max-working-bytes", "1TiB"]).fails(1, "the runtime's buffers");
}
