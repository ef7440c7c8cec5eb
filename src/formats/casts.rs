//! The float type that transformers gives each weight of a checkpoint as it loads it.

use serde_json::{Map, Value};

use crate::engine::Dtype;

/// The types that a whole model can be loaded in.
pub(crate) const LOADING_DTYPES: [Dtype; 4] = [Dtype::Float16, Dtype::Bfloat16, Dtype::Float32, Dtype::Float64];

/// Weights of these types are widened, unless a quantizer loads them.
const FLOAT8: [Dtype; 4] = [Dtype::Float8E4m3fn, Dtype::Float8E4m3fnuz, Dtype::Float8E5m2, Dtype::Float8E5m2fnuz];

type Names = &'static [&'static str];

/// The weights that some kinds of model keep in float32, whatever type the rest has. A row has the `model_type`s, parts
/// of the names that are kept in a model of 16 bits, and parts of those that are kept only in one of float16.
///
/// transformers states them as `_keep_in_fp32_modules_strict` and `_keep_in_fp32_modules`, or as a layer's `dtype`.
#[rustfmt::skip]
const KEPT_IN_FLOAT32: &[(Names, Names, Names)] = &[
    (&["afmoe"], &["expert_bias"], &["norm"]),
    (&["apertus1p5", "apertus1p5_text"], &["audio_tokenizer", "vision_tokenizer"], &[]),
    (
        &["axk1", "deepseek_v3", "dots1", "dots3_note", "dots3_note_text", "ernie4_5_moe", "ernie4_5_vl_moe",
          "ernie4_5_vl_moe_text", "exaone_moe", "glm4_moe", "glm4_moe_lite", "glm4v_moe", "glm4v_moe_text", "hy_v3",
          "minicpm5_moe", "nemotron_h", "solar_open"],
        &["e_score_correction_bias", "gate.weight"],
        &[],
    ),
    (&["axk2", "deepseek_v32", "glm_moe_dsa"], &["e_score_correction_bias", "gate.weight"], &["indexer.weights_proj"]),
    (&["bailing_hybrid"], &["A_log", "conv1d", "dt_bias", "e_score_correction_bias", "gate.weight"], &[]),
    (&["beam", "mimo_v2_flash"], &["e_score_correction_bias", "mlp.gate.weight"], &[]),
    (&["blip-2"], &[], &["qformer", "query_tokens"]),
    (&["cohere_asr_v2"], &["alignment_head"], &[]),
    (
        &["deepseek_ocr2", "deepseek_ocr2_text", "deepseek_v2", "unlimited_ocr", "unlimited_ocr_text"],
        &["gate.weight"],
        &[],
    ),
    (
        &["deepseek_v4"],
        &["attn_hc", "e_score_correction_bias", "ffn_hc", "hc_head", "norm", "position_bias", "sinks"],
        &["self_attn.compressor.gate_proj", "self_attn.compressor.indexer.gate_proj",
          "self_attn.compressor.indexer.kv_proj", "self_attn.compressor.indexer.scorer.weights_proj",
          "self_attn.compressor.kv_proj"],
    ),
    (
        &["ergo"],
        &["attention_residual_gate", "e_score_correction_bias", "embed_tokens", "feedforward_residual_gate",
          "mlp.gate.linear.weight", "norm"],
        &[],
    ),
    (
        &["esmfold2"],
        &["boundaries", "distogram_head", "fourier", "log_delta", "norm.bias", "norm.weight", "norm_mix", "norm_single",
          "norm_start"],
        &[],
    ),
    (&["flint"], &["gate.weight", "sinks"], &[]),
    (
        &["glm5_next", "glm5_next_text"],
        &["A_log", "attn_hc.base", "attn_hc.scale", "conv1d", "dt_bias", "e_score_correction_bias", "ffn_hc.base",
          "ffn_hc.scale", "gate.weight"],
        &[],
    ),
    (&["gpt_oss"], &[], &["norm"]),
    (&["gradium_phonon_tts", "pocket_tts"], &["freqs", "latent_mean", "latent_std"], &[]),
    (&["granite_speech5_ctc"], &["conv.norm"], &[]),
    (&["hunyuan_v1_moe"], &["gate.wg"], &[]),
    (
        &["hy_v4", "hy_v4_vl", "hy_v4_vl_text"],
        &["base", "e_score_correction_bias", "fn", "gate.weight", "k_norm", "lm_head", "scale", "sinks",
          "weights_proj"],
        &[],
    ),
    (
        &["inkling_mm_model", "inkling_text"],
        &["attn_sconv", "e_score_correction_bias", "gate.global_scale", "k_sconv", "mlp_sconv", "v_sconv"],
        &[],
    ),
    (
        &["inkling2", "inkling2_text"],
        &["attention_input", "e_score_correction_bias", "final_input", "mlp.gate.weight", "mlp_input",
          "post_attention_convolution", "post_mlp_convolution", "sconv.conv1d"],
        &[],
    ),
    (
        &["inkling2_loop", "inkling2_loop_text"],
        &["attention_input", "e_score_correction_bias", "final_input", "forget_gate_proj", "message_gate_proj",
          "message_input", "mlp.gate.weight", "mlp_input", "post_attention_convolution", "post_mlp_convolution",
          "sconv.conv1d"],
        &["k_message_gate.down_proj", "mlp_message_gate.down_proj", "q_message_gate.down_proj",
          "v_message_gate.down_proj"],
    ),
    (&["instructblip", "instructblipvideo"], &[], &["query_tokens"]),
    (&["kimi_linear"], &["dt_bias", "e_score_correction_bias", "gate.weight"], &[]),
    (&["kolibri1", "kolibri1_1"], &["e_score_correction_bias"], &[]),
    (&["kyutai_speech_to_text"], &["codec_model"], &[]),
    (&["lfm2_moe"], &["expert_bias"], &[]),
    (&["longcat_flash"], &[], &["classifier.weight"]),
    (&["mistral_large4", "mistral_large4_text"], &["mlp.gate.weight", "rotary_emb"], &["indexer.weights_proj"]),
    (&["mt5", "pop2piano", "t5", "udop", "umt5"], &[], &["wo"]),
    (
        &["muse_spark", "muse_spark_text"],
        &["e_score_correction_bias", "mlp.gate.weight", "post_attention_residual_gate",
          "post_feedforward_residual_gate"],
        &[],
    ),
    (&["nemo_speechlm"], &["audio_tower", "multi_modal_projector"], &[]),
    (&["openai_privacy_filter"], &["sinks"], &[]),
    (&["reformer"], &["position_embeddings.weights"], &[]),
    (&["rwkv"], &[], &["time_decay", "time_first"]),
    (&["slanext"], &["structure_attention_cell", "structure_generator"], &[]),
    (&["voxtral"], &["embed_positions"], &[]),
    (&["zaya"], &["balancing_biases"], &[]),
];

