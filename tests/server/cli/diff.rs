//! `tensormeta diff`, the same report from an import, and `CompareModels`.

use std::process::Command;

use serde_json::{Value, json};

use super::files::onnx::{field, integer};
use super::files::{Folder, safetensors};
use super::run::{Ran, assert_rows, local, remote, tensormeta};
use crate::graphs::text::model;
use crate::support::pb::model_service_client::ModelServiceClient;
use crate::support::pb::model_source::Source;
use crate::support::{Server, detail, pb};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/graphs/models");
const EXPORTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/exported");

/// An encoder with 64 tokens and 16 positions.
const ENCODER: &str = "input ids i64[batch, seq]; weight words f32[64, 8]; weight places f32[16, 8]; output y;
    e = Gather(words, ids); s = Shape(ids); n = Gather(s, 1); r = Range(0, n, 1); p = Gather(places, r); y = Add(e, p);";

struct Pair {
    folder: Folder,
    old: String,
    new: String,
}

impl Pair {
    fn of_files(old: (&str, impl AsRef<[u8]>), new: (&str, impl AsRef<[u8]>)) -> Self {
        let folder = Folder::new();
        Self { old: folder.write(old.0, old.1), new: folder.write(new.0, new.1), folder }
    }

    fn of_graphs(old: &str, new: &str) -> Self {
        Self::of_files(("old.onnx", model(old)), ("new.onnx", model(new)))
    }

    fn of_signatures(old: &Value, new: &Value) -> Self {
        Self::of_files(("old.json", old.to_string()), ("new.json", new.to_string()))
    }

    fn diff(&self, flags: &[&str]) -> Ran {
        local(&[&["diff", &self.old, &self.new], flags].concat())
    }

    /// The verdict, and the kinds of the changes that are not harmless. It pastes each break into a shell's `check`.
    fn summary(&self, flags: &[&str]) -> String {
        let answer = answer_of(self.diff(&[flags, &["--json"]].concat()));
        let short = |name: &Value, prefix| name.as_str().unwrap().trim_start_matches(prefix).to_lowercase();
        let mut words = vec![short(&answer["compatibility"], "COMPATIBILITY_")];
        for change in answer["changes"].as_array().into_iter().flatten() {
            let kind = short(&change["kind"], "CHANGE_KIND_");
            match change["effect"].as_str().unwrap() {
                "EFFECT_BREAKS" => {
                    self.assert_is_shown(change);
                    words.push(kind);
                }
                "EFFECT_UNDECIDED" => words.push(format!("{kind}?")),
                _ => {}
            }
        }
        words.dedup();
        words.join(" ")
    }

