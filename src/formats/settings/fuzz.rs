//! Seeded fuzzing of the settings that a network follows from.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::parse;
use crate::engine::checkpoint::Network;
use crate::engine::memory::Transformers;
use crate::formats::fuzz::config;

#[rustfmt::skip]
const KINDS: &[&str] = &[
    "deepseek_v3", "falcon", "gemma3_text", "gemma3n_text", "gemma4_text", "jamba", "lfm2", "llama", "llama4_text",
    "qwen2_moe", "qwen3_next", "smollm3", "bert", "falcon_h1", "gpt2", "mamba2", "roberta", "t5", "vit", "whisper",
];
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "attention_chunk_size", "attn_layer_period", "full_attention_interval", "head_dim", "hidden_size", "kv_lora_rank",
    "layer_types", "no_rope_layer_interval", "no_rope_layers", "num_attention_heads", "num_hidden_layers",
    "num_key_value_heads", "num_kv_shared_layers", "per_layer_config", "sliding_window", "sliding_window_pattern",
    "text_config", "use_sliding_window", "altup_num_inputs", "chunk_size", "decoder_sparse_step", "image_size",
    "intermediate_size", "mamba_d_ssm", "max_position_embeddings", "num_experts", "pad_token_id", "patch_size",
    "q_lora_rank", "v_head_dim", "vocab_size",
];

fn values() -> impl Strategy<Value = Value> {
    let values = json!([0, 1, 2, -1, 1 << 24, i64::MAX, 1.5, null, true, "2", ["sliding_attention", 0], { "1": { "head_dim": 0 } }]);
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
        if let Ok(network) = Network::of(&parse(&stated.to_string()).unwrap(), &Default::default(), None) {
            let sums = Transformers { network: &network, dtype: network.dtype }.working_nbytes();
            for sum in sums.into_iter().flatten() {
                prop_assert!(sum.evaluate(&|_| Some(3)).is_none_or(|nbytes| nbytes > 0), "{}", stated);
            }
            prop_assert!(network.weight_nbytes(network.dtype).unwrap_or(1) > 0, "{}", stated);
        }
    }
}
