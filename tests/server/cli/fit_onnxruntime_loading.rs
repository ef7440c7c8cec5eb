//! What `fit` counts for loading a model, against the MiB by which ONNX Runtime 1.32's process grew.
//!
//! The recorded weights all differed, since the runtime packs equal ones only once.

use super::files::Folder;
use super::files::onnx::{field, integer, tensor};
use super::run::local;
use crate::graphs::text::model;

const MIB: f64 = (1 << 20) as f64;

/// For a model with an input whose first size is `n`.
fn total_mib(file: Vec<u8>) -> f64 {
    let folder = Folder::new();
    let report = local(&["fit", &folder.write("m.onnx", file), "--memory=8GiB", "--bind=n=1", "--json"]).json();
    report["total"].as_f64().unwrap_or_else(|| panic!("{report}")) / MIB
}

#[track_caller]
fn assert_covers(graph: &str, recorded: f64, most_times: f64) {
    let times = total_mib(model(graph)) / recorded;
    assert!((1.0..most_times).contains(&times), "{times:.2} times");
}

/// Nodes from `x0` to `x{count}`. In the text of a step, `#` is its number and `%` the next.
fn chain(count: usize, step: &str) -> String {
    (0..count).map(|at| step.replace('#', &at.to_string()).replace('%', &(at + 1).to_string())).collect()
}

#[test]
fn the_weights_of_a_subgraph_are_copied_for_each_level() {
    for (depth, recorded) in [(1, 48.0), (3, 112.0)] {
        let lookups = chain(2, "weight w# f32[2048, 1024]; r# = Gather(w#, x#); x% = ArgMax(r#) axis=1 keepdims=0;");
        let nested = (0..depth).fold(format!("output x2; {lookups}"), |inner, level| {
            let otherwise = format!("output e{level}; e{level} = Identity(x0);");
            format!("output y{level}; y{level} = If(c) then_branch={{ {inner} }} else_branch={{ {otherwise} }};")
        });
        assert_covers(&format!("input x0 i64[n]; input c bool[1]; {nested}"), recorded, 1.6);
    }
}

#[test]
fn a_branch_is_prepared_whether_or_not_a_request_takes_it() {
    let weights = chain(4, "weight w# f32[2048, 2048];");
    let products = chain(4, "t# = Transpose(w#); x% = MatMul(x#, t#);");
    for least_rows in [0, 2] {
        let graph = format!(
            "input x0 f32[n, 2048]; output y; {weights} s = Shape(x0) end=1; c = Less(s, [{least_rows}]);
             y = If(c) then_branch={{ output x4; {products} }} else_branch={{ output e; e = Cos(x0); }};"
        );
        assert_covers(&graph, 248.0, 1.3);
    }
}

#[test]
fn each_subgraph_and_each_initializer_has_tables_of_its_own() {
    let branches = "x% = If(c) then_branch={ output a#; a# = Sin(x#); } else_branch={ output b#; b# = Cos(x#); };";
    let growth = |inputs: &str, count: usize, step: &str| {
        let total = |count| total_mib(model(&format!("{inputs} output x{count}; {}", chain(count, step))));
        total(count) - total(1)
    };
    assert!(growth("input x0 f32[n]; input c bool[1];", 500, branches) > 14.0);
    assert!(growth("input x0 f32[n];", 5000, "weight w# f32[1]; x% = Add(x#, w#);") > 22.0);
}

#[test]
fn weights_are_packed_in_whole_blocks() {
    assert_covers("input x f32[n, 1000000]; weight w f32[1000000, 1]; output y; y = MatMul(x, w);", 73.0, 1.4);
    assert_covers("input x f32[n, 4096, 16, 16]; weight w f32[1, 4096, 16, 16]; output y; y = Conv(x, w);", 207.0, 1.5);
    let groups = "input x u8[n, 65536, 8, 8]; weight w i8[65536, 2, 7, 7]; weight u u8[]; weight z i8[]; output y;
                  y = QLinearConv(x, 1.0, u, w, 1.0, z, 1.0, u) group=32768;";
    assert!(total_mib(model(groups)) > 74.0);
}

#[test]
fn a_large_weight_is_given_back_once_it_is_packed() {
    let products = chain(3, "weight w# f32[3072, 3072]; x% = MatMul(x#, w#);");
    assert_covers(&format!("input x0 f32[n, 3072]; output x3; {products}"), 152.0, 1.3);
}

#[test]
fn a_norm_is_multiplied_into_a_copy_of_the_weights_before_it() {
    let layers = chain(12, "weight w# f32[1024, 1024]; a# = MatMul(x#, w#); x% = BatchNormalization(a#, v, v, v, v);");
    assert_covers(&format!("input x0 f32[n, 1024]; weight v f32[1024]; output x12; {layers}"), 156.0, 1.3);
}

#[test]
fn what_follows_from_a_fixed_shape_is_kept_as_a_constant() {
    let layers = chain(16, "s# = Shape(x#); o# = ConstantOfShape(s#); t# = Trilu(o#); x% = Add(x#, t#);");
    assert_covers(&format!("input x0 f32[1024, 1024]; input unread f32[n]; output x16; {layers}"), 151.0, 1.4);
}

#[test]
fn a_table_of_16_bit_floats_is_widened_unless_an_input_indexes_it() {
    let lookup = |indices: &str| {
        format!(
            "input i i64[n]; weight w f16[16384, 1024]; output y;
             j = {indices}(i); x = Gather(w, j); z = Add(x, x); y = Softmax(z);"
        )
    };
    assert_covers(&lookup("Abs"), 136.0, 1.2);
    assert_covers(&lookup("Identity"), 72.0, 1.2);
}

#[test]
fn arithmetic_on_16_bit_weights_is_done_on_each_run() {
    let graph = "input x f16[n, 2048]; weight w f16[2048, 2048]; weight k f16[]; output y;
                 a = Mul(w, k); b = Add(a, k); y = MatMul(x, b);";
    assert_covers(graph, 96.0, 1.5);
}

#[test]
fn what_protobuf_keeps_of_the_file_counts() {
    const INT8: i64 = 3;
    const ELEMENTS: usize = 2 << 20;
    // A second graph is merged with the first.
    let with = |more: Vec<u8>| total_mib([model("input x f32[n]; output y; y = Neg(x);"), field(7, more)].concat());
    let weight = |data| field(5, [tensor("w", INT8, &[ELEMENTS as i64]), field(data, vec![1; ELEMENTS])].concat());
    let (int32_data, raw_data, doc_string) = (5, 9, 10);
    assert_eq!(with(weight(int32_data)) - with(weight(raw_data)), 8.0);
    assert_eq!(with(field(doc_string, vec![b'a'; ELEMENTS])) - with(integer(99, 0)), 4.0);
}