    fn assert_is_shown(&self, change: &Value) {
        let arguments = change["request"]["checkArguments"].as_str().unwrap_or_default();
        let check = |file: &str| {
            let program = tensormeta(&[]).get_program().to_owned();
            let script = format!(r#""$0" --json check "$1" {arguments}"#);
            Ran::from(Command::new("sh").arg("-c").arg(script).arg(program).arg(file).output().unwrap())
        };
        let on_old = check(&self.old).json();
        assert_eq!(on_old["unchecked"], Value::Null, "{change}");
        if change["isRefused"] == true {
            assert_eq!(check(&self.new).code, Some(1), "{change}");
        } else {
            let output = |answer: &Value| {
                let mut outputs = answer["outputs"].as_array().unwrap().iter();
                outputs.find(|output| output["name"] == change["subject"]).unwrap()["spec"].clone()
            };
            assert_ne!(output(&on_old), output(&check(&self.new).json()), "{change}");
        }
    }
}

/// The JSON of an answer, whose exit code must say the same.
#[track_caller]
fn answer_of(ran: Ran) -> Value {
    let answer: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    let passes = answer["isCompatible"].as_bool().unwrap() && answer["isWithinMaxGrowth"] != false;
    assert_eq!(ran.code, Some(if passes { 0 } else { 1 }), "{ran:?}");
    answer
}

/// Each case replaces some text of `old`, and has the summary from the old model to the new one and then back.
fn assert_edits(old: &str, pair_of: fn(&str, &str) -> Pair, cases: &[(&str, &str, &str, &str)]) {
    let mut faults = Vec::new();
    for (from, to, forwards, backwards) in cases {
        assert!(old.contains(from), "{from}");
        let new = old.replace(from, to);
        let found = [pair_of(old, &new).summary(&[]), pair_of(&new, old).summary(&[])];
        faults.extend((found != [*forwards, *backwards]).then(|| format!("{from:?} to {to:?} gives {found:?}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_change_to_a_graph_gets_its_verdict_and_a_request_that_shows_it() {
    assert_edits(
        ENCODER,
        Pair::of_graphs,
        &[
            ("batch, seq", "rows, tokens", "compatible", "compatible"),
            ("[16, 8]", "[12, 8]", "broken size_limit", "compatible"),
            ("[64, 8]", "[50, 8]", "broken input_values", "compatible"),
            ("batch, seq", "1, seq", "broken input_shape", "compatible"),
            ("batch, seq", "seq, seq", "broken input_shape", "compatible"),
            ("ids i64", "ids i32", "broken input_dtype", "broken input_dtype"),
            ("output y;", "output y; input mask i64[batch, seq];", "broken input_required", "broken input_removed"),
            ("output y;", "output y; input t f32[2]; weight t f32[2];", "compatible", "broken input_removed"),
            ("output y;", "output y; output e;", "compatible", "broken output_removed"),
            (", 8]", ", 4]", "broken output_shape", "broken output_shape"),
            ("y = Add(e, p);", "z = Add(e, p); y = Cast(z) to=10;", "broken output_dtype", "broken output_dtype"),
            ("y = Add(e, p);", "z = Add(e, p); y = Relu(z);", "compatible", "compatible"),
            // The two give the same shape up to 9 tokens.
            (
                "y = Add(e, p);",
                "z = Add(e, p); y = Slice(z, [0], [9], [1]);",
                "broken output_shape",
                "broken output_shape",
            ),
        ],
    );
}

#[test]
fn a_break_prints_with_its_request() {
    let ran = Pair::of_graphs(ENCODER, &ENCODER.replace("[16, 8]", "[12, 8]").replace("[64, 8]", "[50, 8]")).diff(&[]);
    assert_eq!((ran.code, ran.err.as_str()), (Some(1), ""));
    assert_rows(
        &ran.out,
        &[
            "not compatible: the new model breaks requests that ran on the old one",
            "request: 'ids=i64[1, 13]' --values ids=0..0",
            "request: 'ids=i64[1, 1]' --values ids=50..50",
            "weights 2.52 KiB -> 1.96 KiB -22.3%",
        ],
    );
}

#[test]
fn what_is_unchecked_in_either_model_is_undecided() {
    let known = "input x f32[n, 4]; output y f32[n, 4]; y = Relu(x);";
    let unknown = known.replace("Relu", "Mystery");
    assert_eq!(Pair::of_graphs(known, &unknown).summary(&[]), "undecided unchecked?");
    // The new model runs on all that the old one may have run.
    assert_eq!(Pair::of_graphs(&unknown, known).summary(&[]), "compatible");
    // Nothing shows that the old model ran on what the new one refuses.
    let fixed = Pair::of_graphs(&unknown, &known.replace("n, 4", "1, 4"));
    assert_eq!(fixed.summary(&[]), "undecided input_shape?");
    assert!(fixed.diff(&[]).out.contains("the old model accepts the request, but is not proved to run it"));
}

#[test]
fn a_sequence_is_not_taken_for_a_tensor() {
    let old = "input x f32[3]; input z f32[2]; output y; y = Relu(z);";
    assert_edits(
        old,
        Pair::of_graphs,
        &[
            ("x f32", "x sequence f32", "undecided unchecked?", "undecided unchecked?"),
            ("x f32", "x optional f32", "compatible", "broken input_required"),
        ],
    );
    let listed = old.replace("x f32", "x sequence f32");
    assert_eq!(Pair::of_graphs(&listed, &listed.replace("Relu", "Abs")).summary(&[]), "compatible");
    let ran = Pair::of_graphs(old, &listed).diff(&[]);
    assert!(ran.out.contains(r#"only in the new model, the input "x" is a sequence(float32)"#), "{ran:?}");
}

#[test]
fn a_model_whose_dtypes_conflict_is_not_compatible() {
    let old = "input x f32[n, 4]; weight w f32[4, 4]; value v f32[n, 4]; output y; v = MatMul(x, w); y = Relu(v);";
    for (from, to) in [("w f32", "w f16"), ("v f32", "v f16"), ("output y", "output y f16[n, 4]")] {
        assert_eq!(Pair::of_graphs(old, &old.replace(from, to)).summary(&[]), "undecided unchecked?", "{to}");
    }
}

#[test]
fn empty_tensors_count() {
    let plain = "input x f32[n, 4]; output y; y = Relu(x);";
    let padded =
        "input x f32[n, 4]; output y; p = Pad(x, [1, 0, 0, 0]) mode=edge; y = Slice(p, [1], [99999999999], [0]);";
    let pair = Pair::of_graphs(plain, padded);
    assert_eq!(pair.summary(&["--symbol", "n<=1000"]), "broken size_limit");
    assert_eq!(pair.summary(&["--symbol", "1<=n<=1000"]), "compatible");
}

#[test]
fn an_assumption_is_analysed_as_a_case_of_its_own() {
    // Both analyses assume a batch and a sequence that are not empty, and neither model runs without them.
    let [old, new] = ["llama.ts18.onnx", "mixtral.ts17.onnx"].map(|name| format!("{CORPUS}/{name}"));
    let answer = answer_of(local(&["diff", &old, &new, "--json"]));
    let kinds: Vec<_> = answer["changes"].as_array().unwrap().iter().map(|change| &change["kind"]).collect();
    assert!(!kinds.contains(&&json!("CHANGE_KIND_UNCHECKED")), "{answer}");
}

#[test]
fn only_weights_that_steer_nothing_may_differ_in_the_same_graph() {
    let with_weights = |nodes: &str, old: &str, new: &str| {
        let graph = format!("input x f32[n]; output y; m = Mul(x, WEIGHT); {nodes}");
        Pair::of_graphs(&graph.replace("WEIGHT", old), &graph.replace("WEIGHT", new)).summary(&[])
    };
    // Whether this runs depends on the data, and so on the weight.
    let steered = "z = NonZero(m); y = Reshape(z, [2, -1]);";
    assert_eq!(with_weights(steered, "[1.0]", "[1.0]"), "compatible");
    assert!(with_weights(steered, "[1.0]", "[0.0]").starts_with("undecided"));
    // This one is as unchecked, but only the input's own data decides.
    let beside = "z = NonZero(x); r = Reshape(z, [2, -1]); y = Abs(m);";
    assert_eq!(with_weights(beside, "[1.0]", "[0.0]"), "compatible");

    // Weights that are not read may differ between two files, but not in one.
    let unread = format!("input x f32[n, 2000]; weight w f32[2000]; output y; m = Mul(x, w); {steered}");
    let pair = Pair::of_graphs(&unread, &unread);
    assert!(pair.summary(&[]).starts_with("undecided"));
    local(&["diff", &pair.old, &pair.old]).ok();
}

#[test]
fn a_copy_of_a_real_model_is_compatible_and_so_is_its_saved_signature() {
    let onnx =
        ["bert.dynamo", "llama.ts18", "upscaler.ts18", "grouped.text"].map(|name| format!("{CORPUS}/{name}.onnx"));
    for path in onnx.into_iter().chain(["bert", "unet"].map(|name| format!("{EXPORTED}/{name}.pt2"))) {
        let saved = local(&["inspect", &path, "--json"]).json()["signature"].to_string();
        let pair = Pair::of_files(("copy", std::fs::read(&path).unwrap()), ("saved.json", saved));
        assert_eq!(pair.summary(&[]), "compatible", "{path}");
        local(&["diff", &path, &pair.old, "--max-growth", "0%"]).ok();
    }
}

#[test]
fn limits_on_the_same_graph_are_still_compared() {
    let path = format!("{CORPUS}/bert.dynamo.onnx");
    let saved = |limit| local(&["inspect", &path, "--symbol", limit, "--json"]).json()["signature"].clone();
    assert_eq!(Pair::of_signatures(&saved("batch<=8"), &saved("batch<=16")).summary(&[]), "compatible");
    assert!(Pair::of_signatures(&saved("batch<=16"), &saved("batch<=8")).summary(&[]).starts_with("broken size_limit"));
}

#[test]
fn signatures_that_are_written_by_hand_are_taken_at_their_word() {
    let old = json!({
        "inputs": [
            { "name": "ids", "text": "i64[b<=32, s]", "minValue": 0, "maxValue": 99 },
            { "name": "mask", "text": "i64[b, t]", "isOptional": true },
            { "name": "-it's odd", "unranked": "DTYPE_FLOAT32" },
        ],
        "outputs": [{ "name": "y", "text": "f32[b, 2*s]" }, { "name": "found", "text": "u8[n>=0]" }],
        "constraints": ["n <= 10*s", "s % 2 == 0"],
    });
    let pair_of = |old: &str, new: &str| Pair::of_files(("old.json", old), ("new.json", new));
    assert_edits(
        &old.to_string(),
        pair_of,
        &[
            ("b<=32", "b<=32", "compatible", "compatible"),
            ("b<=32", "b<=16", "broken size_limit", "compatible"),
            ("% 2", "% 4", "broken size_limit", "compatible"),
            ("[b, t]", "[b, s]", "broken input_shape", "compatible"),
            ("[b, t]", "[c, t]", "compatible", "broken input_shape"),
            (r#""isOptional":true"#, r#""isOptional":false"#, "broken input_required", "compatible"),
            (r#""minValue":0"#, r#""minValue":-5"#, "compatible", "broken input_values"),
            (r#""unranked":"DTYPE_FLOAT32""#, r#""text":"f32[k]""#, "broken input_shape", "compatible"),
            ("2*s]", "s + 2]", "broken output_shape", "broken output_shape"),
            ("10*s", "20*s", "undecided output_shape?", "undecided size_limit?"),
        ],
    );
}

#[test]
fn a_limit_that_ties_values_to_sizes_is_compared() {
    let lookup = |rows: &str| {
        let limit = json!({ "input": "at", "min": "0", "max": rows, "isRequired": true });
        json!({
            "inputs": [{ "name": "table", "text": "f32[2<=n]" }, { "name": "at", "text": "i32[k]" }],
            "unchecked": [{ "cause": "an input is an index", "values": limit }],
        })
    };
    assert_eq!(Pair::of_signatures(&lookup("n - 2"), &lookup("n - 1")).summary(&[]), "compatible");
    assert_eq!(Pair::of_signatures(&lookup("n - 1"), &lookup("n - 2")).summary(&[]), "broken input_values");
    let capped = Pair::of_signatures(&lookup("n - 1"), &lookup("min(n - 1, 500)"));
    assert_eq!(capped.summary(&[]), "broken input_values");
    assert_eq!(capped.summary(&["--values", "at=0..500"]), "compatible");
}

#[test]
fn a_default_of_another_size_is_not_passed_over() {
    let old = "input x f32[n]; input extra f32[k]; weight extra f32[3]; output y; y = Concat(x, extra) axis=0;";
    let summary = Pair::of_graphs(old, &old.replace("f32[3]", "f32[4]")).summary(&[]);
    assert_eq!(summary, "undecided output_shape?");
}

#[test]
fn growth_past_the_limit_fails_a_compatible_model() {
    let old = "input x f32[n, 100]; weight w f32[100, 100]; output y; y = MatMul(x, w);";
    let heavier = Pair::of_graphs(old, &old.replace("output y;", "output y; weight spare f32[10, 100];"));
    for limit in ["10%", " 10 % ", "+10.0%", "250%"] {
        assert_rows(&heavier.diff(&["--max-growth", limit]).ok(), &["weights 39.06 KiB -> 42.97 KiB +10.0%"]);
    }
    let ran = heavier.diff(&["--max-growth", "9.9%"]);
    assert_eq!(ran.code, Some(1));
    assert_rows(&ran.out, &["weights 39.06 KiB -> 42.97 KiB +10.0% past --max-growth"]);
    for unclear in ["10", "0.1", "-5%", "ten%", "inf%", "1,5%"] {
        heavier.diff(&["--max-growth", unclear]).fails(2, "such as 10%");
    }

    let tiled =
        old.replace("y = MatMul(x, w);", "t = Tile(x, [50, 1]); m = ReduceMax(t); z = MatMul(x, w); y = Add(z, m);");
    let answer =
        answer_of(Pair::of_graphs(old, &tiled).diff(&["--max-growth", "100%", "--symbol", "n<=500", "--json"]));
    assert_eq!((&answer["isCompatible"], &answer["isWithinMaxGrowth"]), (&json!(true), &json!(false)));
    assert_eq!(answer["weights"]["isWithinMaxGrowth"], true);
    assert_eq!(answer["workingMemory"]["request"]["checkArguments"], "'x=f32[500, 100]'");
}

#[test]
fn a_checkpoint_with_no_signature_has_only_its_weights_compared() {
    let [old, new] = [4, 6].map(|count| safetensors(&[("w", "F32", &[count], 4 * count as usize)]));
    let pair = Pair::of_files(("old.safetensors", old), ("new.safetensors", new));
    assert_eq!(pair.summary(&[]), "undecided unchecked?");
    assert_rows(&pair.diff(&[]).out, &["weights 16 B -> 24 B +50.0%"]);
    local(&["diff", &pair.old, &pair.folder.path("absent.onnx")]).fails(1, "absent.onnx");
}

#[test]
fn checkpoints_are_compared_by_their_settings() {
    let config = json!({
        "model_type": "bert", "architectures": ["BertModel"], "_name_or_path": "first", "vocab_size": 1000,
        "max_position_embeddings": 512, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2,
        "num_attention_heads": 4,
    });
    let old = config.to_string();
    let edited = |from, to| Pair::of_files(("old/config.json", &old), ("new/config.json", old.replace(from, to)));
    assert_eq!(edited("first", "second").summary(&[]), "compatible");
    assert!(edited("512", "256").summary(&[]).starts_with("broken size_limit"));
    // Nothing is known of other values in a mask.
    assert_eq!(edited("512", "1024").summary(&[]), "undecided input_values?");
    assert_eq!(edited("512", "1024").summary(&["--values", "attention_mask=0..1"]), "compatible");
}

#[test]
fn a_triton_model_keeps_its_graph_under_another_batch_limit() {
    let folder = Folder::new();
    let served = |name: &str, most: u32| {
        folder.write(&format!("{name}/1/model.onnx"), std::fs::read(format!("{CORPUS}/upscaler.ts18.onnx")).unwrap());
        let ports = r#"input { name: "image" data_type: TYPE_FP32 dims: [3, -1, -1] }
            output { name: "105" data_type: TYPE_FP32 dims: [3, -1, -1] }"#;
        folder.write(&format!("{name}/config.pbtxt"), format!("max_batch_size: {most} {ports}"));
        folder.path(name)
    };
    let (small, large) = (served("small", 8), served("large", 16));
    local(&["diff", &small, &large]).ok();
    assert_rows(&local(&["diff", &large, &small]).out, &["request: 'image=f32[9, 3, 5, 5]'"]);
}

#[test]
fn an_import_reports_what_diff_does() {
    let server = Server::start();
    let pair = Pair::of_graphs(ENCODER, &ENCODER.replace("[16, 8]", "[12, 8]"));
    let import = |file: &str, flags: &[&str]| remote(&server, &[&["import", file, "--name", "m"], flags].concat());
    assert_eq!(import(&pair.old, &["--json"]).json()["comparisons"], Value::Null);
    let again = import(&pair.old, &[]);
    assert_eq!(again.err, "");
    assert_rows(&again.ok(), &["compatible: the new model takes every request that the old one did"]);

    let expected = answer_of(pair.diff(&["--json"]));
    assert_eq!(answer_of(remote(&server, &["diff", "@m", &pair.new, "--json"]))["changes"], expected["changes"]);
    let stricter = import(&pair.new, &["--json"]);
    assert!(stricter.err.starts_with("warning: this breaks requests that m accepted: ids has 13"), "{stricter:?}");
    let answer = stricter.json();
    for part in ["compatibility", "changes", "workingMemory"] {
        assert_eq!(answer["comparisons"]["m"][part], expected[part]);
    }
    // The store has the named weights, and not the constants of the graph's nodes.
    assert_eq!(answer["comparisons"]["m"]["weights"], json!({ "oldNbytes": "2560", "newNbytes": "2432" }));
    assert_eq!(answer["diagnostics"][0]["code"], "REQUESTS_BROKEN");

    remote(&server, &["import", &pair.old, "--name", "before"]).ok();
    assert_eq!(answer_of(remote(&server, &["diff", "before", "m", "--json"]))["changes"], expected["changes"]);
    remote(&server, &["diff", "before", "m", "--symbol", "seq<=12"]).ok();
    remote(&server, &["diff", "before", "absent"]).fails(1, "NOT_FOUND");
}

#[tokio::test]
async fn the_call_gives_the_same_answer_and_an_import_from_a_source_does_too() {
    let server = Server::start();
    let mut models = ModelServiceClient::new(server.channel());
    let source = |source| Some(pb::ModelSource { source: Some(source), ..Default::default() });
    let [old, new] = [ENCODER, &ENCODER.replace("[64, 8]", "[50, 8]")].map(|text| source(Source::Onnx(model(text))));
    let request = pb::CompareModelsRequest { old: old.clone(), new: new.clone(), ..Default::default() };

    let answer = models.compare_models(request.clone()).await.unwrap().into_inner();
    let [change] = &answer.changes[..] else { panic!("{answer:?}") };
    assert_eq!((answer.is_compatible, change.kind()), (Some(false), pb::ChangeKind::InputValues));
    assert_eq!(change.request.as_ref().unwrap().inputs[0].max_value, Some(50));

    let values = [("ids".into(), pb::ElementRange { min: 0, max: 49 })].into();
    let narrowed = pb::CompareModelsRequest { values, max_growth_percent: Some(0.0), ..request.clone() };
    let passed = models.compare_models(narrowed).await.unwrap().into_inner();
    assert_eq!((passed.is_compatible, passed.is_within_max_growth), (Some(true), Some(true)));

    for (subject, wrong) in [
        ("new", pb::CompareModelsRequest { new: None, ..request.clone() }),
        ("max_growth_percent", pb::CompareModelsRequest { max_growth_percent: Some(f64::NAN), ..request }),
    ] {
        assert_eq!(detail(&models.compare_models(wrong).await.unwrap_err()).subject, subject);
    }

    let import = |model| pb::ImportFromSourceRequest { model, name: "m".into(), ..Default::default() };
    assert!(models.import_from_source(import(old)).await.unwrap().into_inner().comparisons.is_empty());
    let replaced = models.import_from_source(import(new)).await.unwrap().into_inner();
    assert_eq!(replaced.comparisons["m"].changes, answer.changes);
    assert!(replaced.diagnostics.iter().any(|diagnostic| diagnostic.code == "REQUESTS_BROKEN"));
}

#[test]
fn a_model_that_may_not_load_is_not_compatible_and_gets_no_fit() {
    let through = |dtype| format!("input x f32[n]; output y; c = Cast(x) to={dtype}; r = Relu(c); y = Cast(r) to=1;");
    let (with_int32, with_int16) = (through(6), through(5));
    assert_eq!(Pair::of_graphs(&through(1), &with_int32).summary(&[]), "compatible");
    assert_eq!(Pair::of_graphs(&with_int16, &with_int16).summary(&[]), "compatible");
    let pair = Pair::of_graphs(&with_int32, &with_int16);
    assert_eq!(pair.summary(&[]), "undecided unchecked?");
    let fit = |file| local(&["fit", file, "--memory", "1GiB", "--runtime", "onnxruntime", "--bind", "n=3"]);
    assert!(fit(&pair.old).out.starts_with("fits"));
    let unknown = fit(&pair.new);
    assert!(unknown.code != Some(0) && format!("{unknown:?}").contains("no CPU kernel"), "{unknown:?}");

    // The graphs are the same here, and only an import that no node uses has changed.
    let import = field(8, [field(1, "com.microsoft"), integer(2, 2)].concat());
    let pair = Pair::of_files(("old.onnx", model(ENCODER)), ("new.onnx", [model(ENCODER), import].concat()));
    assert_eq!(pair.summary(&[]), "undecided unchecked?");
}
