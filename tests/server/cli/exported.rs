//! Reading the `.pt2` of torch.export. `.ci/formats` compares many more with the modules that PyTorch loads.

use std::io::{Cursor, Read, Write};

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::files::Folder;
use super::run::{Ran, assert_rows, local, remote};
use crate::support::Server;

/// PyTorch wrote these. Their weights are zeros, and their sample inputs and debugging data are left out.
pub(super) fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/exported/{name}.pt2", env!("CARGO_MANIFEST_DIR"))
}

/// The fixture, with `edit` applied to its file that ends in `ending`.
fn edited(name: &str, ending: &str, edit: impl Fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    edited_file(&fixture(name), ending, edit)
}

pub(super) fn edited_file(archive: &str, ending: &str, edit: impl Fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut source = ZipArchive::new(std::fs::File::open(archive).unwrap()).unwrap();
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..source.len() {
        let mut entry = source.by_index(index).unwrap();
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        let path = entry.name().unwrap();
        copy.start_file(&path, SimpleFileOptions::default()).unwrap();
        copy.write_all(&if path.ends_with(ending) { edit(bytes) } else { bytes }).unwrap();
    }
    copy.finish().unwrap().into_inner()
}

fn with_program(name: &str, edit: impl Fn(&mut Value)) -> Vec<u8> {
    edited(name, "model.json", |bytes| {
        let mut program = serde_json::from_slice(&bytes).unwrap();
        edit(&mut program);
        program.to_string().into()
    })
}

fn run_on(bytes: &[u8], command: &str, args: &[&str]) -> Ran {
    local(&[&[command, &Folder::new().write("model.pt2", bytes)], args].concat())
}

#[test]
fn bert_runs_up_to_its_length_and_its_vocabulary() {
    let server = Server::start();
    let imported = remote(&server, &["import", &fixture("bert"), "--name", "bert", "--json"]).json();
    assert_eq!(imported["signature"]["inputs"][1]["spec"]["symShape"], json!(["inputs_1_dim0", "inputs_0_dim1"]));
    let check = |length: usize, values: &str| {
        let inputs = ["inputs_0", "inputs_1"].map(|name| format!("{name}=i64[1, {length}]"));
        remote(&server, &["check", "bert", &inputs[0], &inputs[1], "--values", values])
    };
    check(1, "inputs_0=0..63").ok();
    check(512, "inputs_0=0..63").ok();
    check(513, "inputs_0=0..63").fails(1, "512");
    check(5, "inputs_0=0..64").fails(1, "holds the value 64");
    assert_rows(&remote(&server, &["describe", "bert/model.embeddings.position_ids"]).ok(), &["i64[1, 512]"]);
}

#[test]
fn unet_runs_at_multiples_of_8_from_16() {
    for height in [7, 8, 12, 16, 17, 20, 24, 28, 64] {
        let ran = local(&["check", &fixture("unet"), &format!("x=f32[1, 3, {height}, 16]")]);
        assert_eq!(ran.code == Some(0), height % 8 == 0 && height >= 16, "{height}: {ran:?}");
    }
    let report = local(&[
        "fit",
        &fixture("unet"),
        "--runtime=ideal",
        "--memory",
        "1MiB",
        "--bind",
        "x_dim0=1",
        "--bind",
        "x_dim3=64",
        "--json",
    ])
    .json();
    assert_eq!((&report["symbol"], report["largest"].as_i64().unwrap() % 8), (&json!("x_dim2"), 0));
}

#[test]
fn an_input_that_is_given_new_names_keeps_its_guards_and_its_outputs() {
    let check = |request| local(&["check", &fixture("unet"), "--input", "x=f32[n<=4, 3, h, w]", request, "--json"]);
    assert_eq!(check("x=f32[2, 3, 16, 24]").json()["outputs"][0]["spec"]["shape"], json!(["2", "16", "16", "24"]));
    check("x=f32[2, 3, 20, 24]").fails(1, "% 8");
}

/// `cond`'s input, of `f32[x_dim0, x_dim1, 8]`, under these nodes. `arange` and `add` write `i64[x_dim1]`, and
/// any other a tensor like the input.
fn with_nodes(nodes: &[(&str, Value)]) -> Vec<u8> {
    with_program("cond", |program| {
        let graph = &mut program["graph_module"]["graph"];
        let x = graph["tensor_values"]["x"].clone();
        graph["sym_int_values"]["length"] = x["sizes"][1].clone();
        let mut positions = x.clone();
        positions["dtype"] = json!(5);
        (positions["sizes"], positions["strides"]) = (json!([x["sizes"][1]]), json!([{ "as_int": 1 }]));
        for (op, arguments) in nodes {
            let named = |pair: &Value| json!({ "name": pair[0], "arg": pair[1] });
            let inputs: Value = arguments.as_array().unwrap().iter().map(named).collect();
            let outputs = json!([{ "as_tensor": { "name": format!("{op}_out") } }]);
            let node =
                json!({ "target": format!("torch.ops.aten.{op}.default"), "inputs": inputs, "outputs": outputs });
            graph["nodes"].as_array_mut().unwrap().push(node);
            let written = if matches!(*op, "arange" | "add") { &positions } else { &x };
            graph["tensor_values"][format!("{op}_out")] = written.clone();
        }
    })
}

