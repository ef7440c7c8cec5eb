//! `fit` and `check` for ONNX Runtime: against what it really took, and on graphs whose buffers are easy to count.

use serde_json::{Value, json};

use super::files::{Folder, safetensors};
use super::recordings::replayed;
use super::run::{Ran, local, remote};
use crate::graphs::text::model;
use crate::support::Server;

const MIB: i64 = 1 << 20;

#[test]
fn the_total_is_never_under_what_was_recorded() {
    let ratios = replayed("onnxruntime.jsonl", "graphs/models");
    let [median, ninth_decile] = [5, 9].map(|tenths| ratios[ratios.len() * tenths / 10]);
    assert!(ratios.len() > 70 && median <= 1.5 && ninth_decile <= 2.2, "{ratios:.2?}");
}

fn run(command: &str, graph: &str, args: &str) -> Ran {
    let folder = Folder::new();
    let path = folder.write("m.onnx", model(graph));
    local(&[&[command, &path], &args.split_whitespace().collect::<Vec<_>>()[..]].concat())
}

/// For a graph on `x f32[n, 25]`, whether the peak of its plan has these bytes for each row, in the block and beside it.
///
/// The formula has each of them times the graph's own slack. Two probes of known bytes show that: one is an output, and
/// the other is in the block.
fn has_peak(nodes: &str, [in_block, beside_block]: [i64; 2]) -> bool {
    const INPUT_ROW: i64 = 100;
    let graph = format!(
        "input x f32[n, 25]; input u f32[k, 25]; input z f32[m, 25]; output y; output sum; output probe;
         {nodes} inner = Neg(u); sum = ReduceSum(inner); probe = Neg(z);"
    );
    let analysis = run("analyze", &graph, "--json").json();
    let formulas = analysis["signature"]["workingNbytes"].as_array().unwrap_or_else(|| panic!("{analysis}"));
    // Those that subtract are for a large arena.
    let formulas: Vec<_> = formulas.iter().filter_map(Value::as_str).filter(|text| !text.contains(" - ")).collect();
    let [in_block_percent, beside_block_percent, row] = ["*k", "*m", "*n"].map(|symbol| {
        let terms = formulas.iter().flat_map(|formula| formula.split(" + "));
        terms.filter_map(|term| term.strip_suffix(symbol)?.parse::<i64>().ok()).max().unwrap() - INPUT_ROW
    });
    assert!((240..600).contains(&in_block_percent) && (120..300).contains(&beside_block_percent), "{formulas:?}");
    row == (in_block * in_block_percent + beside_block * beside_block_percent + 99) / 100
}

#[test]
fn each_rule_of_the_plan_has_its_bytes() {
    for (nodes, bytes) in [
        ("y = Neg(x);", [0, 100]),
        ("a = Neg(x); b = Neg(a); y = Neg(b);", [200, 0]),
        // A view takes nothing, and an activation writes over its input.
        ("a = Neg(x); b = Flatten(a); c = Relu(b); y = Neg(c);", [100, 100]),
        // `a` is kept for `d`, which has its shape, while `b` and `c` are live.
        ("a = Neg(x); b = Tile(a, [1, 2]); c = Tile(b, [1, 2]); d = Slice(c, [0], [25], [1]); y = Neg(d);", [700, 0]),
        // The later operand runs first, so all four of `a` to `d` are live at once.
        ("a = Neg(x); b = Abs(x); s = Add(a, b); c = Sin(x); t = Add(s, c); d = Cos(x); y = Add(t, d);", [500, 0]),
        // `Where` selects into two tensors of its own.
        ("weight c bool[1]; y = Where(c, x, x);", [0, 300]),
        // The float32 copy of a 16-bit value counts.
        ("h = Cast(x) to=10; y = Cast(h) to=1;", [100, 100]),
    ] {
        assert!(has_peak(nodes, bytes), "{nodes}");
    }
}

