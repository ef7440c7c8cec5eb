//! A checkpoint as a graph and a signature. `.ci/transformers` compares the verdicts with transformers.

use serde_json::{Value, json};

use super::files::{Folder, gguf};
use super::run::{Ran, assert_rows, local, remote, rows};
use crate::support::Server;

fn run_on(config: &Value, command: &str, arguments: &[&str]) -> Ran {
    let folder = Folder::new();
    local(&[&[command, &folder.write("config.json", config.to_string())], arguments].concat())
}

fn verdict(ran: Ran) -> &'static str {
    match ran.code {
        Some(1) => "refused",
        _ if ran.json().get("unchecked").is_some() => "unchecked",
        _ => "proved",
    }
}

fn check(config: &Value, inputs: &str) -> &'static str {
    verdict(run_on(config, "check", &inputs.split(' ').chain(["--json"]).collect::<Vec<_>>()))
}

#[test]
fn a_sequence_past_the_context_gets_the_verdict_of_its_kind_of_positions() {
    for (model_type, longest, past) in [
        ("bert", 512, "refused"),
        ("gpt2", 1024, "refused"),
        ("gptj", 2048, "refused"),
        ("bart", 1024, "refused"),
        ("roberta", 510, "unchecked"),
        ("opt", 2048, "unchecked"),
        ("llama", 2048, "proved"),
        ("modernbert", 8192, "proved"),
    ] {
        let config = json!({ "model_type": model_type });
        let verdicts = [longest, longest + 1].map(|seq| check(&config, &format!("input_ids=i64[2,{seq}]")));
        assert_eq!(verdicts, ["proved", past], "{model_type}");
        let report = run_on(&config, "fit", &["--memory", "1TiB", "--bind", "batch=1", "--json"]).json();
        let limit = if past == "refused" { past } else { "unchecked" };
        assert_eq!([&report["largest"], &report["limit"]], [&json!(longest), &json!(limit)], "{model_type}");
    }
    run_on(&json!({ "model_type": "bert" }), "fit", &["--memory", "1TiB", "--bind", "seq=513"]).fails(1, "seq <= 512");
}

#[test]
fn inputs_have_the_names_of_transformers_and_some_may_be_left_out() {
    for (model_type, inputs, expected) in [
        ("bert", "input_ids=i64[2,7] attention_mask=i64[2,7] token_type_ids=i64[2,7]", "proved"),
        ("bert", "input_ids=i64[2,7] token_type_ids=i64[2,8]", "refused"),
        ("bert", "attention_mask=i64[2,7]", "refused"),
        ("t5", "input_ids=i64[2,7] decoder_input_ids=i64[2,3000]", "proved"),
        ("bart", "input_ids=i64[2,7] decoder_input_ids=i64[2,1025]", "refused"),
        ("vit", "pixel_values=f32[2,3,224,224]", "proved"),
        ("vit", "pixel_values=f32[2,3,256,256]", "refused"),
        ("whisper", "input_features=f32[2,80,3000]", "proved"),
        ("whisper", "input_features=f32[2,80,1500]", "refused"),
    ] {
        assert_eq!(check(&json!({ "model_type": model_type }), inputs), expected, "{model_type} {inputs}");
    }
}

