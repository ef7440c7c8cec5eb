//! `fit` for llama.cpp, against what llama.cpp itself planned.

use serde_json::{Value, json};

use super::files::{Folder, gguf, recording};
use super::run::{Ran, local};

const MIB: i64 = 1 << 20;
/// llama.cpp logs each of up to three caches to a hundredth of a MiB.
const LOG_ROUNDING: i64 = 3 * MIB / 200;

fn recorded(name: &str) -> Value {
    recording("llama-cpp").into_iter().find(|model| model["name"] == name).unwrap()
}

/// A recorded model as a file whose weights are a hole.
struct ModelFile {
    path: String,
    _folder: Folder,
}

impl ModelFile {
    fn new(model: &Value) -> Self {
        let architecture = model["architecture"].as_str().unwrap();
        let mut keys = json!({ "general.architecture": architecture });
        for (key, value) in model["keys"].as_object().unwrap() {
            keys[format!("{architecture}.{key}")] = value.clone();
        }
        let mut listed: Vec<(String, String, Vec<u64>)> = serde_json::from_value(model["tensors"].clone()).unwrap();
        let mut tensors: Vec<gguf::Tensor> = Vec::new();
        for (name, dtype, shape) in &mut listed {
            let (number, block_elements, block_bytes) = match dtype.as_str() {
                "F32" => (0, 1, 4),
                "F16" => (1, 1, 2),
                "Q8_0" => (8, 32, 34),
                "Q4_K" => (12, 256, 144),
                other => panic!("no size for {other}"),
            };
            shape.reverse();
            tensors.push((name, number, shape, shape.iter().product::<u64>() / block_elements * block_bytes));
        }
        let (header, length) = gguf::header(&keys, &tensors);
        let folder = Folder::new();
        Self { path: folder.write_sparse("model.gguf", &header, length, &[]), _folder: folder }
    }

    fn fit(&self, flags: &str) -> Ran {
        fit(&self.path, flags)
    }
}

fn fit(path: &str, flags: &str) -> Ran {
    local(&["fit", path].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>())
}

/// Whatever the exit code.
fn report(ran: &Ran) -> Value {
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"))
}

fn number(json: &Value, key: &str) -> i64 {
    json[key].as_i64().unwrap_or_else(|| panic!("no {key} in {json}"))
}

/// Gives the number of requests.
fn replay(name: &str) -> usize {
    let mut count = 0;
    for model in recording(name) {
        let file = ModelFile::new(&model);
        for real in model["requests"].as_array().unwrap() {
            let (batch, seq, dtype) = (&real["batch"], &real["seq"], real["cache_dtype"].as_str().unwrap());
            let chunk = real.get("chunk").map_or(String::new(), |tokens| format!("--chunk {tokens}"));
            let flags = format!("--bind batch={batch} --bind seq={seq} --cache-dtype {dtype} {chunk}");
            let ours = file.fit(&format!("--memory 1PiB --json {flags}")).json();
            let case = format!("{} {real}: {ours}", model["name"]);
            assert!((number(&ours, "cache") - number(real, "cache")).abs() <= LOG_ROUNDING, "{case}");
            assert!((0..=64 * MIB).contains(&(number(&ours, "activations") - number(real, "compute"))), "{case}");
            assert!(number(&ours, "overhead") > number(real, "output"), "{case}");
            let parts = ["weights", "cache", "activations", "overhead"].map(|part| number(&ours, part));
            assert_eq!(ours["total"], parts.iter().sum::<i64>(), "{case}");
            count += 1;
        }
    }
    count
}

#[test]
fn well_known_models_take_what_llama_cpp_planned() {
    assert_eq!(replay("llama-cpp"), 44);
}

#[test]
fn every_architecture_takes_what_llama_cpp_planned() {
    assert_eq!(replay("llama-cpp-architectures"), 154);
}

