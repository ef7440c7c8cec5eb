//! `fit` and `check` for a `.pt2` in PyTorch. `conformance/memory/check_operators.py` tries each op's scratch space.

use serde_json::{Value, json};

use super::exported::{edited_file, fixture};
use super::files::Folder;
use super::recordings::{ROOT, replayed};
use super::run::{Ran, local, remote};
use crate::support::Server;

const BERT: [&str; 3] = ["--bind=inputs_0_dim0=4", "--bind=inputs_1_dim0=4", "--bind=inputs_0_dim1=128"];

fn program(name: &str) -> String {
    format!("{ROOT}/conformance/memory/programs/{name}.pt2")
}

fn fit(path: &str, args: &[&str]) -> Ran {
    local(&[&["fit", path, "--memory=4GiB", "--json"], args].concat())
}

#[test]
fn the_total_is_never_under_what_was_recorded() {
    let ratios = replayed("pytorch.jsonl", "memory/programs");
    assert!(ratios.len() >= 12 && ratios[ratios.len() / 2] <= 3.5, "{ratios:.2?}");
}

#[test]
fn a_program_is_sized_for_pytorch_and_the_parts_sum_to_the_total() {
    let report = fit(&fixture("bert"), &BERT).json();
    let sum: i64 = ["weights", "activations", "overhead"].iter().map(|part| report[part].as_i64().unwrap()).sum();
    assert_eq!([&report["runtime"], &report["total"]], [&json!("pytorch"), &json!(sum)]);
    assert!(report["notes"].to_string().contains("MALLOC_MMAP_THRESHOLD_"), "{report}");
    let ideal = fit(&fixture("bert"), &[BERT[0], BERT[1], BERT[2], "--runtime=ideal"]).json();
    assert_eq!([&ideal["activations"], &ideal["overhead"]], [&report["activations"], &json!(0)]);
    fit(&fixture("bert"), &["--runtime=onnxruntime"]).fails(2, "give --runtime pytorch or ideal");
}

#[test]
fn a_runtime_is_known_however_its_name_is_typed() {
    for typed in ["torch", "PyTorch", " py-torch "] {
        assert_eq!(fit(&fixture("bert"), &[BERT[0], BERT[1], "--runtime", typed]).json()["runtime"], "pytorch");
    }
    for (typed, name) in [("ORT", "onnxruntime"), ("ONNX Runtime", "onnxruntime"), ("llamacpp", "llama.cpp")] {
        fit(&fixture("bert"), &["--runtime", typed]).fails(2, &format!("{name} does not load"));
    }
    fit(&fixture("bert"), &["--runtime=pytroch"]).fails(2, "did you mean \"pytorch\"?");
    fit(&fixture("bert"), &["--runtime=vllm"]).fails(2, "is none of the runtimes onnxruntime");
}

#[test]
fn a_cap_on_the_working_bytes_holds_for_a_file_and_a_stored_signature() {
    let server = Server::start();
    let path = fixture("bert");
    remote(&server, &["import", &path, "--name", "m"]).ok();
    for name in [&path, "m"] {
        let check = |flags: &[&str]| {
            let request = ["check", name, "inputs_0=[4,128]", "inputs_1=[4,128]", "--json"];
            remote(&server, &[&request, flags].concat())
        };
        let answer = check(&[]).json();
        let [working, peak] = ["workingNbytes", "peakNbytes"]
            .map(|key| answer[key]["upperBound"].as_str().unwrap().parse::<i64>().unwrap());
        assert!(working > peak, "{answer}");
        check(&[&format!("--max-working-bytes={working}")]).ok();
        check(&[&format!("--max-working-bytes={}", working - 1)]).fails(1, "the runtime's buffers");
    }
}

/// The answer for a program in whose text the first `old` is `new`.
fn fit_edited(path: &str, old: &str, new: &str) -> Ran {
    let edit = |json: Vec<u8>| {
        let text = String::from_utf8(json).unwrap();
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1).into_bytes()
    };
    fit(&Folder::new().write("model.pt2", edited_file(path, "models/model.json", edit)), &[])
}

#[test]
fn an_op_of_unknown_scratch_space_leaves_no_verdict() {
    for unknown in ["aten.linalg_inv.default", "custom.gelu.default"] {
        let ran = fit_edited(&program("bert"), "aten.gelu.default", unknown);
        assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap()["fits"], Value::Null);
        assert!(
            ran.err.contains("takes scratch space of an unknown size") && ran.err.contains("--runtime ideal"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_size_from_the_data_is_named_with_its_node() {
    let ran = local(&["fit", &fixture("counted"), "--memory=4GiB"]);
    assert!(ran.code == Some(1) && ran.err.contains("which item at node \"item\" makes, with --symbol"), "{ran:?}");
}
