//! How an ONNX graph becomes a signature: a test for each kind of label in docs/reference/formats.md.

use super::files::Folder;
use super::files::onnx::*;
use super::run::{Ran, assert_rows, local, remote};
use crate::support::Server;

fn inspect(graph: &[Vec<u8>], flags: &[&str]) -> Ran {
    local(&[&["inspect", &Folder::new().write("m.onnx", model(graph))], flags].concat())
}

/// A server on which the graph is the signature `m`, and what the import said on standard error.
fn import(graph: &[Vec<u8>], flags: &[&str]) -> (Server, String) {
    let server = Server::start();
    let ran =
        remote(&server, &[&["import", &Folder::new().write("m.onnx", model(graph)), "--name", "m"], flags].concat());
    assert_eq!(ran.code, Some(0), "{ran:?}");
    (server, ran.err)
}

fn check(server: &Server, inputs: &[&str]) -> Ran {
    remote(server, &[&["check", "m"], inputs].concat())
}

#[test]
fn a_name_is_one_shared_symbol_from_zero() {
    let dims = ["batch_size", "s77", "unk__316"];
    let (server, remarks) = import(&[input("a", &dims), input("b", &dims), output("y", &["batch_size", "4"])], &[]);
    assert_eq!(remarks, "");
    assert_rows(&check(&server, &["a=i64[0,2,3]", "b=i64[0,2,3]"]).ok(), &["y f32[0, 4] 0 B"]);
    let refusal = check(&server, &["a=i64[1,2,3]", "b=i64[2,3,4]"]).fails(1, "refused: b has 2 in dimension 0");
    assert_eq!(refusal.lines().count(), 3, "{refusal}");
}

#[test]
fn an_invalid_name_is_renamed_without_collisions() {
    let long = "n".repeat(200);
    let dims = ["batch size", "p2o.DynamicDimension.0", "lambda", "_0", "_seq", "批", "batch.size", "min", &long];
    let ran = inspect(&[input("a", &dims), input("b", &["batch size", "batch_size", "2*batch size"])], &[]);
    assert_rows(&ran.err, &["renamed: `batch size` is the symbol batch_size_2", "renamed: `_0` is the symbol dim_0"]);
    assert_eq!(ran.err.lines().count(), dims.len());
    let a = format!(
        "input a i64[batch_size_2, p2o_DynamicDimension_0, dim_lambda, dim_0, seq, dim, batch_size_3, dim_min, {}]",
        &long[..112]
    );
    assert_rows(&ran.ok(), &[&a, "input b i64[batch_size_2, batch_size, 2*batch_size_2]"]);
}

#[test]
fn with_json_a_diagnostic_is_in_the_answer() {
    let folder = Folder::new();
    let file = folder.write("m.onnx", model(&[input("a", &["batch size"])]));
    let server = Server::start();
    let runs = [
        local(&["inspect", &file, "--json"]),
        local(&["analyze", &file, "--json"]),
        local(&["check", &file, "a=i64[2]", "--json"]),
        local(&["fit", &file, "--memory", "1GiB", "--json"]),
        remote(&server, &["analyze", &file, "--json"]),
        remote(&server, &["import", &file, "--name", "m", "--json"]),
    ];
    let expected = serde_json::json!({
        "code": "LABEL_RENAMED",
        "subject": "batch size",
        "message": "`batch size` is the symbol batch_size",
    });
    for ran in runs {
        assert_eq!(ran.json()["diagnostics"][0], expected);
    }
    let refusal = local(&["check", &file, "a=i64[2, 2]", "--json"]).err;
    let refusal: serde_json::Value = serde_json::from_str(&refusal).unwrap();
    assert_eq!(refusal["reason"], "REASON_SIGNATURE_MISMATCH");
    assert_eq!(refusal["op"], "check_inputs");
    assert_eq!(refusal["diagnostics"][0], expected);
    let summary = remote(&server, &["summary", "absent", "--json"]).json();
    assert_eq!(summary["diagnostics"][0]["code"], "NOTHING_STORED");

    let diagnostic = &tensormeta::Model::read(&file).unwrap().diagnostics[0];
    assert_eq!((diagnostic.code(), &*diagnostic.subject), ("LABEL_RENAMED", "batch size"));
}