#[test]
fn what_transformers_may_run_is_never_refused() {
    let server = Server::start();
    let folder = Folder::new();
    for (model_type, inputs, expected) in [
        ("bert", "input_ids=i32[2,7] attention_mask=bool[2,7] token_type_ids=i32[2,7] position_ids=i32[2,7]", "proved"),
        ("bert", "input_ids=i16[2,7]", "refused"),
        ("bert", "input_ids=i64[2,7] attention_mask=f16[2,7]", "unchecked"),
        ("bert", "input_ids=i64[2,7] attention_mask=i64[2,8]", "unchecked"),
        ("bert", "input_ids=i64[2,7] position_ids=i64[1,7]", "unchecked"),
        ("bert", "input_ids=i64[2,7] position_ids=i64[2,8]", "refused"),
        ("bert", "input_ids=i64[2,7] position_ids=f32[2,7]", "refused"),
        ("bert", "input_ids=i64[2,7] position_ids=i64[2,7] --values position_ids=0..512", "refused"),
        ("bert", "input_ids=i64[2,513] position_ids=i64[2,513]", "unchecked"),
        ("bert", "input_ids=i64[2,513] labels=i64[2]", "refused"),
        ("bert", "inputs_embeds=f32[2,7,768] attention_mask=i64[2,7]", "unchecked"),
        ("bert", "input_id=i64[2,7]", "refused"),
        ("bert", "input_ids=i32[b<=8,s<=512] position_ids=i64[b,s]", "proved"),
        ("bert", "input_ids=i64[b<=8,s<=512] attention_mask=bool[b,1,s,s]", "unchecked"),
        ("bert", "input_ids=i64[b<=8,s<=512] attention_mask=f16[b,s]", "unchecked"),
        ("bert", "input_ids=i64[b<=8,s<=512] labels=i64[b]", "unchecked"),
        ("llama", "input_ids=i64[2,3000] position_ids=i64[2,3000]", "proved"),
        ("llama", "input_ids=i64[2,7] token_type_ids=i64[2,7]", "unchecked"),
        ("llama", "input_ids=i64[2,7] --max-working-bytes 1000000000", "proved"),
        // Nothing bounds the memory of what the signature does not describe.
        ("llama", "input_ids=i64[2,7] labels=i64[2,7] --max-working-bytes 1000000000", "refused"),
        ("vit", "pixel_values=f16[2,3,224,224]", "proved"),
    ] {
        let config = folder.write("config.json", json!({ "model_type": model_type }).to_string());
        remote(&server, &["import", &config, "--name", model_type]).ok();
        let inputs: Vec<_> = inputs.split(' ').chain(["--json"]).collect();
        let of_file = verdict(local(&[&["check", &config], &inputs[..]].concat()));
        let stored = verdict(remote(&server, &[&["check", &format!("@{model_type}")], &inputs[..]].concat()));
        assert_eq!([of_file, stored], [expected; 2], "{model_type} {inputs:?}");
    }
    let with_limit = "input_ids=i64[2,7] attention_mask=i64[2,8] --input attention_mask=i64[batch,seq]";
    assert_eq!(check(&json!({ "model_type": "bert" }), with_limit), "refused");
}

#[test]
fn an_id_outside_the_vocabulary_is_refused_by_a_stored_signature_too() {
    let server = Server::start();
    let folder = Folder::new();
    let config = folder.write("config.json", json!({ "model_type": "bert" }).to_string());
    remote(&server, &["import", &config, "--name", "m"]).ok();
    for (id, expected) in [(30521, "proved"), (30522, "refused"), (-1, "refused")] {
        let input = json!({ "name": "input_ids", "datatype": "INT64", "shape": [1, 2], "data": [7, id] });
        let body = folder.write("body", json!({ "inputs": [input] }).to_string());
        assert_eq!(verdict(local(&["check", &config, "--request", &body, "--json"])), expected);
        assert_eq!(verdict(remote(&server, &["check", "@m", "--request", &body, "--json"])), expected);
    }
}

#[test]
fn the_class_gives_the_outputs() {
    for (model_type, class, output) in [
        ("bert", "BertModel", "pooler_output f32[2, 768]"),
        ("bert", "BertForMaskedLM", "logits f32[2, 7, 30522]"),
        ("roberta", "RobertaForSequenceClassification", "logits f32[2, 3]"),
        ("distilbert", "DistilBertForTokenClassification", "logits f32[2, 7, 3]"),
        ("mpnet", "MPNetForQuestionAnswering", "end_logits f32[2, 7]"),
        ("bert", "HF_ColBERT", "last_hidden_state f32[2, 7, 768]"),
        ("gpt2", "GPT2LMHeadModel", "logits f32[2, 1, 50257]"),
        ("t5", "T5EncoderModel", "last_hidden_state f32[2, 7, 512]"),
    ] {
        let labels = json!({ "0": "a", "1": "b", "2": "c" });
        let config = json!({ "model_type": model_type, "architectures": [class], "id2label": labels });
        let printed = run_on(&config, "check", &["input_ids=i64[2,7]"]).ok();
        assert!(rows(&printed).iter().any(|row| row.contains(output)), "{class}: {printed}");
    }
}