#[derive(Default)]
pub(super) struct Casts {
    /// The type that the model is loaded in unless the user names one. Absent if there is no config.
    pub(super) default: Option<Dtype>,
    is_quantized: bool,
    kept_in_16_bits: Names,
    kept_in_float16: Names,
}

impl Casts {
    /// `stored` are the dtypes of the checkpoint's tensors, in the order of their names.
    pub(super) fn of(config: &Map<String, Value>, stored: impl Iterator<Item = Dtype>) -> Self {
        let text = |key| config.get(key).and_then(Value::as_str);
        let stated = text("dtype").or_else(|| text("torch_dtype")).and_then(|name| name.parse().ok());
        let model_type = text("model_type").unwrap_or_default();
        let row = KEPT_IN_FLOAT32.iter().find(|(model_types, ..)| model_types.contains(&model_type));
        let (_, kept_in_16_bits, kept_in_float16) = row.copied().unwrap_or_default();
        Self {
            default: stated.into_iter().chain(stored).find(|dtype| LOADING_DTYPES.contains(dtype)),
            is_quantized: config.get("quantization_config").is_some_and(|settings| !settings.is_null()),
            kept_in_16_bits,
            kept_in_float16,
        }
    }

    /// The type of one weight in memory. `asked` is the one that the user loads the model in.
    pub(super) fn loaded_dtype(&self, name: &str, stored: Dtype, asked: Option<Dtype>) -> Dtype {
        let is_cast = LOADING_DTYPES.contains(&stored) || (FLOAT8.contains(&stored) && !self.is_quantized);
        let Some(model_dtype) = asked.or(self.default).filter(|_| is_cast) else { return stored };
        let is_among = |parts: Names| parts.iter().any(|part| name.contains(part));
        let is_kept = match model_dtype {
            Dtype::Float16 => is_among(self.kept_in_16_bits) || is_among(self.kept_in_float16),
            Dtype::Bfloat16 => is_among(self.kept_in_16_bits),
            _ => false,
        };
        let cast = if is_kept { Dtype::Float32 } else { model_dtype };
        // Some loaders ignore the config's dtype, and a quantizer keeps its scales as they are stored.
        let may_narrow = asked.is_some() && !self.is_quantized;
        if may_narrow || cast.bits() > stored.bits() { cast } else { stored }
    }
}