#[test]
fn an_unknown_size_is_a_fresh_symbol_each_time() {
    let dims = ["?", "?", "None", "None", "", "<unset>", "-1", "-1"];
    let (server, _) = import(&[input("a", &dims), input("b", &["?", "a_dim0", "0"])], &[]);
    let accepted = check(&server, &["a=i64[0,1,2,3,4,5,6,7]", "b=i64[8,9,0]", "--json"]).json();
    assert_eq!(accepted["bindings"].as_object().unwrap().len(), 10);
    check(&server, &["a=i64[0,1,2,3,4,5,6,7]", "b=i64[8,9,1]"]).fails(1, "dimension 2");
}

#[test]
fn an_expression_over_names_that_stand_alone_is_enforced() {
    let dims = ["2*seq", "Min(128, past)", "PythonMod(-past, 8)", "CeilToInt(IntTrueDiv(past, 3))", "seq - 1"];
    let graph = [input("mask", &["seq + past"]), input("ids", &["seq"]), input("kv", &["past"]), output("y", &dims)];
    let (server, remarks) = import(&graph, &[]);
    assert_eq!(remarks, "");
    let accepted = check(&server, &["mask=[135]", "ids=[5]", "kv=[130]", "--json"]).json();
    assert_eq!(accepted["outputs"][0]["spec"]["shape"], serde_json::json!(["10", "128", "6", "44", "4"]));
    check(&server, &["mask=[134]", "ids=[5]", "kv=[130]"]).fails(1, "refused: mask has 134");
    check(&server, &["mask=[1]", "ids=[0]", "kv=[1]"]).fails(1, "seq - 1");
    inspect(&[input("a", &["n", "-n - 1"])], &[]).fails(1, "negative");
}

#[test]
fn any_other_expression_is_one_opaque_symbol_per_string() {
    let dims = ["n", "n / 2", "n / 2", "n/2", "n + other", "floor(n/2)", "2*only_out", "n % 0"];
    let text = inspect(&[input("a", &dims), output("y", &["n / 2", "only_out"])], &[]).ok();
    let a = "input a i64[n, n_2, n_2, n_2_2, n_other, floor_n_2, dim_2_only_out, n_0]";
    assert_rows(&text, &[a, "output y f32[n_2, only_out]"]);
}

#[test]
fn past_plus_one_is_opaque() {
    let graph = [
        input("ids", &["sequence_length"]),
        input("kv", &["past_sequence_length"]),
        input("mask", &["past_sequence_length + 1"]),
        output("present", &["past_sequence_length + 1", "sequence_length + 1", "past_sequence_length + 2"]),
    ];
    let (server, remarks) = import(&graph, &[]);
    assert_eq!(remarks.matches("warning: `past_sequence_length + 1` is not enforced").count(), 1, "{remarks}");
    assert_rows(&check(&server, &["ids=[5]", "kv=[3]", "mask=[8]"]).ok(), &["present f32[8, 6, 5] 960 B"]);
    for label in ["past+1", "1 + past", "(past + 1)"] {
        assert!(inspect(&[input("a", &["past", label])], &[]).err.contains("is not enforced"), "{label}");
    }
}

#[test]
fn a_name_that_only_outputs_have_is_unbounded() {
    let graph = [input("image", &["3"]), output("boxes", &["found", "4"])];
    let (server, remarks) = import(&graph, &[]);
    assert!(remarks.contains("warning: only outputs have `found`, so output bytes have no bound"), "{remarks}");
    assert_rows(&check(&server, &["image=[3]"]).ok(), &["outputs 16*found, unbounded"]);
    check(&server, &["image=[3]", "--max-output-bytes", "2**40"]).fails(1, "refused");
    assert_eq!(inspect(&graph, &["--symbol", "found<=100"]).err, "");
    let many = inspect(&[output("y", &["?"; 10])], &[]).err;
    assert!(many.lines().count() == 1 && many.contains("`y_dim7` and 2 more"), "{many}");
}

