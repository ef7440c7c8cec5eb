//! Seeded fuzzing of the settings that a cache follows from.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::parse;
use crate::formats::fuzz::config;

#[rustfmt::skip]
const KINDS: &[&str] = &[
    "deepseek_v3", "falcon", "gemma3_text", "gemma3n_text", "gemma4_text", "jamba", "lfm2", "llama", "llama4_text",
    "qwen2_moe", "qwen3_next", "smollm3",
];
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "attention_chunk_size", "attn_layer_period", "full_attention_interval", "head_dim", "hidden_size", "kv_lora_rank",
    "layer_types", "no_rope_layer_interval", "no_rope_layers", "num_attention_heads", "num_hidden_layers",
    "num_key_value_heads", "num_kv_shared_layers", "per_layer_config", "sliding_window", "sliding_window_pattern",
    "text_config", "use_sliding_window",
];

fn values() -> impl Strategy<Value = Value> {
    let values =
        json!([0, 1, 2, -1, i64::MAX, 1.5, null, true, "2", ["sliding_attention", 0], { "1": { "head_dim": 0 } }]);
    select(values.as_array().unwrap().clone())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn odd_settings_give_a_reason_or_no_negative_size(
        kind in select(KINDS),
        settings in prop::collection::vec((select(KEYS), values()), 0..4),
    ) {
        let stated: Value = settings.into_iter().chain([("model_type", json!(kind))]).collect();
        for (kept, width) in parse(&stated.to_string()).unwrap().cache().into_iter().flat_map(|cache| cache.widths) {
            prop_assert!(width >= 0 && kept.is_none_or(|tokens| tokens > 0), "{}", stated);
        }
    }
}
