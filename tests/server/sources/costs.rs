//! The bytes and the round trips that reading takes.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use serde_json::json;

use super::{run, write_checkpoint, write_weights};
use crate::cli::files::{gguf, onnx};
use crate::support::Host;

/// The requests for the files' bytes, and how many bytes all requests got.
fn cost(host: &Host, source: &str) -> (usize, usize) {
    run(host, &["inspect", source]).ok();
    let requests = host.take_requests();
    let redirected = requests.iter().filter(|request| !request.is_to_store && request.target.contains("/resolve/"));
    assert!(redirected.filter(|request| request.sent_bytes == 0).count() <= 1, "each block goes through the hub");
    (
        requests.iter().filter(|request| request.is_to_store).count(),
        requests.iter().map(|request| request.sent_bytes).sum(),
    )
}

#[test]
fn a_safetensors_file_costs_its_header_and_the_samples_of_its_ties() {
    let host = Host::start();
    let layers: Vec<_> = (0..3000).map(|number| (format!("encoder.block.{number}.weight"), vec![1024, 1024])).collect();
    write_weights(&host, "org/plain/model.safetensors", &layers);
    let (requests, bytes) = cost(&host, "hf://org/plain");
    assert!(requests == 2 && bytes < 400 << 10, "{requests} requests, {bytes} bytes");

    // No model has more copies of one weight.
    let copies = ["shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head"];
    let copies = copies.map(|name| (format!("{name}.weight"), vec![32_000, 1024]));
    write_weights(&host, "org/tied/model.safetensors", &[&layers[..], &copies].concat());
    host.write("org/tied/config.json", r#"{"model_type": "t5"}"#);
    let (requests, bytes) = cost(&host, "hf://org/tied");
    assert!(requests > 2 && bytes < 1 << 20, "{requests} requests, {bytes} bytes");
}

#[test]
fn an_onnx_file_costs_a_block_for_each_weight() {
    let host = Host::start();
    let weight_bytes = 1 << 20;
    let mut parts: Vec<_> = (0..40)
        .map(|number| {
            let tensor =
                [onnx::tensor(&format!("w{number}"), onnx::FLOAT, &[512, 512]), onnx::opening(9, weight_bytes)]
                    .concat();
            ([onnx::opening(5, tensor.len() as u64 + weight_bytes), tensor].concat(), weight_bytes)
        })
        .collect();
    let graph_bytes = parts.iter().map(|(start, hole)| start.len() as u64 + hole).sum();
    parts.insert(0, ([onnx::integer(1, 8), onnx::opsets(), onnx::opening(7, graph_bytes)].concat(), 0));
    host.write_sparse("org/m/model.onnx", &parts);
    let (requests, bytes) = cost(&host, "hf://org/m/model.onnx");
    assert!(requests == 40 && (bytes as u64) < graph_bytes / 50, "{requests} requests, {bytes} bytes");
}

#[test]
fn a_long_gguf_header_is_read_ahead() {
    let host = Host::start();
    let tokens: Vec<_> = (0..150_000).map(|number| format!("token number {number}")).collect();
    let (header, hole) =
        gguf::header(&json!({ "tokenizer.ggml.tokens": tokens }), &[("w", gguf::F32, &[1 << 30], 4 << 30)]);
    let header_bytes = header.len();
    host.write_sparse("org/m/model.gguf", &[(header, hole)]);
    let (requests, bytes) = cost(&host, "hf://org/m");
    assert!(requests <= 8 && bytes < header_bytes + (2 << 20), "{requests} requests, {bytes} bytes");
}

#[test]
fn shards_are_read_side_by_side() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    // No shard is answered until all three have been asked for.
    let (asked, changed) = (Mutex::new(0), Condvar::new());
    host.meddle(move |request, mut reply| {
        if request.is_to_store {
            let mut count = asked.lock().unwrap();
            *count += 1;
            changed.notify_all();
            if changed.wait_timeout_while(count, Duration::from_secs(8), |count| *count < 3).unwrap().1.timed_out() {
                reply.status = 400;
            }
        }
        reply
    });
    run(&host, &["inspect", "hf://org/m"]).ok();
}