#[test]
fn a_repeated_output_counts_once() {
    let (server, _) = import(&[input("x", &["n"]), output("y", &["n"]), output("y", &["n"])], &[]);
    assert_rows(&check(&server, &["x=[3]"]).ok(), &["y f32[3] 12 B", "outputs 12 bytes"]);
}

#[test]
fn check_reaches_inputs_with_odd_names() {
    let (server, _) = import(&[input("in:0", &["n"]), input("k=v[0]", &["n"]), input("<s>", &["n"])], &[]);
    assert_rows(&check(&server, &["in:0=[3]", "k=v[0]=i64[3]", "<s>=[3]"]).ok(), &["accepted: n = 3"]);
    check(&server, &["i64[3]"]).fails(2, "write a name");
}

#[test]
fn a_sequence_or_an_optional_has_its_elements_shape_and_other_types_have_none() {
    let element = || field(1, tensor_type(FLOAT, &["2"]));
    let graph = [
        input_of_type("shapeless", field(1, integer(1, FLOAT))),
        input_of_type("sequence", field(4, element())),
        input_of_type("map", field(5, integer(1, INT64))),
        input_of_type("maybe", field(9, element())),
        input("scalar", &[]),
    ];
    let expected = [
        "input shapeless f32 of any shape",
        "input sequence f32[2]",
        "input map any value",
        "input maybe f32[2] optional",
        "input scalar i64[]",
    ];
    assert_rows(&inspect(&graph, &[]).ok(), &expected);
}

#[test]
fn an_input_that_is_an_initializer_is_optional() {
    let (server, _) = import(&[input("x", &["2"]), input("bias", &["2"]), initializer("bias", INT64, &[2])], &[]);
    check(&server, &["x=i64[2]"]).ok();
    check(&server, &["x=i64[2]", "bias=i64[3]"]).fails(1, "refused: bias");
    check(&server, &["bias=i64[2]"]).fails(1, "refused");
}

#[test]
fn initializers_become_tensors_wherever_their_data_is() {
    let location = field(13, [field(1, "location"), field(2, "absent.onnx_data")].concat());
    let graph = [
        field(5, [tensor("external", FLOAT, &[256, 2]), location, integer(14, 1)].concat()),
        field(5, [field(9, [0; 8]), field(1, [3, 5]), integer(2, 22), field(8, "packed")].concat()),
        field(15, [field(1, tensor("sparse", FLOAT, &[1])), integer(3, 4), integer(3, 4)].concat()),
    ];
    let expected = ["external f32[256, 2] 2.00 KiB", "packed i4[3, 5] 8 B", "sparse f32[4, 4] 64 B"];
    assert_rows(&inspect(&graph, &[]).ok(), &expected);
    inspect(&[initializer("w", 99, &[1])], &[]).fails(1, "`w` has the data type 99");
    inspect(&[initializer("w", FLOAT, &[1; 65])], &[]).fails(1, "limit of 64 dimensions");
    inspect(&[initializer("w", FLOAT, &[-2])], &[]).fails(1, "tensor `w`");
}

#[test]
fn stated_limits_are_enforced_and_mistyped_ones_refused() {
    let graph = [input("ids", &["seq"]), input("kv", &["past"])];
    let (server, _) =
        import(&graph, &["--symbol", "seq<=512", "--symbol", "past >= 1", "--constraint", "past + seq <= 1024"]);
    check(&server, &["ids=[512]", "kv=[512]"]).ok();
    check(&server, &["ids=[0]", "kv=[1]"]).ok();
    check(&server, &["ids=[513]", "kv=[1]"]).fails(1, "512");
    check(&server, &["ids=[1]", "kv=[0]"]).fails(1, "past");
    check(&server, &["ids=[512]", "kv=[513]"]).fails(1, "1024");
    inspect(&graph, &["--symbol", "sqe<=512"]).fails(1, "no symbol `sqe`; the nearest is `seq`");
    inspect(&graph, &["--constraint", "sqe <= 512"]).fails(1, "sqe");
    inspect(&graph, &["--symbol", "seq<="]).fails(2, "--symbol");
    inspect(&graph, &["--symbol", "seq=8"]).fails(2, "one range, such as");
}
