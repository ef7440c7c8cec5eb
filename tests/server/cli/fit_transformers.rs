//! `fit` for transformers, against traces of transformers itself.

use serde_json::{Value, json};

use super::files::{Folder, recording, with_header};
use super::run::{Ran, local, remote};
use crate::support::Server;

fn recorded(name: &str) -> Value {
    recording("transformers").into_iter().find(|model| model["name"] == name).unwrap()
}

/// A recorded model as a folder whose weights are a hole.
fn checkpoint(model: &Value) -> Folder {
    let tensors: Vec<(String, String, Vec<u64>)> = serde_json::from_value(model["tensors"].clone()).unwrap();
    let mut header = json!({});
    let mut end = 0;
    for (name, dtype, shape) in tensors {
        let (dtype, width) = match dtype.as_str() {
            "float32" => ("F32", 4),
            "float16" => ("F16", 2),
            "bfloat16" => ("BF16", 2),
            "uint8" => ("U8", 1),
            other => panic!("no size for {other}"),
        };
        let start = end;
        end += width * shape.iter().product::<u64>();
        header[name] = json!({ "dtype": dtype, "shape": shape, "data_offsets": [start, end] });
    }
    let folder = Folder::new();
    folder.write_sparse("model.safetensors", &with_header(&header.to_string(), 0), end, &[]);
    folder.write("config.json", model["config"].to_string());
    folder
}

