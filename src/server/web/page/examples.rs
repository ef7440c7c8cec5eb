//! Questions to start from.

use super::address::{Address, Screen};

/// What begins the name of a model that is built into the page.
pub(super) const EXAMPLE_PREFIX: &str = "example:";

/// A well-known model's settings, which are enough to size it.
pub(super) struct BuiltIn {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    pub(super) summary: &'static str,
    pub(super) config_json: &'static str,
}

pub(super) const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        name: "llama-3.1-8b",
        title: "Llama 3.1 8B",
        summary: "A chat model with a long context",
        config_json: include_str!("examples/llama-3.1-8b.json"),
    },
    BuiltIn {
        name: "qwen2.5-0.5b",
        title: "Qwen2.5 0.5B",
        summary: "A small decoder for a small card",
        config_json: include_str!("examples/qwen2.5-0.5b.json"),
    },
    BuiltIn {
        name: "bert-base",
        title: "BERT base",
        summary: "An encoder for 512 tokens",
        config_json: include_str!("examples/bert-base.json"),
    },
];

/// Each with what it is.
pub(super) const ON_THE_HUB: [(&str, &str); 3] = [
    ("HuggingFaceTB/SmolLM2-135M-Instruct", "A chat model in safetensors"),
    ("Xenova/all-MiniLM-L6-v2/onnx/model.onnx", "An embedder in ONNX"),
    ("google-t5/t5-small", "An encoder and a decoder"),
];

const ATTENTION_HEADS: &str = "q, k, v = x.split(768, dim=2)
q = q.view(batch, seq, 12, 64).transpose(1, 2)
k = k.view(batch, seq, 12, 64).transpose(1, 2)
q @ k.transpose(-2, -1)";

/// Each with its label.
pub(super) fn tensors() -> [(&'static str, Address); 5] {
    let tensor = |text| Address::of(Screen::Tensors).with("tensor", text);
    [
        ("An expand", tensor("f32[3, 1]").with("expand", "2, 3, 4")),
        ("An expand that fails", tensor("f32[3, 2]").with("expand", "2, 3, 4")),
        ("A batch of any size", tensor("f16[batch<=64, 3, 224, 224]")),
        ("A view that needs a copy", tensor("f32[4, 6]").with("program", "x.t().view(-1)")),
        ("Attention heads", tensor("f16[batch<=8, seq<=1024, 2304]").with("program", ATTENTION_HEADS)),
    ]
}