#[test]
fn ops_are_checked_where_tracing_left_no_guard() {
    let tensor = |name| json!({ "as_tensor": { "name": name } });
    let x = json!(["self", tensor("x")]);
    let int = |name, value| json!([name, { "as_int": value }]);
    let check = |nodes: &[_], length: i32| run_on(&with_nodes(nodes), "check", &[&format!("x=f32[2, {length}, 8]")]);
    let topk = [("topk", json!([x, int("k", 2), int("dim", 1)]))];
    check(&topk, 2).ok();
    check(&topk, 1).fails(1, "x_dim1 >= 2");

    let positions = [
        ("arange", json!([["end", { "as_sym_int": { "as_name": "length" } }]])),
        ("add", json!([["self", tensor("arange_out")], int("other", 2)])),
        ("index_select", json!([x, int("dim", -1), ["index", tensor("add_out")]])),
    ];
    check(&positions, 6).ok();
    check(&positions, 7).fails(1, "x_dim1 <= 6");

    let squeeze = [("squeeze", json!([x, int("dim", 1)]))];
    assert!(check(&squeeze, 2).ok().contains("f32[2, 2, 2]"));
    let unsure = check(&squeeze, 1).ok();
    assert!(unsure.contains("unchecked") && !unsure.contains("f32["), "{unsure}");
}

#[test]
fn fit_passes_over_a_size_of_1_that_was_not_traced() {
    let arguments = json!([["self", { "as_tensor": { "name": "x" } }], ["dim", { "as_int": 0 }]]);
    let report = run_on(&with_nodes(&[("squeeze", arguments)]), "fit", &["--runtime=ideal", "--memory", "1MiB"]).ok();
    assert!(report.contains("largest x_dim0"), "{report}");
}

#[test]
fn the_peak_counts_a_branch_and_no_view() {
    // The input, the branch's result and the product: 4 * (2*3*8 + 2*3*8 + 2*3*3).
    let checked = local(&["check", &fixture("cond"), "x=f32[2, 3, 8]", "--json"]).json();
    assert_eq!(checked["peakNbytes"]["value"], "456");
    assert_eq!(checked["outputs"][0]["spec"]["shape"], json!(["2", "3", "3"]));
}

#[test]
fn guards_are_python_and_one_that_cannot_be_read_is_unchecked() {
    let n = "L['x'].size()[1]";
    for (guard, accepted) in [
        (format!("math.ceil({n} / 3) == 2"), vec![4, 5, 6]),
        (format!("math.trunc(0.5*torch.sym_float({n})) >= 3"), vec![6, 7]),
        (format!("not ({n} % 2 == 0 or torch.sym_min(4, {n})**2 < 9)"), vec![3, 5, 7]),
        (format!("12 % ({n} // 2) == 0 and (-1) + {n} != 5"), vec![2, 3, 4, 5, 7]),
    ] {
        let file = with_program("cond", |program| program["guards_code"] = json!([guard]));
        let runs = |size: &i32| run_on(&file, "check", &[&format!("x=f32[1, {size}, 8]")]).code == Some(0);
        assert_eq!((1..8).filter(runs).collect::<Vec<_>>(), accepted, "{guard}");
    }
    for guard in [format!("math.trunc(0.7*{n}) > 2"), "L['y'].size()[0] == 1".into(), "(".repeat(5000)] {
        let file = with_program("cond", |program| program["guards_code"] = json!([guard]));
        let report = run_on(&file, "check", &["x=f32[1, 5, 8]"]).ok();
        assert!(report.contains("unchecked: the guard") && report.contains("could not be read"), "{report}");
    }
}

#[test]
fn an_archive_that_is_cut_or_lies_is_refused() {
    let whole = std::fs::read(fixture("unet")).unwrap();
    let inspect = |bytes: &[u8]| run_on(bytes, "inspect", &[]);
    inspect(&whole[..whole.len() - 30]).fails(1, "cut short or damaged");
    inspect(&edited("unet", "weight_0", |bytes| bytes[..8].into())).fails(1, "weight_0 is cut short");
    inspect(&edited("unet", "model.json", |bytes| bytes[..999].into())).fails(1, "model.json is malformed");
    inspect(&with_program("unet", |program| program["schema_version"]["major"] = json!(9)))
        .fails(1, "schema version 9");

    let bomb = edited("cond", "model.json", |_| vec![b' '; 8 << 20]);
    inspect(&bomb).fails(1, "inflates from");
    let stated = (8_u32 << 20).to_le_bytes();
    let mut liar = bomb.clone();
    for start in (0..bomb.len()).filter(|&start| bomb[start..].starts_with(&stated)) {
        liar[start..start + 4].copy_from_slice(&100_u32.to_le_bytes());
    }
    inspect(&liar).fails(1, "model.json");
}

#[test]
fn analyze_shows_the_conditions_and_the_peak() {
    let report = local(&["analyze", &fixture("unet")]).ok();
    assert!(report.contains("runs only if x_dim2 % 8 == 0"), "{report}");
    let bound = local(&["analyze", &fixture("cond"), "--bind", "x_dim0=2", "--bind", "x_dim1=3", "--json"]).json();
    assert_eq!(bound["peakNbytes"]["value"], "456");
    local(&["analyze", &fixture("cond"), "--values"]).fails(2, "need an ONNX file");
}