#[test]
fn the_answer_names_the_runtime_and_its_flags() {
    let file = ModelFile::new(&recorded("gemma3-4b"));
    insta::assert_snapshot!(file.fit("--memory 8GiB --bind seq=8192 --formulas").ok(), @"
    largest: batch = 14 fits in 8.00 GiB

    part         at batch = 14  bytes
    weights           2.03 GiB  2183821312
    cache             4.57 GiB  350224384*batch
    activations     560.12 MiB  587327520
    overhead        764.50 MiB  2625536*batch + 2579496960*min(batch // 32, 1) + 764882944
    total             7.89 GiB  activations + 352849920*batch + 2579496960*min(batch // 32, 1) + 2948704256

    runtime: llama.cpp
    note: this is llama.cpp on a CPU, with -c batch*seq -np batch -ub 512
    note: the cache holds float16; --cache-dtype sets another
    ");
}

#[test]
fn the_largest_size_fits_and_the_next_does_not() {
    let file = ModelFile::new(&recorded("qwen2-7b"));
    for (given, symbol) in [("seq=4096", "batch"), ("seq=300", "batch"), ("batch=3", "seq")] {
        let fit = |more: &str| report(&file.fit(&format!("--memory 8GiB --json --bind {given} {more}")));
        let found = fit("");
        let largest = number(&found, "largest");
        assert_eq!((&found["symbol"], &found["limit"]), (&json!(symbol), &json!("memory")));
        let [at, past] = [largest, largest + 1].map(|value| fit(&format!("--bind {symbol}={value}")));
        assert_eq!((&at["fits"], &at["total"], &past["fits"]), (&json!(true), &found["total"], &json!(false)));
    }
}

#[test]
fn a_constraint_does_not_lead_to_a_smaller_batch_that_takes_more() {
    // A step of 512 tokens is rounded up to 765 for 255 sequences, and stays 512 for 256.
    let file = ModelFile::new(&recorded("gemma3-4b"));
    let total = |batch| number(&file.fit(&format!("--memory 1TiB --json --bind seq=8 --bind {batch}")).json(), "total");
    let memory = total("batch=256");
    assert!(total("batch=255") > memory);
    let found = file.fit(&format!("--memory {memory} --json --bind seq=8 --constraint batch%2==1")).json();
    assert!(number(&found, "total") <= memory && (200..255).contains(&number(&found, "largest")), "{found}");
}

#[test]
fn the_search_keeps_to_the_limits_of_llama_cpp_and_of_the_model() {
    let file = ModelFile::new(&recorded("lfm2-1b"));
    let largest = |given| {
        let found = file.fit(&format!("--memory 1TiB --json --bind {given}")).json();
        json!([found["largest"], found["limit"]])
    };
    assert_eq!(largest("seq=512"), json!([256, "refused"]));
    assert_eq!(largest("batch=1"), json!([131_072, "unchecked"]));
    file.fit("--memory 1TiB --bind batch=257 --bind seq=1").fails(1, "at most 256 sequences");
    assert_eq!(report(&file.fit("--memory 1TiB --json --bind batch=1 --bind seq=2**31"))["fits"], false);
    file.fit("--memory 1TiB --symbol seq>=0 --bind batch=1 --bind seq=0").fails(1, "whole context");
    let trade = file.fit("--memory 4GiB --json").json()["trade"].clone();
    assert_eq!(trade[7], json!({ "bounds": { "seq": 131_072 }, "largest": 1 }));
}

#[test]
fn shared_layers_keep_no_cache_though_the_file_has_no_tensors() {
    let path = format!("{}/tests/fixtures/gguf/gemma3n_f32.gguf", env!("CARGO_MANIFEST_DIR"));
    let fit = |runtime| fit(&path, &format!("--memory 1GiB --json --bind batch=1 --bind seq=4096 --runtime {runtime}"));
    // Of the first 20 layers, 4 are full and 16 slide. A token takes 2,048 bytes in each.
    assert_eq!(fit("ideal").json()["cache"], 2048 * (4 * 4096 + 16 * 511));
    let ran = fit("llama.cpp");
    assert_eq!((&report(&ran)["cache"], &report(&ran)["fits"]), (&json!(2048 * (4 * 4096 + 16 * 1024)), &Value::Null));
    assert!(ran.err.contains("the file has no tensor `token_embd.weight`"), "{ran:?}");
}

#[test]
fn what_is_missing_or_absurd_gives_no_verdict() {
    let unknown = |model: &Value, flags: &str, reason: &str| {
        let ran = ModelFile::new(model).fit(&format!("--memory 1PiB --json --bind batch=1 {flags}"));
        assert!(report(&ran)["fits"].is_null() && ran.err.contains(reason), "wanted {reason:?}: {ran:?}");
    };
    let changed = |name: &str, key: &str, value: Option<Value>| {
        let mut model = recorded(name);
        match value {
            Some(value) => model["keys"][key] = value,
            None => drop(model["keys"].as_object_mut().unwrap().remove(key)),
        }
        model
    };
    unknown(&changed("lfm2-1b", "shortconv.l_cache", None), "", "has no lfm2.shortconv.l_cache");
    unknown(&changed("qwen3-30b", "expert_used_count", None), "", "has no qwen3moe.expert_used_count");
    unknown(&changed("llama-8b", "block_count", Some(json!(33))), "", "no tensor `blk.32.attn_q.weight`");
    unknown(&changed("llama-8b", "block_count", Some(json!(513))), "", "from 1 to 512");
    unknown(&changed("llama-8b", "attention.key_length", Some(json!(u32::MAX))), "", "not between 0 and");
    unknown(&changed("llama-8b", "attention.head_count_kv", Some(json!([8]))), "", "is not a count");
    unknown(&changed("llama-8b", "attention.key_length", Some(json!(80))), "--cache-dtype q8_0", "heads of 80");
    unknown(&recorded("llama-8b"), "--bind seq=2**31", "too many to count");
    for (architecture, reason) in [("gptj", "does not know the architecture `gptj`"), ("bert", "--runtime ideal")] {
        unknown(&json!({ "architecture": architecture, "keys": {}, "tensors": [] }), "", reason);
    }
}

#[test]
fn flags_that_llama_cpp_has_no_use_for_are_refused() {
    let file = ModelFile::new(&recorded("lfm2-1b"));
    file.fit("--memory 8GiB --cache-dtype fp8").fails(2, "--cache-dtype takes f32, f16, bf16, q8_0");
    file.fit("--memory 8GiB --chunk 0").fails(2, "--chunk takes from 1 to");
    file.fit("--memory 8GiB --chunk 0 --runtime ideal").fails(2, "--chunk takes");
}