fn fit(path: &str, flags: &str) -> Ran {
    local(&[&["fit", path, "--json"], &flags.split_whitespace().collect::<Vec<_>>()[..]].concat())
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The report of a `fit` that has no verdict, and says these words.
#[track_caller]
fn without_verdict(ran: Ran, words: &str) -> Value {
    assert!(ran.code == Some(1) && ran.err.contains(words), "wanted {words:?}: {ran:?}");
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!([&report["fits"], &report["total"]], [&Value::Null; 2]);
    report
}

fn bindings(model: &Value, request: &Value) -> String {
    let mut flags = format!("--memory 1PiB --bind batch={}", request["batch"]);
    if model["config"].get("image_size").is_none() {
        flags += &format!(" --bind seq={}", request["seq"]);
    }
    let new = request["new"].as_i64();
    if model["task"] == "seq2seq" || model["task"] == "speech" {
        flags += &format!(" --bind target={}", new.unwrap_or(2) + 1);
    } else if let Some(new) = new {
        flags += &format!(" --bind prompt={}", number(&request["seq"]) - new);
    }
    flags
}

fn replay(name: &str, least_requests: usize) {
    let mut ratios = Vec::new();
    for model in recording(name) {
        let folder = checkpoint(&model);
        for request in model["requests"].as_array().unwrap() {
            let report = fit(&folder.path(""), &bindings(&model, request)).json();
            assert_eq!([&report["runtime"], &report["weights"]], [&json!("transformers"), &model["weights"]]);
            let ours = number(&report["cache"]) + number(&report["activations"]);
            let traced = number(&request["allocated"]) - number(&model["weights"]);
            assert!(ours >= traced, "{} takes {traced} bytes for {request}, and fit gives {ours}", model["name"]);
            assert_eq!(number(&report["total"]), number(&model["weights"]) + ours + number(&report["overhead"]));
            ratios.push(ours as f64 / traced as f64);
        }
    }
    ratios.sort_by(f64::total_cmp);
    assert!(ratios.len() >= least_requests);
    let [middle, ninth] = [ratios.len() / 2, ratios.len() * 9 / 10].map(|place| ratios[place]);
    assert!(middle <= 1.1 && ninth <= 1.3, "the median is {middle}, and nine in ten are within {ninth}");
}

#[test]
fn well_known_models_are_never_under_their_traces_and_not_far_over() {
    replay("transformers", 100);
}

#[test]
fn nor_is_a_model_of_any_family_at_random_sizes() {
    replay("transformers-families", 200);
}

#[test]
fn a_config_alone_gives_the_same_answer_as_its_checkpoint() {
    for model in recording("transformers") {
        let folder = checkpoint(&model);
        let flags = "--memory 80GiB --bind batch=2 --bind seq=500";
        let figures = |path| {
            let report = fit(&folder.path(path), flags).json();
            ["weights", "cache", "activations", "overhead"].map(|key| number(&report[key]))
        };
        let whole = figures("");
        assert_eq!(figures("config.json"), whole, "{}", model["name"]);
        std::fs::remove_file(folder.path("model.safetensors")).unwrap();
        assert_eq!(figures(""), whole);
    }
}

#[test]
fn the_ideal_runtime_is_a_floor() {
    for model in recording("transformers") {
        let folder = checkpoint(&model);
        let request = &model["requests"][1];
        let report = fit(&folder.path(""), &format!("{} --runtime ideal", bindings(&model, request))).json();
        let floor = number(&report["total"]);
        assert!(number(&report["activations"]) > 0 && floor <= number(&request["allocated"]), "{}", model["name"]);
    }
}

#[test]
fn the_largest_batch_fits_and_the_next_does_not() {
    for name in ["llama-1b", "gemma3-4b", "qwen3-next-4-layers", "bert-base"] {
        let folder = checkpoint(&recorded(name));
        let largest = number(&fit(&folder.path(""), "--memory 16GiB --bind seq=500").json()["largest"]);
        let code = |batch| fit(&folder.path(""), &format!("--memory 16GiB --bind seq=500 --bind batch={batch}")).code;
        assert_eq!([code(largest), code(largest + 1)], [Some(0), Some(1)], "{name}");
    }
}

#[test]
fn a_shorter_prompt_or_a_chunk_takes_less() {
    let folder = checkpoint(&recorded("mistral-7b"));
    let figures = |flags: &str| {
        let report = fit(&folder.path(""), &format!("--memory 80GiB --bind batch=2 --bind seq=16384 {flags}")).json();
        ["cache", "activations"].map(|key| number(&report[key]))
    };
    // A token takes 128 KiB, and the window is 4,096. transformers holds the whole prompt until its first step.
    let tokens = |[cache, _]: [i64; 2]| cache / (2 << 17);
    assert_eq!(["", "--bind prompt=8000", "--bind prompt=512"].map(figures).map(tokens), [16384, 8000, 4096]);
    assert!(figures("--bind prompt=512")[1] < figures("")[1] / 10);
    let [whole, chunked] = ["--runtime ideal", "--runtime ideal --chunk 512"].map(figures);
    assert!(tokens(whole) == 4095 && chunked[0] == whole[0] && chunked[1] < whole[1] / 10);

    fit(&folder.path(""), "--memory 80GiB --bind seq=8 --bind prompt=9").fails(1, "prompt <= seq");
    fit(&folder.path(""), "--memory 80GiB --chunk 512").fails(2, "--chunk is for llama.cpp, or a checkpoint with");
    assert_eq!(fit(&folder.path(""), "--memory 80GiB --bind batch=1 --symbol prompt<=512").json()["largest"], 32768);
}

#[test]
fn an_encoder_decoder_caches_its_source_and_its_target() {
    let folder = Folder::new();
    let path = folder.write("config.json", json!({ "model_type": "bart", "dtype": "float16" }).to_string());
    let tokens = |flags: &str| {
        let report = fit(&path, &format!("--memory 8GiB --bind batch=1 --bind seq=100 {flags}")).json();
        number(&report["cache"]) / (12 * 2 * 1024 * 2)
    };
    assert_eq!(["", "--bind target=7", "--symbol target<=30"].map(tokens), [200, 107, 130]);
    fit(&path, "--memory 8GiB --bind target=1025").fails(1, "1024");
}

#[test]
fn generate_follows_the_beams_of_the_models_own_settings() {
    let mut model = recorded("llama-1b");
    let cache = |model: &Value, generation: Option<Value>, runtime: &str| {
        let folder = checkpoint(model);
        if let Some(generation) = generation {
            folder.write("generation_config.json", generation.to_string());
        }
        let flags = format!("--memory 80GiB --bind batch=2 --bind seq=100 --runtime {runtime}");
        number(&fit(&folder.path(""), &flags).json()["cache"])
    };
    let one = cache(&model, None, "transformers");
    model["config"]["num_beams"] = json!(4);
    assert_eq!(cache(&model, None, "transformers"), 4 * one);
    assert_eq!(cache(&model, None, "ideal"), one);
    assert_eq!(cache(&model, Some(json!({ "num_beams": 5 })), "transformers"), 5 * one);
    assert_eq!(cache(&model, Some(json!({ "num_return_sequences": 3 })), "transformers"), 3 * one);
    assert_eq!(cache(&model, Some(json!({})), "transformers"), one);

    // A folder of pickles is read by its config alone.
    let folder = Folder::new();
    folder.write("config.json", model["config"].to_string());
    folder.write("generation_config.json", json!({ "num_beams": 6 }).to_string());
    assert_eq!(fit(&folder.path(""), "--memory 80GiB --bind batch=2 --bind seq=100").json()["cache"], 6 * one);
}

#[test]
fn settings_that_are_not_followed_give_no_verdict() {
    let folder = Folder::new();
    let fitted = |config: Value| fit(&folder.write("config.json", config.to_string()), "--memory 80GiB --bind seq=8");
    let with_code = |class: &str| json!({ "model_type": "bert", "architectures": [class], "auto_map": {} });
    without_verdict(fitted(with_code("JinaBertForMaskedLM")), "code of its own");
    assert_eq!(fitted(with_code("BertForMaskedLM")).json()["fits"], true);
    without_verdict(fitted(json!({ "model_type": "gpt2", "output_scores": true })), "output_scores");
    without_verdict(fitted(json!({ "model_type": "gpt2", "cache_implementation": "static" })), "static cache");
    without_verdict(fitted(json!({ "model_type": "gpt2", "cache_implementation": "sliding_window" })), "cache");
    without_verdict(fitted(json!({ "model_type": "olmoe", "output_router_logits": true })), "output_router_logits");
    without_verdict(fitted(json!({ "model_type": "deberta-v2" })), "version 3");
}

#[test]
fn mamba_takes_its_stated_width_over_its_expansion() {
    // As in Falcon Mamba 7B, whose weights transformers counts as below.
    let config = json!({
        "model_type": "falcon_mamba", "hidden_size": 4096, "expand": 16, "intermediate_size": 8192,
        "num_hidden_layers": 64, "time_step_rank": 256, "vocab_size": 65024, "tie_word_embeddings": false,
    });
    let folder = Folder::new();
    let report = fit(&folder.write("config.json", config.to_string()), "--memory 80GiB --bind seq=8").json();
    assert_eq!(report["weights"], 29_090_660_352_i64);
}

#[test]
fn a_prompt_past_the_positions_is_not_blamed_on_the_memory() {
    let folder = Folder::new();
    let path = folder.write("config.json", json!({ "model_type": "gpt2" }).to_string());
    fit(&path, "--memory 80GiB --bind prompt=3000").fails(1, "run at these sizes");
}

#[test]
fn a_config_that_its_tensors_contradict_gives_no_verdict() {
    for (key, value, words) in [
        ("num_key_value_heads", Some(Value::Null), "has 100925440 elements in its matrices"),
        ("head_dim", Some(json!(64)), "give the config.json that was saved with it"),
        ("intermediate_size", None, "state intermediate_size, which config.json leaves out"),
        ("hidden_size", Some(Value::Null), "its hidden_size has no value"),
        ("vocab_size", Some(json!(1000)), "gives the embeddings the shape [1000, 2560]"),
    ] {
        let mut model = recorded("qwen3-4b");
        let config = model["config"].as_object_mut().unwrap();
        config.remove(key);
        config.extend(value.map(|value| (key.into(), value)));
        let folder = checkpoint(&model);
        for runtime in ["transformers", "ideal"] {
            let report = without_verdict(fit(&folder.path(""), &format!("--memory 80GiB --runtime {runtime}")), words);
            assert_eq!(report["weights"], model["weights"]);
        }
    }
}

#[test]
fn a_shard_is_not_taken_for_its_model_and_a_missing_head_is_counted() {
    let without = |part: &str| {
        let mut model = recorded("llama-8b");
        model["tensors"].as_array_mut().unwrap().retain(|tensor| !tensor[0].as_str().unwrap().contains(part));
        fit(&checkpoint(&model).path(""), "--memory 80GiB --bind batch=1 --bind seq=8")
    };
    without_verdict(without("layers.31."), "is not in the checkpoint");
    without_verdict(without("layers."), "has none of the layers");
    let [whole, headless] = ["nothing", "lm_head"].map(|part| without(part).json());
    assert!(number(&headless["weights"]) < number(&whole["weights"]));
    assert!(number(&headless["total"]) > number(&whole["total"]) * 999 / 1000);
}

/// A recorded model whose projections and experts are stored in bytes of so many bits an element.
fn quantized(name: &str, bits: i64, settings: Value) -> Folder {
    let mut model = recorded(name);
    for tensor in model["tensors"].as_array_mut().unwrap() {
        if tensor[0].as_str().unwrap().trim_end_matches(".weight").ends_with("_proj") {
            let elements: i64 = tensor[2].as_array().unwrap().iter().map(number).product();
            *tensor = json!([tensor[0], "uint8", [elements * bits / 8, 1]]);
        }
    }
    model["config"]["quantization_config"] = settings;
    checkpoint(&model)
}

#[test]
fn a_dense_model_that_stays_packed_has_a_verdict_from_its_config_too() {
    let flags = "--memory 80GiB --bind batch=1 --bind seq=512";
    let plain = fit(&checkpoint(&recorded("llama-1b")).path(""), flags).json();
    let sparing =
        |names| json!({ "quant_method": "bitsandbytes", "load_in_4bit": true, "llm_int8_skip_modules": names });
    for settings in [sparing(["lm_head"]), json!({ "quant_method": "awq", "bits": 4, "group_size": 128 })] {
        let folder = quantized("llama-1b", 4, settings);
        let [whole, alone] = ["", "config.json"].map(|path| fit(&folder.path(path), flags).json());
        assert!(number(&whole["activations"]) > number(&plain["activations"]));
        assert!(number(&whole["total"]) < number(&plain["total"]));
        // These files have no scales, which the config's bound has room for.
        let [stored, bound] = [&whole, &alone].map(|report| number(&report["weights"]));
        assert!(stored < bound && bound < stored * 110 / 100, "{bound} for {stored}");
    }
    let partly = quantized("llama-1b", 4, sparing(["model.layers.1.mlp"]));
    let ran = fit(&partly.path("config.json"), flags);
    assert!(ran.err.contains("only bounds the packed weights"), "{ran:?}");
    assert_eq!(ran.json()["weights"], plain["weights"]);
}

#[test]
fn weights_that_transformers_may_unpack_have_room_for_that() {
    let flags = "--memory 1TiB --bind batch=2 --bind seq=512";
    let compressed = json!({
        "quant_method": "compressed-tensors", "quantization_status": "compressed", "ignore": ["lm_head"],
        "config_groups": { "0": { "targets": ["Linear"], "weights": { "type": "int", "num_bits": 4 } } },
    });
    for (name, bits, settings) in [
        ("llama-1b", 8, json!({ "quant_method": "fp8", "weight_block_size": [128, 128] })),
        ("llama-1b", 4, compressed),
        ("mixtral-4-layers", 4, json!({ "quant_method": "gptq", "bits": 4, "group_size": 128 })),
        ("gpt-oss-6-layers", 4, json!({ "quant_method": "mxfp4" })),
    ] {
        let plain = fit(&checkpoint(&recorded(name)).path(""), flags).json();
        let folder = quantized(name, bits, settings);
        for path in ["", "config.json"] {
            let report = fit(&folder.path(path), flags).json();
            let [total, unpacked] = [&report, &plain].map(|report| number(&report["total"]));
            // Unpacking one layer takes much of the total of a model that has four.
            assert!(unpacked <= total && total < unpacked * 3 / 2, "{name}: {total} against {unpacked}");
            assert!(number(&report["weights"]) < number(&plain["weights"]));
            assert!(report["notes"].to_string().contains("may unpack"));
        }
    }
}

#[test]
fn an_unknown_quantization_has_only_a_floor() {
    let flags = "--memory 80GiB --bind batch=1 --bind seq=512";
    for (settings, words) in [
        (json!({ "quant_method": "novel" }), "novel"),
        (json!({ "quant_method": "compressed-tensors" }), "compressed-tensors"),
        (Value::Null, "no quantization_config"),
    ] {
        let folder = quantized("llama-1b", 4, settings);
        without_verdict(fit(&folder.path(""), flags), words);
        assert_eq!(fit(&folder.path(""), &format!("{flags} --runtime ideal")).json()["fits"], true);
    }
    let folder = quantized("llama-1b", 4, json!({ "quant_method": "novel" }));
    let report = without_verdict(fit(&folder.path("config.json"), flags), "name the checkpoint's folder");
    assert_eq!(report["weights"], Value::Null);
}

#[test]
fn a_multimodal_config_alone_gives_its_towers_too() {
    let folder = Folder::new();
    let fitted = |config: &Value| fit(&folder.write("config.json", config.to_string()), "--memory 1TiB --bind seq=8");
    let mut compared = 0;
    for model in recording("transformers-families") {
        let config = &model["config"];
        if config.get("text_config").is_none() {
            continue;
        }
        if config["model_type"] == "gemma3n" {
            without_verdict(fitted(config), "does not know its towers");
            continue;
        }
        let text = &config["text_config"];
        // The head counts where the two parts disagree on whether it is tied.
        let may_be_untied = text.get("tie_word_embeddings").is_some_and(|tied| *tied != config["tie_word_embeddings"]);
        let head = 4 * number(&text["vocab_size"]) * number(&text["hidden_size"]);
        let allowed = number(&model["weights"]) / 1000 + if may_be_untied { head } else { 0 };
        let excess = number(&fitted(config).json()["weights"]) - number(&model["weights"]);
        assert!((0..=allowed).contains(&excess), "{} is over by {excess}", model["name"]);
        compared += 1;
    }
    assert!(compared >= 20, "{compared}");
    without_verdict(fitted(&json!({ "model_type": "mistral3", "vision_config": {} })), "no text_config");
}

#[test]
fn a_vision_tower_counts_as_weights_and_the_answer_says_so() {
    let mut model = recorded("llama-1b");
    model["config"] = json!({ "model_type": "llava", "text_config": model["config"] });
    model["tensors"].as_array_mut().unwrap().push(json!(["vision_tower.layers.0.weight", "bfloat16", [1000, 1000]]));
    let report = fit(&checkpoint(&model).path(""), "--memory 80GiB --bind seq=512").json();
    assert_eq!(number(&report["weights"]), number(&model["weights"]) + 2_000_000);
    assert!(report["notes"].to_string().contains("images and sound are left out"));

    model["config"]["model_type"] = json!("novel_vl");
    without_verdict(fit(&checkpoint(&model).path(""), "--memory 80GiB"), "does around its text part");
}

#[test]
fn a_check_of_a_stored_checkpoint_gives_what_the_request_adds() {
    let server = Server::start();
    let model = recorded("llama-1b");
    let folder = checkpoint(&model);
    remote(&server, &["import", &folder.path(""), "--name", "m"]).ok();
    for request in model["requests"].as_array().unwrap() {
        let ids = format!("input_ids=i64[{}, {}]", request["batch"], request["seq"]);
        let traced = number(&request["allocated"]) - number(&model["weights"]);
        let stored = remote(&server, &["check", "@m", &ids, "--json"]).json();
        let working: i64 = stored["workingNbytes"]["value"].as_str().unwrap().parse().unwrap();
        if request["batch"] == 1 && request["seq"] == 16384 {
            // A request may pad even a lone sequence, which the recording does not. This is the trace of a padded one.
            const PADDED: i64 = 1_883_504_076;
            assert!(PADDED < working && working < PADDED * 155 / 100, "{working} for {request}");
        } else {
            assert!(traced < working && working < traced * 3 / 2, "{working} for {request}");
        }
        assert_eq!(
            local(&["check", &folder.path(""), &ids, "--json"]).json()["workingNbytes"],
            stored["workingNbytes"]
        );
        let capped = |most: i64| remote(&server, &["check", "@m", &ids, "--max-working-bytes", &most.to_string()]).code;
        assert_eq!([capped(working), capped(working - 1)], [Some(0), Some(1)]);
    }
}