#[test]
fn nodes_are_fused_only_where_the_optimiser_fuses_them() {
    const FUSED: [i64; 2] = [0, 100];
    let gelu = |root: &str| format!("a = Div(x, {root}); b = Erf(a); c = Add(b, 1.0); d = Mul(x, c); y = Mul(d, 0.5);");
    let norm = |axis: i64| {
        format!(
            "weight w f32[25]; m = ReduceMean(x, [{axis}]); c = Sub(x, m); s = Pow(c, 2.0); v = ReduceMean(s, [{axis}]);
             e = Add(v, 0.001); r = Sqrt(e); d = Div(c, r); t = Mul(d, w); y = Add(t, w);"
        )
    };
    let silu = |result: &str| format!("s = Sigmoid(x); {result}");
    for (fused, unfused) in [
        (gelu("1.4142135"), gelu("2.0")),
        (norm(1), norm(0)),
        (silu("y = Mul(s, x);"), silu("output s; y = Mul(s, x);")),
        ("c = Cast(x) to=1; y = Neg(c);".into(), "c = Cast(x) to=6; y = Neg(c);".into()),
    ] {
        assert!(has_peak(&fused, FUSED) && !has_peak(&unfused, FUSED), "{fused}");
    }
}

#[test]
fn a_node_between_quantisers_runs_on_their_integers() {
    let sum = |dtype: &str| {
        format!(
            "weight zero {dtype}[]; q = QuantizeLinear(x, 0.5, zero); d = DequantizeLinear(q, 0.5, zero); s = Add(d, d);
             r = QuantizeLinear(s, 0.5, zero); y = DequantizeLinear(r, 0.5, zero);"
        )
    };
    assert!(has_peak(&sum("u8"), [25, 100]));
    // A signed value that is read twice stays signed, and on x86 its reader stays in floats.
    assert!(has_peak(&sum("i8"), [225, 0]));
}

#[test]
fn a_buffer_is_not_kept_for_a_shape_that_the_runtime_cannot_name() {
    let nodes =
        "a = Concat(x, x) axis=0; b = Tile(a, [1, 2]); c = Tile(b, [1, 2]); d = Slice(c, [0], [25], [1]); y = Neg(d);";
    assert!(has_peak(nodes, [1200, 0]));
    assert!(has_peak(&format!("{nodes} value a f32[twice, 25]; value d f32[twice, 25];"), [1400, 0]));
}

#[test]
fn a_size_that_a_slice_makes_has_no_label_and_nor_has_what_it_is_added_to() {
    let with = |positions: &str| {
        format!(
            "weight table f32[512, 25]; {positions} a = Add(x, p); b = Tile(a, [1, 4]); c = Tile(b, [1, 2]);
             d = Slice(c, [0], [25], [1]); y = Neg(d);"
        )
    };
    let sliced = with("length = Shape(x) end=1; p = Slice(table, [0], length, [0]);");
    assert!(has_peak(&sliced, [1200, 0]) && has_peak(&with("p = Identity(x);"), [1300, 0]));
    // A quantiser declares the shapes that it can infer, and those are not these.
    assert!(has_peak(&format!("{sliced} value length i64[1];"), [1200, 0]));
    let reshaped = with(
        "length = Shape(x) end=1; cut = Slice(table, [0], length, [0]); value sizes i64[2]; sizes = Shape(cut);
         p = Reshape(x, sizes);",
    );
    assert!(has_peak(&reshaped, [1200, 0]));
}

