//! Weights as they are loaded. `.ci/formats` compares them with what transformers and PyTorch load.

use serde_json::{Value, json};

use super::exported::edited_file;
use super::files::{Folder, names, safetensors};
use super::run::{Ran, local};

const EMBEDDING: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/weights/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn fit(path: &str, args: &[&str]) -> Ran {
    local(&[&["fit", path, "--memory", "1GiB", "--json"], args].concat())
}

/// `fit` gives the weights also where it fails for want of a known cache.
#[track_caller]
fn report(path: &str, args: &[&str]) -> Value {
    let ran = fit(path, args);
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"))
}

#[track_caller]
fn loaded(path: &str) -> i64 {
    report(path, &[])["weights"].as_i64().unwrap()
}

fn stored(path: &str) -> i64 {
    local(&["inspect", path, "--json"]).json()["total"]["nbytes"]["value"].as_str().unwrap().parse().unwrap()
}

fn codes(report: &Value) -> Vec<&str> {
    report["diagnostics"].as_array().into_iter().flatten().map(|one| one["code"].as_str().unwrap()).collect()
}

fn checkpoint(config: &Value, file: Vec<u8>) -> Folder {
    let folder = Folder::new();
    folder.write("config.json", config.to_string());
    folder.write("model.safetensors", file);
    folder
}

/// Equal tensors of float16, with so many bytes each.
fn copies(names: &[&str], bytes: usize) -> Vec<u8> {
    let shape = [bytes as u64 / 2];
    safetensors(&names.iter().map(|&name| (name, "F16", &shape[..], bytes)).collect::<Vec<_>>())
}

#[test]
fn a_tied_weight_is_stored_twice_and_loaded_once() {
    for (name, expected) in [("tied_twice", (36_480, 20_096)), ("tied_meta.pt2", (512_000, 256_000))] {
        assert_eq!((stored(&fixture(name)), loaded(&fixture(name))), expected, "{name}");
        let analysis = local(&["analyze", &fixture(name), "--json"]).json();
        assert_eq!(analysis["weightNbytes"]["value"], expected.1.to_string());
    }
}

#[test]
fn the_config_or_the_kind_of_model_says_whether_weights_are_tied() {
    for (config, expected) in [
        (json!({ "model_type": "llama" }), 128),
        (json!({ "model_type": "llama", "tie_word_embeddings": true }), 64),
        (json!({ "model_type": "gemma" }), 64),
        (json!({ "model_type": "gemma", "tie_word_embeddings": false }), 128),
        (json!({ "model_type": "gemma", "tie_word_embeddings": null }), 128),
        (json!({ "model_type": "novel" }), 128),
        (json!({ "model_type": "lfm2", "tie_embedding": false }), 128),
        (json!({ "model_type": "llava", "text_config": { "tie_word_embeddings": true } }), 64),
        (json!({ "model_type": "qwen3_vl", "text_config": { "tie_word_embeddings": true } }), 128),
        (json!({ "model_type": "molmo2", "tie_word_embeddings": true }), 128),
    ] {
        assert_eq!(loaded(&checkpoint(&config, copies(&[EMBEDDING, HEAD], 64)).path("")), expected, "{config}");
    }
}

#[test]
fn a_copy_that_differs_is_loaded_too() {
    let gemma = json!({ "model_type": "gemma" });
    let large = 1 << 20;
    for (bytes, from_end) in [(64, 33), (large, 1), (large, large)] {
        let mut file = copies(&[EMBEDDING, HEAD], bytes);
        let index = file.len() - from_end;
        file[index] = 1;
        assert_eq!(loaded(&checkpoint(&gemma, file).path("")), 2 * bytes as i64);
    }
    let reshaped = safetensors(&[(EMBEDDING, "F16", &[4, 8], 64), (HEAD, "F16", &[8, 4], 64)]);
    assert_eq!(loaded(&checkpoint(&gemma, reshaped).path("")), 128);

    // As in Flan-T5, whose two stacks share an embedding and whose head is its own.
    let mut file = copies(&["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight", HEAD], 64);
    *file.last_mut().unwrap() = 1;
    assert_eq!(loaded(&checkpoint(&json!({ "model_type": "t5", "tie_word_embeddings": false }), file).path("")), 128);
}

