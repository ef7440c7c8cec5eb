//! Tied weights that a checkpoint stores twice.
//!
//! transformers keeps one copy if the config ties them and their values are equal, and otherwise both.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};

use serde_json::{Map, Value};

use crate::engine::{Diagnostic, DiagnosticCode};
use crate::formats::error::{Error, in_file};
use crate::formats::weights::Weights;
use crate::source::Location;

/// Of two large tensors only samples are compared, since their whole may be gigabytes away over a network.
const SAMPLES: u64 = 16;
const SAMPLE_BYTES: u64 = 8 << 10;

const SHARED: &[&str] = &["shared.weight"];
const MODEL_SHARED: &[&str] = &["model.shared.weight"];

/// Each weight that may be a copy, and the names that its original has in different kinds of model. The first of those
/// that the checkpoint has is the original. transformers states them as `_tied_weights_keys`.
#[rustfmt::skip]
const COPIES: &[(&str, &[&str])] = &[
    ("lm_head.weight", &[
        "shared.weight", "model.shared.weight", "model.embed_tokens.weight", "model.language_model.embed_tokens.weight",
        "model.text_model.embed_tokens.weight", "model.decoder.embed_tokens.weight", "transformer.wte.weight",
        "transformer.word_embeddings.weight", "transformer.w.weight", "gpt_neox.embed_in.weight",
        "backbone.embeddings.weight",
    ]),
    ("language_model.lm_head.weight", &["language_model.model.embed_tokens.weight"]),
    ("embed_out.weight", &["gpt_neox.embed_in.weight"]),
    ("output_projection.weight", &["biogpt.embed_tokens.weight"]),
    ("head.weight", &["rwkv.embeddings.weight"]),
    ("proj_out.weight", &["model.decoder.embed_tokens.weight"]),
    ("encoder.embed_tokens.weight", SHARED),
    ("decoder.embed_tokens.weight", SHARED),
    ("model.encoder.embed_tokens.weight", MODEL_SHARED),
    ("model.decoder.embed_tokens.weight", MODEL_SHARED),
    ("cls.predictions.decoder.weight", &[
        "bert.embeddings.word_embeddings.weight", "deberta.embeddings.word_embeddings.weight",
    ]),
    ("cls.predictions.decoder.bias", &["cls.predictions.bias"]),
    ("lm_head.decoder.weight", &[
        "roberta.embeddings.word_embeddings.weight", "mpnet.embeddings.word_embeddings.weight",
    ]),
    ("lm_head.decoder.bias", &["lm_head.bias"]),
    ("predictions.decoder.weight", &["albert.embeddings.word_embeddings.weight"]),
    ("predictions.decoder.bias", &["predictions.bias"]),
    ("vocab_projector.weight", &["distilbert.embeddings.word_embeddings.weight"]),
    ("generator_lm_head.weight", &["electra.embeddings.word_embeddings.weight"]),
    ("decoder.weight", &["model.embeddings.tok_embeddings.weight"]),
];

/// The kinds of model that tie where their config has no `tie_word_embeddings`. `.ci/formats` checks these lists.
#[rustfmt::skip]
const TIED_BY_DEFAULT: &[&str] = &[
    "albert", "aya_vision", "bart", "bert", "big_bird", "biogpt", "blenderbot", "bloom", "camembert", "cohere",
    "cohere2", "cohere2_moe", "cohere2_vision", "ctrl", "deberta", "deberta-v2", "distilbert", "electra", "ernie4_5",
    "ernie4_5_moe", "falcon", "falcon_mamba", "gemma", "gemma2", "gemma3", "gemma3_text", "gemma3n", "gemma3n_text",
    "gemma4", "gemma4_text", "gpt2", "gpt_bigcode", "gpt_neo", "internvl", "jetmoe", "lfm2", "lfm2_moe", "lfm2_vl",
    "m2m_100", "mamba", "marian", "mbart", "megatron-bert", "minicpm3", "mistral3", "modernbert", "modernbert-decoder",
    "moonshine", "mpnet", "mpt", "nllb-moe", "opt", "paligemma", "pegasus", "recurrent_gemma", "roberta", "smollm3",
    "starcoder2", "switch_transformers", "vaultgemma", "whisper", "xglm", "xlm-roberta", "xlm-roberta-xl", "zamba",
    "zamba2",
];