#[test]
fn attention_has_its_whole_scores_only_where_it_cannot_work_in_tiles() {
    let total = |operands: &str| {
        let graph = format!(
            "input x f32[1, n, 64]; input pad i32[1, n]; output y; y = ms.MultiHeadAttention({operands}) num_heads=4;"
        );
        run("fit", &graph, "--memory 8GiB --bind n=4096 --json").json()["total"].as_i64().unwrap() / MIB
    };
    const SCORES: i64 = 4 * 4096 * 4096 * 4 / MIB;
    assert!(total("x, x, x") < SCORES / 4 && total("x, x, x, _, pad") > SCORES);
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
    // This one is made on every run, so it counts twice and has its slack.
    assert!((2 * 4..=4 * 4).contains(&(overhead("t = DequantizeLinear(q, 0.5);") - stored)));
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
        ("x f32[n, 4, 64, 64]; weight w f32[4, 1, 1, 1]", "a = Conv(x, w) group=4; y = Neg(a);", 200, 229),
        ("x f32[n, 2]", "s = SplitToSequence(x); y = SequenceAt(s, 0);", 200_000, 122),
        (
            "x f32[n]",
            "last, y = Loop(100000, _, x) body={
                 input i i64[]; input c bool[]; input a; output d; output e; output f;
                 d = Identity(c); e = Neg(a); f = Abs(a); };",
            1,
            65,
        ),
        (
            "x f32[1, n, 8]; weight w f32[1, 768, 8]; weight r f32[1, 768, 256]; weight b f32[1, 1536]",
            "y = GRU(x, w, r, b) hidden_size=256 linear_before_reset=1;",
            10_000,
            135,
        ),
        (
            "x f32[n, 4096]; input w u8[4096, 128, 16]; weight s f32[524288]",
            "y = ms.MatMulNBits(x, w, s) K=4096 N=4096 bits=4 block_size=32;",
            4,
            82,
        ),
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
fn a_kernel_that_is_not_listed_leaves_no_verdict() {
    let ran = run("fit", "input x f32[n, 8]; output y; y = CenterCropPad(x, [4, 4]);", "--memory 1GiB --bind n=1");
    assert!(ran.code == Some(1) && ran.err.contains("takes scratch space of an unknown size"), "{ran:?}");
}

#[test]
fn each_of_tritons_instances_counts() {
    let served = |groups: &str| {
        let folder = Folder::new();
        folder.write("m/1/model.onnx", model("input x f32[n, 64]; weight w f32[64, 64]; output y; y = MatMul(x, w);"));
        folder.write("m/config.pbtxt", format!("backend: \"onnxruntime\" max_batch_size: 8 {groups}"));
        let report = local(&["fit", &folder.path("m"), "--memory=1GiB", "--bind=batch=8", "--json"]).json();
        ["weights", "activations", "overhead"].map(|part| report[part].as_i64().unwrap())
    };
    let one = served("instance_group { count: 1 }");
    assert_eq!(one[0], 64 * 64 * 4);
    for (groups, count) in [
        ("", 2),
        ("instance_group [{ kind: KIND_CPU }]", 2),
        ("instance_group [{ kind: KIND_GPU }]", 1),
        ("instance_group [{ count: 3 kind: KIND_CPU }, { count: 2 kind: KIND_GPU gpus: [0] }]", 5),
    ] {
        assert_eq!(served(groups), one.map(|bytes| count * bytes), "{groups}");
    }
}

#[test]
fn a_ragged_models_formulas_are_in_the_sizes_of_its_requests() {
    let path = format!("{}/tests/fixtures/verdicts/ragged", env!("CARGO_MANIFEST_DIR"));
    let report = local(&["fit", &path, "--memory=1GiB", "--json"]).json();
    let formula = report["formula"].as_str().unwrap();
    assert!(report["symbol"] == "x_dim1" && formula.contains("x_dim1") && !formula.contains("total"), "{report}");
}

#[test]
fn a_checkpoint_is_not_for_onnx_runtime() {
    let folder = Folder::new();
    let path = folder.write("model.safetensors", safetensors(&[("w", "F32", &[256], 1024)]));
    local(&["fit", &path, "--memory", "1GiB", "--runtime", "onnxruntime"])
        .fails(2, "onnxruntime does not load a model of this format; give --runtime transformers or ideal");
}

#[test]
fn a_cap_on_the_working_bytes_holds_for_a_file_a_stored_signature_and_a_range() {
    let server = Server::start();
    let folder = Folder::new();
    let path = folder.write("m.onnx", model("input x f32[n, 25]; output y; y = Neg(x);"));
    remote(&server, &["import", &path, "--name", "m"]).ok();
    let answer = local(&["check", &path, "x=[10, 25]", "--json"]).json();
    let needed: i64 = answer["workingNbytes"]["upperBound"].as_str().unwrap().parse().unwrap();
    assert!(needed > MIB + 2 * 1000, "{answer}");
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
