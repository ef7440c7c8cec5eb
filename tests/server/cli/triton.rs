//! Triton's configs, folders and repositories.

use super::files::Folder;
use super::files::onnx::{FLOAT, initializer, input, model, node, output};
use super::run::{Ran, assert_rows, finish, local, remote, tensormeta};
use crate::support::Server;

const CONFIG: &str = r#"
name: "ranker"  # Comments may hold { anything ".
max_batch_size: 8
input [
  { name: "ids" data_type: TYPE_INT64 dims: [ -1 ] allow_ragged_batch: true },
  { name: "top" "_k", data_type: TYPE_INT32; dims: 1 reshape: { shape: [ ] } optional: true }
]
input < name: 'size' data_type: 8 dims: [0x2] is_shape_tensor: true >
output { name: "label" data_type: TYPE_STRING dims: -1 dims: 2 }
dynamic_batching { preferred_batch_size: [ 4, 8 ] }
parameters { key: "path" value: { string_value: "${left\x20alone}" } }
"#;

fn inspect(config: impl AsRef<[u8]>) -> Ran {
    local(&["inspect", &Folder::new().write("config.pbtxt", config)])
}

#[test]
fn a_config_becomes_a_signature() {
    insta::assert_snapshot!(inspect(CONFIG).ok(), @"
    input   ids    i64[batch, ids_dim1]
    input   top_k  i32[batch, 1]                 optional
    input   size   i32[2]
    output  label  string[batch, label_dim1, 2]
    symbol  1 <= batch <= 8
    symbol  ids_dim1 >= 0
    symbol  label_dim1 >= 0
    ");
    assert_rows(&inspect(CONFIG.replace("size: 8", "size: 0")).ok(), &["input ids i64[ids_dim0]"]);
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", CONFIG.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin = [b"# caf\xe9\n", CONFIG.as_bytes()].concat();
    for config in
        [windows.into_bytes(), wide, latin, CONFIG.replace('\n', "\r").into(), CONFIG.replace("  ", "\t").into()]
    {
        assert_eq!(inspect(config), inspect(CONFIG));
    }
    for name in ["CONFIG.PBTXT", "config.pbtxt.txt"] {
        assert_eq!(local(&["inspect", &Folder::new().write(name, CONFIG)]), inspect(CONFIG));
    }
}

#[test]
fn a_bad_config_gets_its_line_and_its_cause() {
    for (from, to, words) in [
        (
            "size: 8",
            "size: ${triton_max_batch_size}",
            "line 3: this is a template, and ${triton_max_batch_size} is not",
        ),
        ("max_batch_size", "max_batchsize", "line 3: max_batchsize is not a field that Triton has here; did you mean"),
        ("size: 8", "size: 8 max_batch_size: 9", "is given twice"),
        ("size: 8", "size: -1", "from 0 to"),
        ("TYPE_INT64", "TYPE_LONG", "line 5: data_type takes one of"),
        ("[ -1 ]", "[ -2 ]", "dims takes sizes"),
        ("\"ids\"", "“ids”", "curly quotes"),
        ("\"ids\"", "\"size\"", "two inputs are named"),
    ] {
        inspect(CONFIG.replacen(from, to, 1)).fails(1, words);
    }
    inspect(&CONFIG[..CONFIG.find("allow").unwrap()]).fails(1, "cut short");
    inspect("optimization {".repeat(100_000)).fails(1, "nest more than");
    inspect("backend: \"python\"").fails(1, "no inputs or outputs");
}

fn onnx() -> Vec<u8> {
    let inputs = ["ids", "mask"].map(|name| input(name, &["n", "seq"]));
    model(&[initializer("w", FLOAT, &[2]), inputs.concat(), output("y", &["n", "seq", "4"])])
}

fn ports(ids: &str, mask: &str, y: &str) -> String {
    let port = |name, rest| format!("{{ name: \"{name}\" {rest} }}");
    format!("max_batch_size: 4 input [{}, {}] output {}", port("ids", ids), port("mask", mask), port("y", y))
}

const ANY: &str = "data_type: TYPE_INT64 dims: -1";
const Y: &str = "data_type: TYPE_FP32 dims: [-1, -1]";

fn joined(config: &str) -> Ran {
    let folder = Folder::new();
    folder.write("2/model.onnx", "an older version, which is not read");
    folder.write("10/model.onnx", onnx());
    folder.write("config.pbtxt", config);
    local(&["inspect", &folder.path("")])
}

#[test]
fn the_newest_onnx_file_is_joined_with_the_config() {
    let expected = ["input mask i64[batch, seq]", "output y f32[batch, seq, 4]", "symbol 1 <= batch <= 4"];
    assert_rows(&joined(&ports(ANY, ANY, Y)).ok(), &expected);
    assert_rows(&joined("max_batch_size: 4").ok(), &expected);
    assert_rows(&joined("").ok(), &expected);
    assert_rows(&joined(&ports("data_type: TYPE_INT64 dims: 16", ANY, Y)).ok(), &["input mask i64[batch, 16]"]);
    let reshaped = "data_type: TYPE_INT64 dims: [1, -1] reshape { shape: -1 }";
    assert_rows(&joined(&ports(ANY, reshaped, Y)).ok(), &["input mask i64[batch, 1, seq]"]);
    let python = format!("backend: \"python\" {}", ports(ANY, ANY, Y));
    assert_rows(&joined(&python).ok(), &["input mask i64[batch, mask_dim1]"]);
}

#[test]
fn a_config_that_contradicts_its_file_is_refused() {
    let fixed = |size| format!("data_type: TYPE_INT64 dims: {size}");
    for (config, words) in [
        (ports("data_type: TYPE_INT32 dims: -1", ANY, Y), "`ids` has the dtype int32 in the config, and int64"),
        (ports(&fixed("[-1, -1]"), ANY, Y), "the shape [batch, -1, -1] in the config, and [n, seq]"),
        (ports(&fixed("8"), &fixed("9"), Y), "also sets to 8"),
        (ports(ANY, ANY, "data_type: TYPE_FP32 dims: [-1, 5]"), "`y` has the shape [batch, -1, 5]"),
        (ports(ANY, ANY, Y).replace("mask", "masks"), "the input `masks`, which the ONNX file does not; did you mean"),
        (format!("max_batch_size: 4 input {{ name: \"ids\" {ANY} }}"), "needs the input `mask`"),
    ] {
        joined(&config).fails(1, words);
    }
}

#[test]
fn a_config_at_whose_sizes_the_graph_fails_is_refused() {
    let folder = Folder::new();
    let declared = [input("ids", &["n", "a"]), input("mask", &["n", "b"]), output("y", &["n", "a"])].concat();
    folder.write("1/model.onnx", model(&[node("Add", &["ids", "mask"], "y"), declared]));
    let config =
        folder.write("config.pbtxt", ports("data_type: TYPE_INT64 dims: 8", "data_type: TYPE_INT64 dims: 9", ANY));
    local(&["inspect", &config]).fails(1, "does not run at the config's sizes");
}

#[test]
fn a_repository_imports_whole_or_not_at_all() {
    let server = Server::start();
    let folder = Folder::new();
    folder.write("ranker/config.pbtxt", CONFIG);
    folder.write("encoder/1/model.onnx", onnx());
    folder.write("engine/1/model.plan", "no config, and no ports that we can read");
    folder.write("README.md", "not a model");
    folder.write("template/config.pbtxt", "max_batch_size: ${size}");
    let import = || remote(&server, &["import", &folder.path(""), "--name", "prod"]);
    import().fails(1, "template/config.pbtxt: line 1");
    assert_eq!(remote(&server, &["list", "--signatures"]).ok(), "");

    std::fs::remove_dir_all(folder.path("template")).unwrap();
    let ran = import();
    assert!(ran.err.contains("skipped") && ran.err.contains("engine"), "{ran:?}");
    assert_eq!(remote(&server, &["list", "--signatures"]).ok(), "prod/encoder\nprod/ranker\n");
    remote(&server, &["describe", "prod/encoder/w"]).ok();
    assert_rows(&local(&["inspect", &folder.path("")]).ok(), &["encoder", "ranker", "input size i32[2]"]);
    local(&["check", &folder.path("")]).fails(1, "name one model's folder");

    std::fs::remove_dir_all(folder.path("ranker")).unwrap();
    assert!(import().err.contains("the signature prod/ranker is not from this repository"));
}

#[test]
fn stray_files_do_not_hide_a_config() {
    let folder = Folder::new();
    folder.write("ranker/config.pbtxt", CONFIG);
    folder.write("ranker/1/model.py", "");
    folder.write("ranker/weights.pt", "the backend's own");
    folder.write("source.onnx", onnx());
    for path in ["", "ranker"] {
        assert_rows(&local(&["inspect", &folder.path(path)]).ok(), &["symbol 1 <= batch <= 8"]);
    }
    folder.write("flat/config.pbtxt", "max_batch_size: 4");
    folder.write("flat/model.onnx", onnx());
    assert!(local(&["inspect", &folder.path("flat")]).err.contains("config.pbtxt is not read"));
    folder.write("run/1000/model.safetensors", "");
    local(&["inspect", &folder.path("run")]).fails(1, "if the model is in a subfolder");
}

#[test]
fn a_folder_that_was_taken_for_a_name_gets_a_hint() {
    let server = Server::start();
    let folder = Folder::new();
    folder.write("ranker/config.pbtxt", CONFIG);
    finish(tensormeta(&["check", "ranker", "--server", &server.url()]).current_dir(folder.path("")))
        .fails(1, "for the path, write ./ranker");
}