#[test]
fn a_large_tie_across_shards_rests_on_samples_and_says_so() {
    let folder = Folder::new();
    folder.write("config.json", r#"{"model_type": "gemma"}"#);
    folder.write("model-00001-of-00002.safetensors", copies(&[EMBEDDING], 1 << 20));
    folder.write("model-00002-of-00002.safetensors", copies(&[HEAD], 1 << 20));
    let large = report(&folder.path(""), &[]);
    assert_eq!((&large["weights"], codes(&large).contains(&"TIE_SAMPLED")), (&json!(1 << 20), true));
    assert!(!codes(&report(&fixture("tied_twice"), &[])).contains(&"TIE_SAMPLED"));
}

#[test]
fn weights_are_widened_to_the_dtype_of_the_config() {
    let file =
        || safetensors(&[("a.weight", "F16", &[8], 16), ("ids", "I16", &[1], 2), ("wo.weight", "F16", &[64], 128)]);
    for (config, expected) in [
        (json!({ "model_type": "llama", "dtype": "bfloat16" }), 146),
        (json!({ "model_type": "llama", "torch_dtype": "float32" }), 290),
        (json!({ "model_type": "t5" }), 274),
        (json!({ "model_type": "t5", "dtype": "bfloat16" }), 146),
    ] {
        assert_eq!(loaded(&checkpoint(&config, file()).path("")), expected, "{config}");
    }
}

#[test]
fn dtype_casts_the_floats_that_transformers_casts() {
    let tensors: [(_, _, &[u64], _); 4] = [
        ("ids", "I64", &[1], 8),
        ("mlp.gate.weight", "F32", &[10], 40),
        ("mlp.up.weight", "F32", &[100], 400),
        ("packed", "F8_E4M3", &[1000], 1000),
    ];
    for (config, dtype, expected) in [
        (json!({ "model_type": "llama" }), "bf16", 8 + 20 + 200 + 2000),
        (json!({ "model_type": "llama" }), "f64", 8 + 80 + 800 + 8000),
        (json!({ "model_type": "deepseek_v3" }), "bf16", 8 + 40 + 200 + 2000),
        (json!({ "model_type": "llama", "quantization_config": {} }), "bf16", 8 + 40 + 400 + 1000),
    ] {
        let folder = checkpoint(&config, safetensors(&tensors));
        assert_eq!(report(&folder.path(""), &["--dtype", dtype])["weights"], expected, "{config} as {dtype}");
    }
    assert_eq!(report(&fixture("embedder"), &["--dtype", "f32"])["weights"], 2 * 12_288);
}

#[test]
fn dtype_is_that_of_the_cache_unless_it_has_its_own() {
    let figures = |args: &[&str]| {
        let report = fit(&fixture("tied_twice"), args).json();
        (report["weights"].clone(), report["formula"].clone())
    };
    assert_eq!(figures(&[]), (json!(20_096), json!("64*batch*seq")));
    assert_eq!(figures(&["--dtype", "float32"]), (json!(40_192), json!("128*batch*seq")));
    assert_eq!(figures(&["--dtype", "f32", "--cache-dtype", "fp8", "--runtime", "ideal"]).1, "32*batch*seq");
    // transformers has no cache of another type.
    assert_eq!(figures(&["--cache-dtype", "fp8"]), figures(&[]));
}

#[test]
fn dtype_is_refused_where_no_loader_has_it() {
    for dtype in ["int8", "q4_k", "fp8", "f8_e4m3", "nonsense"] {
        fit(&fixture("tied_twice"), &["--dtype", dtype]).fails(2, "f16, bf16, f32 or f64");
    }
    for name in ["q2_0.gguf", "tied_meta.pt2"] {
        fit(&fixture(name), &["--dtype", "f16"]).fails(2, "--dtype is for safetensors");
    }
}

#[test]
fn a_folder_has_the_weights_of_its_modules_and_a_file_warns_of_them() {
    let inspected = local(&["inspect", &fixture("embedder"), "--json"]).json();
    assert_eq!(names(&inspected), ["2_Dense/linear.weight", "embeddings.word_embeddings.weight"]);
    assert_eq!((loaded(&fixture("embedder")), codes(&inspected)), (12_288, vec![]));
    let alone = report(&fixture("embedder/model.safetensors"), &[]);
    assert_eq!((&alone["weights"], codes(&alone)[0]), (&json!(8192), "MODULE_NOT_COUNTED"));
    assert_eq!(alone["fits"], Value::Null);
}

/// Each module is a path and a class.
fn write_modules(folder: &Folder, modules: &[(&str, &str)]) {
    let entry =
        |(path, class): &(&str, &str)| json!({ "path": path, "type": format!("sentence_transformers.{class}") });
    folder.write("modules.json", modules.iter().map(entry).collect::<Value>().to_string());
}

#[test]
fn a_module_may_be_a_pickle_or_missing_but_not_outside_the_folder() {
    let folder = checkpoint(&json!({ "model_type": "bert" }), copies(&["w"], 64));
    folder.write("1_Dense/pytorch_model.bin", [0; 100]);
    let modules =
        [(".", "Transformer"), ("1_Dense", "Dense"), ("./1_Dense/", "Dense"), ("2", "Dense"), ("3", "Normalize")];
    write_modules(&folder, &modules);
    let inspected = local(&["inspect", &folder.path(""), "--json"]).json();
    assert_eq!((loaded(&folder.path("")), codes(&inspected)), (164, vec!["MODULE_IS_PICKLE", "MODULE_NOT_COUNTED"]));

    for path in ["../other", "1_Dense/../..", &folder.path("1_Dense")] {
        write_modules(&folder, &[(path, "Dense")]);
        fit(&folder.path(""), &[]).fails(1, "lies outside the model's folder");
    }
    write_modules(&folder, &[("a", "Dense"); 1025]);
    fit(&folder.path(""), &[]).fails(1, "limit of 1024 modules");
    folder.write("modules.json", "{}");
    fit(&folder.path(""), &[]).fails(1, "modules.json: this is not as sentence-transformers writes it");
}

#[test]
fn a_router_has_its_weights_in_subfolders_alone() {
    let folder = Folder::new();
    write_modules(&folder, &[("", "Router")]);
    let write_routes = |types: Value| folder.write("router_config.json", json!({ "types": types }).to_string());
    write_routes(json!({ "document_0": "Transformer", "query_0": "StaticEmbedding", ".": "Router" }));
    fit(&folder.path(""), &[]).fails(1, "no module of modules.json has a .safetensors file");
    folder.write("document_0/config.json", r#"{"model_type": "bert"}"#);
    folder.write("document_0/model.safetensors", copies(&["w"], 64));
    folder.write("query_0/model.safetensors", copies(&["w"], 32));
    assert_eq!(report(&folder.path(""), &[])["weights"], 96);
    write_routes(json!({ "../other": "Transformer" }));
    fit(&folder.path(""), &[]).fails(1, "lies outside the model's folder");
}

/// The ending of a file in an archive, and what to make of its bytes.
type Edit<'a> = (&'a str, &'a dyn Fn(Vec<u8>) -> Vec<u8>);

/// The loaded bytes of an edited `tied_meta.pt2`.
fn loaded_after(edits: &[Edit]) -> i64 {
    let folder = Folder::new();
    let mut path = fixture("tied_meta.pt2");
    for (ending, edit) in edits {
        path = folder.write("model.pt2", edited_file(&path, ending, edit));
    }
    loaded(&path)
}

fn replacing(from: &'static str, to: &'static str) -> impl Fn(Vec<u8>) -> Vec<u8> {
    move |bytes| String::from_utf8(bytes).unwrap().replace(from, to).into()
}

#[test]
fn a_placeholder_that_is_only_unused_counts() {
    assert_eq!(loaded_after(&[("model.json", &replacing("L__self__e,e,", "L__self__h,h,"))]), 512_000);
}

#[test]
fn a_subclass_counts_by_its_pickle_and_views_by_their_storage() {
    let config = "model_weights_config.json";
    let on_cpu = replacing(r#""meta""#, r#""cpu""#);
    let pickled = replacing(r#""use_pickle": false"#, r#""use_pickle": true"#);
    assert_eq!(loaded_after(&[(config, &on_cpu), ("weight_0", &|_| vec![0; 300_000])]), 300_000);
    assert_eq!(loaded_after(&[(config, &on_cpu), (config, &pickled), ("weight_0", &|_| vec![0; 70_000])]), 70_000);
    // On the meta device a pickle has no data either.
    assert_eq!(loaded_after(&[(config, &pickled), ("weight_0", &|_| vec![0; 900])]), 256_000);
}