#[test]
fn a_default_is_never_silent() {
    let ran = run_on(&json!({ "model_type": "llama", "hidden_size": 64 }), "inspect", &[]);
    assert!(ran.err.contains("leaves out intermediate_size,") && !ran.err.contains("hidden_size"), "{ran:?}");
    let printed = run_on(&json!({ "model_type": "gpt2" }), "fit", &["--memory", "8GiB"]).ok();
    assert!(printed.contains("names no dtype, so float32 counts"), "{printed}");
    run_on(&json!({ "model_type": "novel" }), "check", &["x=i64[1]"])
        .fails(1, "does not know the model_type \"novel\"");
}

#[test]
fn analyze_lists_every_layer_and_its_chart_has_the_signatures_peak() {
    let folder = Folder::new();
    let chart = folder.path("chart.svg");
    for config in [
        json!({ "model_type": "gemma3_text" }),
        json!({ "model_type": "qwen3_next" }),
        json!({ "model_type": "deepseek_v3" }),
        json!({ "model_type": "bart" }),
    ] {
        let mut flags = vec!["--values", "--chart", &chart, "--bind", "batch=3", "--bind", "seq=1000", "--json"];
        if config["model_type"] == "bart" {
            flags.extend(["--bind", "target=5"]);
        }
        let analysis = run_on(&config, "analyze", &flags).json();
        let number = |text: &Value| text.as_str().unwrap().parse::<i64>().unwrap();
        let highest = analysis["memory"]["liveNbytes"].as_array().unwrap().iter().map(number).max().unwrap();
        let peak = number(&analysis["peakNbytes"]["value"]);
        assert!(highest <= peak && peak <= highest * 105 / 100, "{config}: {peak} against {highest}");
        let values = analysis["values"].as_array().unwrap();
        assert!(values.iter().any(|value| value["name"].as_str().unwrap().contains("layers.10.")), "{config}");
        assert!(std::fs::read_to_string(&chart).unwrap().contains("batch=3"));
    }
    let printed = run_on(&json!({ "model_type": "gpt2" }), "analyze", &["--values"]).ok();
    assert_rows(&printed, &["layers.11.mlp.up_proj Linear f32[batch, seq, 3072]"]);
    run_on(&json!({ "model_type": "gpt2" }), "analyze", &["--bind", "seq=1025"]).fails(1, "seq <= 1024");
}

#[test]
fn a_gguf_file_is_a_graph_if_its_keys_agree_with_its_tensors() {
    let mut keys = json!({
        "general.architecture": "llama", "llama.block_count": 1, "llama.embedding_length": 8,
        "llama.attention.head_count": 4, "llama.attention.head_count_kv": 1,
    });
    let tensors: [gguf::Tensor; 3] = [
        ("token_embd.weight", gguf::F32, &[8, 100], 3200),
        ("blk.0.attn_k.weight", gguf::F32, &[8, 2], 64),
        ("blk.0.ffn_down.weight", gguf::F32, &[24, 8], 768),
    ];
    let folder = Folder::new();
    let path = folder.write("m.gguf", gguf::file(&keys, &tensors));
    let printed = local(&["analyze", &path, "--values"]).ok();
    assert_rows(
        &printed,
        &["layers.0.mlp.up_proj Linear f32[batch, seq, 24]", "head.logits Linear f32[batch, 1, 100]"],
    );

    keys.as_object_mut().unwrap().remove("llama.attention.head_count_kv");
    folder.write("m.gguf", gguf::file(&keys, &tensors));
    local(&["check", &path, "input_ids=i64[1, 1]"]).fails(1, "blk.0.attn_k.weight has 2 rows");
}
