//! `analyze`, and what the analysis gives to `inspect`, `import` and `check`.

use super::files::Folder;
use super::files::onnx::{self, INT64, field, integer, node, tensor};
use super::run::{Ran, assert_rows, local, remote};
use crate::graphs::text::model;
use crate::support::Server;

fn corpus(name: &str) -> String {
    format!("{}/conformance/graphs/models/{name}.onnx", env!("CARGO_MANIFEST_DIR"))
}

fn check(fixture: &str, arguments: &[&str]) -> Ran {
    let path = format!("{}/tests/fixtures/onnx/{fixture}.onnx", env!("CARGO_MANIFEST_DIR"));
    local(&[&["check", &path], arguments].concat())
}

#[test]
fn the_first_screen_has_ports_limits_weights_and_the_peak() {
    let text = local(&["analyze", &corpus("bert.ts14")]).ok();
    assert_rows(&text, &["input input_ids i64[batch, sequence] values from -64 to 63"]);
    for words in ["f32[batch, sequence, 16]", "runs only if sequence <= 512", "weights", "the peak is"] {
        assert!(text.contains(words), "no {words:?} in:\n{text}");
    }
    assert!(text.lines().count() <= 30, "{text}");
    assert_eq!(remote(&Server::start(), &["analyze", &corpus("bert.ts14")]).ok(), text);
}

#[test]
fn sizes_can_be_narrowed_and_bound() {
    let path = corpus("bert.ts14");
    assert!(local(&["analyze", &path, "--symbol", "sequence<=128"]).ok().contains("no limit on the sizes"));
    let bound = local(&["analyze", &path, "--bind", "batch=2", "--bind", "sequence=7", "--json"]).json();
    assert!(bound["peakNbytes"]["value"].is_string(), "{bound}");
    local(&["analyze", &path, "--bind", "sequence=513"]).fails(1, "cannot run");
    local(&["analyze", &path, "--bind", "seq=5"]).fails(1, "sequence");
}

#[test]
fn a_copy_declares_every_shape() {
    let folder = Folder::new();
    let graph = "input x f32[n]; output y f32[7]; v = Concat(x, x) axis=0; y = Relu(v);";
    let path = folder.write("m.onnx", model(graph));
    let copy = folder.path("copy.onnx");
    let first = local(&["analyze", &path, "--values", "--output", &copy]);
    assert!(first.err.contains("declares the output"), "{first:?}");
    assert_rows(&first.ok(), &["v Concat f32[2*n]"]);
    let declared = [field(1, "v"), field(2, onnx::tensor_type(onnx::FLOAT, &["2*n"]))].concat();
    assert!(std::fs::read(&copy).unwrap().windows(declared.len()).any(|bytes| bytes == declared));
    assert_eq!(local(&["analyze", &copy]).err, "");
    for flag in ["--output", "--chart"] {
        assert_ne!(local(&["analyze", &path, flag, &path]).code, Some(0));
    }
    assert_eq!(std::fs::read(&path).unwrap(), model(graph));
}

#[test]
fn the_chart_marks_the_peak_and_escapes_names() {
    let folder = Folder::new();
    let path = folder.write("m.onnx", model("input x f32[n]; output y; <a&b> = Tile(x, [3]); y = ReduceSum(<a&b>);"));
    local(&["analyze", &path, "--bind", "n=1024", "--chart", &folder.path("live.svg")]).ok();
    let svg = std::fs::read_to_string(folder.path("live.svg")).unwrap();
    assert!(svg.contains("n=1024") && svg.contains("peak 16.00 KiB at ReduceSum y"), "{svg}");
    let path = folder.write("m.onnx", model("input x f32[n]; output <a&b>; <a&b> = Relu(x);"));
    local(&["analyze", &path, "--chart", &folder.path("live.svg")]).ok();
    assert!(std::fs::read_to_string(folder.path("live.svg")).unwrap().contains("Relu &lt;a&amp;b&gt;"));
}

