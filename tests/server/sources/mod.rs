//! Models on a hub and behind links, all served on loopback.

mod addresses;
mod calls;
mod costs;
mod faults;
mod policy;
mod secrets;
mod stored;

use serde_json::{Value, json};

use crate::cli::files::{gguf, with_header};
use crate::cli::run::{Ran, finish, tensormeta};
use crate::serving::http1::{Reply, post};
use crate::support::{Host, Server, command};

const BERT: &str = "conformance/graphs/models/bert.ts14.onnx";
const CONFIG: &str = r#"{"model_type": "llama", "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4,
    "num_key_value_heads": 2, "intermediate_size": 128, "vocab_size": 256, "max_position_embeddings": 512,
    "tie_word_embeddings": true, "torch_dtype": "float16"}"#;

fn run(host: &Host, args: &[&str]) -> Ran {
    finish(host.give_to(&mut tensormeta(args)))
}

fn serve(host: &Host, flags: &[&str]) -> Server {
    Server::spawn(host.give_to(command().arg("serve").args(flags))).unwrap()
}

async fn call(server: &Server, method: &str, request: Value) -> Reply {
    post(
        server,
        &format!("/tensormeta.v1.ModelService/{method}"),
        &[("content-type", "application/json")],
        request.to_string(),
    )
    .await
}

async fn inspect(server: &Server, uri: &str) -> Reply {
    call(server, "InspectModel", json!({ "model": { "uri": uri } })).await
}

/// A safetensors file of float16 weights, which are all zeros and take no room on disk.
fn write_weights(host: &Host, name: &str, tensors: &[(String, Vec<u64>)]) {
    let (mut header, mut end) = (json!({}), 0);
    for (name, shape) in tensors {
        let start = end;
        end += 2 * shape.iter().product::<u64>();
        header[name] = json!({ "dtype": "F16", "shape": shape, "data_offsets": [start, end] });
    }
    host.write_sparse(name, &[(with_header(&header.to_string(), 0), end)]);
}

/// The decoder of `CONFIG`, in three shards with their index.
fn write_checkpoint(host: &Host, repository: &str) {
    let layer = |number: u32| {
        let weights: [(&str, &[u64]); 9] = [
            ("input_layernorm", &[64]),
            ("post_attention_layernorm", &[64]),
            ("self_attn.q_proj", &[64, 64]),
            ("self_attn.k_proj", &[32, 64]),
            ("self_attn.v_proj", &[32, 64]),
            ("self_attn.o_proj", &[64, 64]),
            ("mlp.gate_proj", &[128, 64]),
            ("mlp.up_proj", &[128, 64]),
            ("mlp.down_proj", &[64, 128]),
        ];
        weights.map(|(name, shape)| (format!("model.layers.{number}.{name}.weight"), shape.to_vec())).to_vec()
    };
    let ends = [
        ("model.embed_tokens.weight", vec![256, 64]),
        ("model.norm.weight", vec![64]),
        ("lm_head.weight", vec![256, 64]),
    ];
    let mut weight_map = json!({});
    for (index, tensors) in
        [layer(0), layer(1), ends.map(|(name, shape)| (name.to_owned(), shape)).to_vec()].iter().enumerate()
    {
        let shard = format!("model-0000{}-of-00003.safetensors", index + 1);
        write_weights(host, &format!("{repository}/{shard}"), tensors);
        tensors.iter().for_each(|(name, _)| weight_map[name] = json!(shard));
    }
    host.write(&format!("{repository}/model.safetensors.index.json"), json!({ "weight_map": weight_map }).to_string());
    host.write(&format!("{repository}/config.json"), CONFIG);
}

/// One repository for each format. It gives the models' paths on the hub.
fn write_every_format(host: &Host) -> [&'static str; 9] {
    write_checkpoint(host, "org/sharded");
    // As on the hub, a checkpoint has other formats beside it.
    host.copy(BERT, "org/sharded/onnx/model.onnx");
    host.write("org/sharded/pytorch_model.bin", "not read");
    host.copy("tests/fixtures/weights/embedder", "org/embedder");
    host.copy("tests/fixtures/weights/tied_twice", "org/tied");
    host.copy("tests/fixtures/exported/bert.pt2", "org/exported/a b#1.pt2");
    host.copy("tests/fixtures/gguf/gemma3n_f32.gguf", "org/gguf/whole.gguf");
    host.copy("tests/fixtures/verdicts/repo", "org/triton");
    for (number, name) in ["a", "b"].into_iter().enumerate() {
        let keys = json!({ "split.no": number, "split.count": 2, "split.tensors.count": 2 });
        let part = gguf::file(&keys, &[(name, gguf::F32, &[8], 32)]);
        host.write(&format!("org/gguf/split/m-0000{}-of-00002.gguf", number + 1), part);
    }
    [
        "org/sharded",
        "org/sharded/onnx/model.onnx",
        "org/embedder",
        "org/tied/model.safetensors",
        "org/exported",
        "org/gguf/whole.gguf",
        "org/gguf/split",
        "org/triton/enc",
        "org/triton/pipe",
    ]
}

const FIT: [&str; 3] = ["fit", "--memory", "1GiB"];
