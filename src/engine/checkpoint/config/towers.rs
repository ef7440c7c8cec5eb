//! The weights of a multimodal model's parts for images and sound. Text never passes them, so nothing else counts.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::keys::{Config, HEADS, HIDDEN, LAYERS, times};
use crate::engine::checkpoint::architecture::{MAX_COUNT, Unknown, checked_count, checked_layer_count};

/// Each whole model, with the `model_type` of its usual tower for images.
#[rustfmt::skip]
const TOWERS: &[[&str; 2]] = &[
    ["gemma3", "siglip_vision_model"], ["gemma4", "gemma4_vision"], ["idefics3", "idefics3_vision"],
    ["internvl", "internvl_vision"], ["llama4", "llama4_vision_model"], ["llava", "clip_vision_model"],
    ["llava_next", "clip_vision_model"], ["llava_onevision", "siglip_vision_model"], ["mistral3", "pixtral"],
    ["qwen2_5_vl", "qwen2_5_vl_vision"], ["qwen2_vl", "qwen2_vl_vision"], ["qwen3_5", "qwen3_5_vision"],
    ["qwen3_5_moe", "qwen3_5_moe_vision"], ["qwen3_vl", "qwen3_vl_vision"], ["qwen3_vl_moe", "qwen3_vl_moe_vision"],
    ["smolvlm", "smolvlm_vision"],
];
const SOUND_TOWER: [&str; 2] = ["gemma4", "gemma4_audio"];
/// Where one of these is the usual tower, the config may name another of them.
const INTERCHANGEABLE: [&str; 3] = ["clip_vision_model", "pixtral", "siglip_vision_model"];

/// A count of parameters. No product of three checked counts overflows it.
type Elements = i128;

pub(super) struct Towers {
    /// With those of what projects their outputs for the text part.
    pub elements: i64,
    /// The counts that their configs leave to transformers' defaults.
    pub defaulted: BTreeSet<&'static str>,
}

/// `whole` is the config of `outer`, and `text_width` the hidden size of its text part.
pub(super) fn towers(outer: &Map<String, Value>, whole: &Config, text_width: i64) -> Result<Towers, Unknown> {
    let unknown = || "this release does not know its tower for images".to_owned();
    let whole_type = whole.text("model_type").unwrap_or_default();
    let [_, usual] = *TOWERS.iter().find(|[known, _]| *known == whole_type).ok_or_else(unknown)?;
    let stated = outer.get("vision_config").and_then(Value::as_object).ok_or("it has no vision_config")?;
    let named = stated.get("model_type").and_then(Value::as_str).filter(|_| INTERCHANGEABLE.contains(&usual));
    if named.is_some_and(|named| !INTERCHANGEABLE.contains(&named)) {
        return Err(unknown());
    }
    let kind = named.unwrap_or(usual);
    let config = Config::new(stated, kind).ok_or_else(unknown)?;
    let width = config.count(config.one_of(&["embed_dim", HIDDEN]))?;
    let tower = Tower { config: &config, width };
    let mut elements = tower.body(kind)? + tower.projector(whole, text_width)?;
    let mut defaulted = config.into_defaulted();

    let sound = outer.get("audio_config").and_then(Value::as_object).filter(|_| whole_type == SOUND_TOWER[0]);
    if let Some(config) = sound.and_then(|stated| Config::new(stated, SOUND_TOWER[1])) {
        elements += Tower { config: &config, width: config.count(HIDDEN)? }.conformer(text_width)?;
        defaulted.extend(config.into_defaulted());
    }
    Ok(Towers { elements: elements.try_into().map_err(|_| "its towers have too many weights")?, defaulted })
}

fn matrix(rows: i64, columns: i64) -> Elements {
    Elements::from(rows) * Elements::from(columns)
}

/// A matrix with a bias.
fn linear(from: i64, to: i64) -> Elements {
    matrix(from + 1, to)
}

struct Tower<'a> {
    config: &'a Config<'a>,
    width: i64,
}