/// These tie whatever their config says. Their `tie_word_embeddings` only says whether the decoder's output is scaled.
const ALWAYS_TIED: &[&str] = &["longt5", "mt5", "t5", "umt5"];

/// These also tie if their `text_config` does.
const TIED_BY_TEXT_PART: &[&str] = &["glm4v", "llava", "llava_next_video", "llava_onevision", "qwen2_5_vl", "qwen2_vl"];

/// These have a head, and no rule that ties it.
const NEVER_TIED: &[&str] = &["ergo", "molmo2", "molmo3", "moshi", "muse_spark", "qwen2_audio", "voxtral", "xlstm"];

/// Where a tensor's bytes are stored.
pub(super) struct Place {
    pub(super) file: Location,
    pub(super) start: u64,
    pub(super) length: u64,
}

/// Whether a tensor of this name can be a copy or an original.
pub(super) fn may_be_tied(name: &str) -> bool {
    COPIES.iter().any(|(copy, originals)| *copy == name || originals.contains(&name))
}

/// Marks the copies that loading drops. `places` has each of the tensors that `may_be_tied`.
pub(super) fn drop_copies(
    weights: &mut Weights,
    config: &Map<String, Value>,
    places: &HashMap<String, Place>,
) -> Result<(), Error> {
    if !ties_embeddings(config) {
        return Ok(());
    }
    for &(copy, originals) in COPIES {
        let Some(copy_place) = places.get(copy) else { continue };
        let Some((original, original_place)) = originals.iter().find_map(|name| places.get_key_value(*name)) else {
            continue;
        };
        if weights.tensors.get(copy) != weights.tensors.get(original)
            || samples(copy_place)? != samples(original_place)?
        {
            continue;
        }
        weights.without_own_bytes.insert(copy.into());
        if copy_place.length > SAMPLES * SAMPLE_BYTES {
            let message = format!(
                "`{copy}` counts as tied to `{original}`, by the config and by samples of both; if they differ \
                 elsewhere, it takes memory of its own"
            );
            weights.assumptions.push(Diagnostic::new(DiagnosticCode::TieSampled, copy, message));
        }
    }
    Ok(())
}

fn ties_embeddings(config: &Map<String, Value>) -> bool {
    let model_type = config.get("model_type").and_then(Value::as_str).unwrap_or_default();
    if NEVER_TIED.contains(&model_type) {
        return false;
    }
    let text_part = config.get("text_config").filter(|_| TIED_BY_TEXT_PART.contains(&model_type));
    if ALWAYS_TIED.contains(&model_type) || text_part.is_some_and(|part| part["tie_word_embeddings"] == true) {
        return true;
    }
    let older_key = config.get("tie_embedding").filter(|_| model_type.starts_with("lfm2"));
    match older_key.or(config.get("tie_word_embeddings")) {
        Some(stated) => *stated == true,
        None => TIED_BY_DEFAULT.contains(&model_type),
    }
}

/// A small tensor's bytes, or evenly spaced samples of a large one's. Those include both ends: the first rows of an
/// embedding are its commonest tokens, and the last are the ones that fine-tuning adds.
fn samples(place: &Place) -> Result<Vec<u8>, Error> {
    let mut ranges = Vec::new();
    let mut add = |offset: u64, length: u64| ranges.push(place.start + offset..place.start + offset + length);
    if place.length <= SAMPLES * SAMPLE_BYTES {
        add(0, place.length);
    } else {
        let last = place.length - SAMPLE_BYTES;
        for index in 0..SAMPLES - 1 {
            add(last / (SAMPLES - 1) * index, SAMPLE_BYTES);
        }
        add(last, SAMPLE_BYTES);
    }
    place.file.prefetch(&ranges);
    in_file(&place.file, || {
        let mut reader = place.file.open()?.reader;
        let mut bytes = Vec::new();
        for range in ranges {
            reader.seek(SeekFrom::Start(range.start))?;
            let filled = bytes.len();
            bytes.resize(filled + (range.end - range.start) as usize, 0);
            reader.read_exact(&mut bytes[filled..])?;
        }
        Ok(bytes)
    })
}
