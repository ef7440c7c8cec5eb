//! `fit`. `.ci/formats` compares each kind of cache with that of transformers.

use serde_json::{Value, json};

use super::files::{Folder, gguf, onnx};
use super::run::{Ran, assert_rows, local};
use crate::graphs::text::model;

/// 4 layers that each cache 2 heads of 8: 256 bytes a token.
fn llama() -> Value {
    json!({
        "model_type": "llama", "torch_dtype": "bfloat16", "num_hidden_layers": 4, "hidden_size": 64,
        "num_attention_heads": 8, "num_key_value_heads": 2, "max_position_embeddings": 512, "intermediate_size": 32,
        "vocab_size": 10,
    })
}

fn with(mut config: Value, changes: Value) -> Value {
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

/// For the ideal runtime, in steps of one token, so that beside the cache only the inputs grow with the length.
fn fit_file(config: impl AsRef<[u8]>, args: &str) -> Ran {
    let folder = Folder::new();
    let path = folder.write("config.json", config);
    local(&[&["fit", &path, "--runtime=ideal", "--chunk=1"], &args.split(' ').collect::<Vec<_>>()[..]].concat())
}

fn fit(config: &Value, args: &str) -> Ran {
    fit_file(config.to_string(), args)
}

#[test]
fn the_largest_batch_comes_with_the_formulas() {
    insta::assert_snapshot!(fit(&llama(), "--memory 1MiB --bind seq=128").ok(), @"
    largest: batch = 25 fits in 1.00 MiB

    part         at batch = 25  bytes
    weights         131.62 KiB  134784
    cache           800.00 KiB  32768*batch
    activations      60.94 KiB  2496*batch
    overhead               0 B  0
    total           992.56 KiB  35264*batch + 134784

    runtime: ideal
    note: the cache holds bfloat16; --cache-dtype sets another
    note: this is a floor, with one kernel for each block and no spare memory; a real runtime takes more
    ");
    let report = fit(&llama(), "--memory 1MiB --symbol seq<=128 --json").json();
    let figures = ["weights", "cache", "activations", "largest"].map(|key| report[key].as_i64());
    assert_eq!(figures, [Some(134_784), Some(25 * 32768), Some(25 * 2496), Some(25)]);
    assert_eq!([&report["runtime"], &report["overhead"]], [&json!("ideal"), &json!(0)]);
    assert_eq!(report["total"], 134_784 + 25 * 35264);
}

#[test]
fn the_symbol_that_has_no_value_is_the_one_to_find() {
    let report = fit(&llama(), "--memory 1MiB --bind batch=16 --json").json();
    assert_eq!((&report["symbol"], &report["largest"]), (&json!("seq"), &json!(208)));
    fit(&llama(), "--memory 1MiB --bind seq_len=2").fails(1, "no symbol `seq_len`; the nearest is `seq`");
    fit(&llama(), "--memory 1MiB --bind seq=2 --largest seq").fails(2, "keep one");
}

#[test]
fn the_largest_sequence_is_within_the_models_context() {
    let report = fit(&llama(), "--memory 1MiB --bind batch=2 --json").json();
    assert_eq!([&report["largest"], &report["limit"]], [&json!(512), &json!("unchecked")]);
    assert_eq!(report["cache"], 2 * 512 * 256);
    let printed = fit(&llama(), "--memory 1MiB --bind batch=2 --symbol seq<=4096").ok();
    assert!(printed.contains("seq = 512 fits") && printed.contains("a context length of 512 tokens"), "{printed}");
    assert_eq!(fit(&llama(), "--memory 1MiB --largest seq --json").json()["trade"][0]["largest"], 418);
    fit(&llama(), "--memory 1MiB --bind batch=2 --symbol seq>=600").fails(1, "give it a value with --bind");

    let report = fit(&llama(), "--memory 1MiB --bind seq=1024 --json").json();
    assert!(report["largest"] == 3 && report["notes"].to_string().contains("a context length of only 512"));
}

#[test]
fn a_runtime_is_one_of_those_that_are_known() {
    local(&["fit", "config.json", "--memory", "1MiB", "--runtime", "other"]).fails(2, "is none of the runtimes");
}

#[test]
fn open_symbols_give_a_trade_and_bound_ones_a_verdict() {
    assert_rows(&fit(&llama(), "--memory 1MiB").ok(), &["seq up to largest batch in 1.00 MiB", "4 594", "512 6"]);
    assert_eq!(fit(&llama(), "--memory 1MiB --json").json()["largest"], Value::Null);
    assert_rows(
        &fit(&llama(), "--memory 136768 --bind batch=2 --bind seq=2").ok(),
        &["fits: 0 B of 133.56 KiB is left"],
    );
    for (args, line) in [
        ("--memory 136767 --bind batch=2 --bind seq=2", "does not fit: it needs 1 B more than 133.56 KiB"),
        ("--memory 135000 --bind seq=2", "does not fit: even the smallest batch needs more than 131.84 KiB"),
        ("--memory 1000", "does not fit: the weights alone take more than 1000 B"),
    ] {
        let ran = fit(&llama(), args);
        assert_eq!(ran.code, Some(1), "{ran:?}");
        assert_rows(&ran.out, &[line]);
    }
}

#[test]
fn each_kind_of_attention_has_its_formula() {
    let sliding = json!(["sliding_attention", "full_attention", "full_attention", "sliding_attention"]);
    for (changes, formula) in [
        (json!({ "num_key_value_heads": null }), "1024*batch*seq"),
        (json!({ "head_dim": 32 }), "1024*batch*seq"),
        (json!({ "torch_dtype": null }), "512*batch*seq"),
        (json!({ "model_type": "falcon" }), "128*batch*seq"),
        (json!({ "model_type": "mistral", "sliding_window": 16 }), "256*batch*min(seq, 15)"),
        (json!({ "model_type": "qwen2", "sliding_window": 16, "use_sliding_window": false }), "256*batch*seq"),
        (json!({ "sliding_window": 16, "layer_types": sliding }), "128*batch*seq + 128*batch*min(seq, 15)"),
        (json!({ "model_type": "deepseek_v3", "kv_lora_rank": 24, "qk_rope_head_dim": 8 }), "256*batch*seq"),
        (json!({ "model_type": "llava", "text_config": { "model_type": "llama" } }), "524288*batch*seq"),
        (json!({ "model_type": "lfm2", "full_attn_idxs": [1] }), "64*batch*seq + 1152*batch"),
        (json!({ "model_type": "bert" }), "0"),
    ] {
        let report: Value =
            serde_json::from_str(&fit(&with(llama(), changes.clone()), "--memory 1GiB --json").out).unwrap();
        assert_eq!(report["formula"], formula, "{changes}");
    }
    assert_eq!(fit(&llama(), "--memory 1GiB --cache-dtype q8_0 --json").json()["formula"], "136*batch*seq");
    assert_eq!(fit(&llama(), "--memory 1GiB --cache-dtype fp8 --json").json()["formula"], "128*batch*seq");
}

#[test]
fn a_cache_that_is_not_known_is_not_guessed() {
    for (changes, reason) in [
        (json!({ "model_type": "novel" }), "does not know the model_type"),
        (json!({ "is_encoder_decoder": true }), "encoder's output"),
        (json!({ "layer_types": ["a", "b", "c", "d"] }), "does not know the layer type"),
        (json!({ "num_hidden_layers": 1_u64 << 40 }), "the limit is 4096"),
        (json!({ "num_attention_heads": 0 }), "its num_attention_heads is 0"),
        (json!({ "head_dim": 1_u64 << 62 }), "the limit is 16777216"),
    ] {
        let ran = fit(&with(llama(), changes), "--memory 1GiB --bind seq=8 --json");
        assert!(ran.code == Some(1) && ran.err.contains(reason), "{ran:?}");
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        assert_eq!(["weights", "cache", "largest"].map(|key| report[key].as_i64()), [None; 3]);
    }
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let text = format!("\u{feff}{:#}", llama()).replace('\n', "\r\n");
    let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for config in [text.into_bytes(), wide] {
        assert_eq!(fit_file(config, "--memory 1MiB"), fit(&llama(), "--memory 1MiB"));
    }
}

#[test]
fn a_gguf_file_has_its_cache_in_its_keys() {
    let keys = json!({
        "general.architecture": "gemma2", "gemma2.block_count": 3, "gemma2.attention.head_count": 8,
        "gemma2.attention.head_count_kv": [1, 2, 4], "gemma2.attention.key_length": 16, "gemma2.embedding_length": 64,
        "gemma2.attention.sliding_window": 32,
    });
    let folder = Folder::new();
    let path = folder.write("m.gguf", gguf::file(&keys, &[]));
    let report = local(&["fit", &path, "--runtime", "ideal", "--memory", "1GiB", "--json"]).json();
    assert_eq!(report["formula"], "96*batch*seq + 240*batch*min(seq, 31)");
}

#[test]
fn a_graph_is_sized_by_its_peak_at_the_worst_of_its_bounds() {
    let ports = [onnx::input("x", &["batch", "seq"]), onnx::output("y", &["batch", "seq"])].concat();
    let graph = onnx::model(&[onnx::initializer("w", onnx::INT64, &[1]), onnx::node("Add", &["x", "w"], "y"), ports]);
    let folder = Folder::new();
    let path = folder.write("m.onnx", graph);
    let fit = |args: &[&str]| {
        local(&[&["fit", &path, "--memory", "16008", "--runtime", "ideal", "--json"], args].concat()).json()
    };
    let figures = |args| ["weights", "cache", "activations", "largest"].map(|key| fit(args)[key].as_i64());
    assert_eq!(figures(&["--symbol", "seq<=30"]), [Some(8), None, Some(16 * 30 * 33), Some(33)]);
    assert_eq!(figures(&["--bind", "batch=3", "--constraint", "seq % 8 == 0"])[3], Some(328));
    assert_eq!(figures(&["--bind", "seq=1", "--symbol", "batch<=5"])[3], Some(5));
    assert_eq!(fit(&["--constraint", "seq >= 200"])["trade"][0], json!({ "bounds": { "seq": 256 }, "largest": 3 }));
}

#[test]
fn the_formula_leaves_out_sums_that_are_never_the_largest() {
    let unet = format!("{}/tests/fixtures/exported/unet.pt2", env!("CARGO_MANIFEST_DIR"));
    let report = local(&["fit", &unet, "--memory", "1GiB", "--bind", "x_dim2=16", "--bind", "x_dim3=16", "--json"]);
    assert_eq!(report.json()["formula"], "35840*x_dim0");
}

#[test]
fn bytes_may_have_units() {
    let folder = Folder::new();
    let path = folder.write("m.onnx", model("input x f32[1]; output y f32[1]; y = Relu(x);"));
    let fit = |memory| local(&["fit", &path, "--runtime", "ideal", "--memory", memory, "--json"]);
    for (text, bytes) in [
        ("24GiB", 24_i64 << 30),
        ("24 GB", 24_000_000_000),
        ("16mib", 16 << 20),
        ("1.5 KiB", 1536),
        ("8*2**30", 8 << 30),
    ] {
        assert_eq!(fit(text).json()["memory"], bytes, "{text}");
    }
    for text in ["24G", "1,5GB", "lots", "1-2", "99999999EiB"] {
        fit(text).fails(2, "write bytes like 24GiB");
    }
}

fn fit_graph(graph: &str, args: &str) -> Ran {
    let folder = Folder::new();
    let path = folder.write("m.onnx", model(graph));
    local(&[&["fit", &path, "--memory", "1GiB"], &args.split_whitespace().collect::<Vec<_>>()[..]].concat())
}

#[test]
fn a_limit_is_named_with_its_source() {
    let graph = "input x f32[n]; weight w f32[8]; output y f32[8]; y = Add(x, w);";
    let printed = fit_graph(graph, "--largest n").ok();
    assert!(printed.contains("n = 8 fits in 1.00 GiB, and the model takes no more: it runs only if"), "{printed}");
    assert_eq!(fit_graph(graph, "--json").json()["limit"], "refused");
    let refusal = fit_graph(graph, "--bind n=9").fails(1, "refused: the model does not run at these sizes");
    assert!(refusal.contains("which Add at node"), "{refusal}");

    let graph = "input x f32[n]; output y f32[n]; y = Relu(x);";
    assert!(fit_graph(graph, "--symbol n<=5").ok().contains("n = 5 fits in 1.00 GiB, and its range ends there"));
    fit_graph(graph, "--constraint n%8==0 --bind n=9").fails(1, "it has the constraint n%8==0");
    assert_eq!(fit_graph(graph, "--json").json()["limit"], "memory");
}

#[test]
fn many_sizes_that_the_data_decides_are_bounded_through_the_inputs() {
    let each = |part: fn(usize) -> String| (0..30).map(part).collect::<String>();
    let graph = format!(
        "{} all = Concat({}) axis=1; count = Size(all); output count i64[];",
        each(|index| format!("input x{index} f32[b, s]; y{index} = NonZero(x{index});")),
        each(|index| format!("y{index}, ")),
    );
    // Each input has 100 floats. Their indices, in two rows, are live before and after they are joined.
    assert_eq!(fit_graph(&graph, "--bind b=1 --bind s=100 --json").json()["activations"], 30 * (400 + 2 * 1600));
    let printed = fit_graph(&graph, "--bind b=1 --bind s=100").ok();
    assert!(printed.lines().all(|line| line.len() < 120), "{printed}");
}

#[test]
fn the_hint_names_each_size_to_bound_and_leads_to_an_answer() {
    let graph = "input a i64[]; input b i64[]; output y i64[]; \
        first = Range(0, a, 1); second = Range(0, b, 1); both = Concat(first, second) axis=0; y = Size(both);";
    let error = fit_graph(graph, "").err;
    assert!(error.contains("; likewise `_1`, which Range at node \"second\" makes"), "{error}");
    let error = fit_graph(graph, "--symbol _0<=10").err;
    assert!(error.contains("hint: bound `_1`, which Range at node \"second\" makes"), "{error}");
    let error = fit_graph(graph, "--bind _1=10").err;
    assert!(
        error.contains("hint: bound `_0`, which Range at node \"first\" makes, with --symbol '_0<=N'\n"),
        "{error}"
    );
    assert_eq!(fit_graph(graph, "--symbol _0<=10 --symbol _1<=10 --json").json()["activations"], 16 + 2 * 160);
}