impl Tower<'_> {
    /// So many weights with an element for each of the tower's features. A layer norm has two.
    fn vectors(&self, count: i64) -> Elements {
        matrix(count, self.width)
    }

    fn layers(&self, each: Elements) -> Result<Elements, Unknown> {
        Ok(checked_layer_count(self.config.count(LAYERS)?)? as Elements * each)
    }

    /// The width of so many patches to a side, once they are merged.
    fn merged(&self, side: i64) -> Result<i64, Unknown> {
        times("merged patches' width", times("merged patches", side, side)?, self.width)
    }

    /// The projection of a patch, without its bias.
    fn patches(&self) -> Result<Elements, Unknown> {
        let config = self.config;
        let channels = config.optional(config.one_of(&["in_channels", "num_channels"]))?.unwrap_or(3);
        let depth = times("patch_size", channels, config.optional("temporal_patch_size")?.unwrap_or(1))?;
        let area = times("patch_size", config.count_at("patch_size", 0)?, config.count_at("patch_size", 1)?)?;
        Ok(self.vectors(times("patch_size", depth, area)?))
    }

    /// A learned position for each patch of an image.
    fn positions(&self) -> Result<Elements, Unknown> {
        let config = self.config;
        let along =
            |side| Ok::<_, Unknown>(config.count_at("image_size", side)? / config.count_at("patch_size", side)?);
        Ok(self.vectors(times("image_size", along(0)?, along(1)?)?))
    }

    fn body(&self, kind: &str) -> Result<Elements, Unknown> {
        let (config, width) = (self.config, self.width);
        let inner = match config.optional("mlp_ratio")? {
            Some(ratio) => times("mlp_ratio", ratio, width)?,
            None => config.count("intermediate_size")?,
        };
        let mlp = linear(width, inner) + linear(inner, width);
        // As in ViT: attention and a plain MLP, with biases and two layer norms.
        let usual = 4 * linear(width, width) + mlp + self.vectors(4);
        let own = match kind {
            "siglip_vision_model" | "idefics3_vision" | "smolvlm_vision" => {
                let pooling_head = if config.is_on("vision_use_head") { usual - self.vectors(1) } else { 0 };
                self.layers(usual)? + self.positions()? + self.vectors(3) + pooling_head
            }
            // A class token with its position, and a norm at each end.
            "clip_vision_model" | "llama4_vision_model" => self.layers(usual)? + self.positions()? + self.vectors(6),
            // With all that its switches can add, which is a few vectors.
            "internvl_vision" => self.layers(usual + self.vectors(4))? + self.positions()? + self.vectors(6),
            "pixtral" => self.layers(self.vectors(4 * width + 3 * inner + 2))? + self.vectors(1),
            "qwen2_vl_vision" => self.layers(usual)?,
            "qwen2_5_vl_vision" => self.layers(usual + linear(width, inner) - self.vectors(2))?,
            "gemma4_vision" => {
                let size = config.count("head_dim")?;
                let heads = times("heads' width", config.count(HEADS)? + config.count("num_key_value_heads")?, size)?;
                let layer = self.vectors(2 * heads + 3 * inner + 4) + matrix(2, size);
                self.layers(layer)? + self.vectors(2 * config.count("position_embedding_size")?)
            }
            // Qwen 3's.
            _ => self.layers(usual)? + self.vectors(config.count("num_position_embeddings")? + 1),
        };
        Ok(self.patches()? + own)
    }

    fn projector(&self, whole: &Config, text_width: i64) -> Result<Elements, Unknown> {
        let (config, width) = (self.config, self.width);
        let two_layers = |from, has_bias: bool| matrix(from + text_width + 2 * i64::from(has_bias), text_width);
        // The outputs of several layers may be joined.
        let joined = || {
            let layers = whole.list("vision_feature_layer").map_or(1, <[Value]>::len);
            let from = times("vision_feature_layer", layers as i64, width)?;
            Ok::<_, Unknown>(two_layers(from, whole.is_on("multimodal_projector_bias")))
        };
        Ok(match whole.text("model_type").unwrap_or_default() {
            "gemma3" => self.vectors(text_width + 1),
            "gemma4" => self.vectors(text_width),
            "idefics3" | "smolvlm" => matrix(self.merged(whole.count("scale_factor")?)?, text_width),
            "internvl" => {
                let ratio = whole.get("downsample_ratio").and_then(Value::as_f64).unwrap_or(0.0);
                let merged =
                    self.merged(checked_count("downsample_ratio", &ratio.recip().trunc().into(), MAX_COUNT)?)?;
                matrix(2, merged) + two_layers(merged, true)
            }
            "llama4" => {
                let last = config.count("projector_output_dim")?;
                matrix(config.count("intermediate_size")?, config.count("projector_input_dim")?)
                    + matrix(last, last)
                    + matrix(config.count("vision_output_dim")?, text_width)
            }
            "llava" => joined()?,
            // With an embedding for the end of a row of patches.
            "llava_next" | "llava_onevision" => joined()? + matrix(1, text_width),
            "mistral3" => joined()? + self.vectors(self.merged(whole.count("spatial_merge_size")?)? + 1),
            // Qwen has a merger for its last layer, and one for each layer that it also feeds to the text part.
            _ => {
                let merged = self.merged(config.count("spatial_merge_size")?)?;
                let merger =
                    linear(merged, merged) + linear(merged, config.count(config.one_of(&["out_hidden_size", HIDDEN]))?);
                let deeper = config.list("deepstack_visual_indexes").map_or(0, <[Value]>::len) as Elements;
                // Qwen 2.5's norms have no bias.
                let norm = self.vectors(if config.declares("fullatt_block_indexes") { 1 } else { 2 });
                merger + norm + deeper * (merger + matrix(2, merged))
            }
        })
    }

    /// Gemma 4's tower for sound, with its projector.
    fn conformer(&self, text_width: i64) -> Result<Elements, Unknown> {
        let (config, width) = (self.config, self.width);
        let channels = |layer| config.count_at("subsampling_conv_channels", layer);
        let (first, second) = (channels(0)?, channels(1)?);
        let subsampling =
            matrix(10, first) + matrix(9 * first + 1, second) + matrix(first / 4, second) * self.vectors(1);
        // Two MLPs have 16 square matrices' worth, attention has 5 and the convolution's block 3. There are 9 norms.
        let layer =
            self.vectors(24 * width + config.count("conv_kernel_size")? + 9) + matrix(1, width / config.count(HEADS)?);
        let output = config.count("output_proj_dims")?;
        Ok(subsampling + self.layers(layer)? + linear(width, output) + matrix(output, text_width))
    }
}