#[test]
fn small_constants_are_read_from_external_files_in_the_folder() {
    let analyze = |location: &str| {
        let folder = Folder::new();
        folder.write_sparse("m/data", &[], 1 << 32, &[(-1_i64).to_le_bytes(), 4_i64.to_le_bytes()].concat());
        let entry = |key, value| field(13, [field(1, key), field(2, value)].concat());
        let shape =
            [tensor("s", INT64, &[2]), entry("location", location), entry("offset", "4294967296"), integer(14, 1)];
        let output = field(12, field(1, "y"));
        let graph = [onnx::input("x", &["n"]), field(5, shape.concat()), node("Reshape", &["x", "s"], "y"), output];
        local(&["analyze", &folder.write("m/m.onnx", onnx::model(&graph))])
    };
    assert!(analyze("data").ok().contains("runs only if n % 4 == 0"));
    assert!(analyze("absent").err.contains("external constants are unknown"));
    assert!(analyze("../m/data").err.contains("outside the model's folder"));
}

#[test]
fn a_graph_that_never_runs_is_an_error_but_still_imports() {
    let folder = Folder::new();
    let path = folder.write("m.onnx", model("input x f32[3]; output y f32[4]; y = Reshape(x, [4]);"));
    local(&["analyze", &path]).fails(1, "node \"y\" (Reshape) cannot run");
    let ran = remote(&Server::start(), &["import", &path, "--name", "m"]);
    assert!(ran.err.contains("only what the file declares"), "{ran:?}");
    assert_rows(&ran.ok(), &["output y f32[4]"]);
}

#[test]
fn an_import_with_no_flags_refuses_what_would_fail() {
    let server = Server::start();
    remote(&server, &["import", &corpus("bert.ts14"), "--name", "m"]).ok();
    let check = |length: usize, flags: &[&str]| {
        let ids = format!("input_ids=[1,{length}]");
        let mask = format!("attention_mask=[1,{length}]");
        remote(&server, &[&["check", "m", &ids, &mask], flags].concat())
    };
    assert!(check(512, &[]).ok().contains("peak"));
    check(513, &[]).fails(1, "runs only if sequence <= 512");
    check(512, &["--max-peak-bytes", "2**20"]).fails(1, "max_peak_nbytes is 1048576");
}

#[test]
fn constants_in_nodes_count_as_weights_but_are_not_stored() {
    let folder = Folder::new();
    let path = folder.write("m.onnx", model("weight w f32[10]; output y; y = Constant() value=f32[100];"));
    assert!(local(&["inspect", &path]).ok().contains("440 bytes"));
    let server = Server::start();
    remote(&server, &["import", &path, "--name", "m"]).ok();
    assert_eq!(super::files::names(&remote(&server, &["list", "--json"]).json()), ["m/w"]);
}

#[test]
fn misleading_labels_do_not_mislead_a_check() {
    let cases: [(&str, &[&str], &str); 5] = [
        ("stale_output", &["x=f32[1,1,100,100]"], "f32[10000, 1]"),
        ("reused_label", &["x=f32[1,1,8,8]"], "f32[1, 1, 32, 32]"),
        ("rational", &["x=f32[1,1,10]"], "f32[1, 1, 5]"),
        ("unk", &["a=f32[2,2]", "b=f32[2,3]"], "f32[2, 5]"),
        ("shared_name", &["dec=f32[1,1,4]", "enc=f32[1,9,4]", "--input", "enc=f32[batch, source, 4]"], "f32[1, 1, 9]"),
    ];
    for (fixture, arguments, output) in cases {
        let text = check(fixture, arguments).ok();
        assert!(text.contains(output), "{fixture}: {text}");
    }
    check("stale_output", &["x=f32[1,1,100,100]", "--max-output-bytes", "64"]).fails(1, "40000 bytes");
    check("unk", &["a=f32[2,2]", "b=f32[3,3]"]).fails(1, "refused");
    check("ir3", &["x=f32[1,2]", "b=f32[2]"]).fails(1, "no input \"b\"");
}

#[test]
fn a_peak_with_strings_is_a_lower_bound_everywhere() {
    let folder = Folder::new();
    let graph = "input x f32[n]; output y f32[n]; text = Cast(x) to=8; y = Cast(text) to=1;";
    let path = folder.write("m.onnx", model(graph));
    let printed = local(&["analyze", &path, "--bind", "n=10"]).ok();
    assert!(printed.contains("at least 80 bytes") && printed.contains("the peak is at least 80 B"), "{printed}");
    assert_rows(&printed, &["unknown text string[10]"]);
}

#[test]
fn a_value_whose_shape_is_only_declared_has_no_known_bytes_at_the_peak() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/verdicts/tree_column.onnx");
    let report = local(&["analyze", file, "--bind", "rows=1000"]).out;
    assert!(report.contains("unknown  scores  unknown: it rests on a shape that the file declares"), "{report}");
}
