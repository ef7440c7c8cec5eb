//! What a `quantization_config` says about the size of the weights, and what transformers makes of them.

use serde_json::Value;

use super::blocks::{Matrices, Tally};
use super::style::Kernel;

/// Parts of the names of modules that are no projections of the text part's layers.
const NOT_PROJECTIONS: &[&str] = &[
    "audio",
    "connector",
    "embed",
    "lm_head",
    "merger",
    "modality",
    "mtp",
    "norm",
    "projector",
    "router",
    "score",
    "vision",
    "visual",
];
/// What a packed matrix may have for each row and column: a last group's scale, a bias, and each column's group.
const NBYTES_PER_SIDE: i128 = 12;

pub(super) struct Quantization {
    pub method: String,
    pub loading: Loading,
    pub kernel: Kernel,
    /// Absent if the settings do not say which matrices are packed, or how.
    packing: Option<Packing>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loading {
    /// Projections stay packed on any device. transformers' own experts have no packed form.
    Packed,
    /// It depends on the device and the installed packages, or happens in the first request.
    MayUnpack,
    Unknown,
}

#[derive(Clone, Copy)]
struct Packing {
    bits: i64,
    /// The elements that share a scale, and the bytes of a scale and a zero point in a model of 16 bits.
    group: i64,
    group_nbytes: i64,
    packs_projections: bool,
    packs_experts: bool,
}

impl Packing {
    /// Of every matrix in the layers. With no `group`, a whole row is one.
    fn of_all(bits: i64, group: Option<i64>, group_nbytes: i64) -> Option<Self> {
        let group = group.filter(|&elements| elements > 0).unwrap_or(i64::MAX);
        (1..=8).contains(&bits).then_some(Self {
            bits,
            group,
            group_nbytes,
            packs_projections: true,
            packs_experts: true,
        })
    }

    fn scale_nbytes(&self, matrices: Matrices, float_nbytes: i128) -> i128 {
        let groups = matrices.elements / i128::from(self.group);
        let of_groups = groups.saturating_mul(i128::from(self.group_nbytes) * float_nbytes / 2);
        of_groups.saturating_add(matrices.rows_and_columns.saturating_mul(NBYTES_PER_SIDE))
    }

    /// The sum of `nbytes` over the groups of matrices that are packed.
    fn sum(&self, tally: &Tally, nbytes: impl Fn(Matrices) -> i128) -> i128 {
        let mut sum: i128 = 0;
        for layer in &tally.decoder {
            for (is_packed, matrices) in
                [(self.packs_projections, layer.projections), (self.packs_experts, layer.experts)]
            {
                sum = sum.saturating_add(if is_packed { nbytes(matrices) } else { 0 });
            }
        }
        sum
    }
}

/// Whether a list of modules to leave alone may name a projection or an expert. A router is called `gate`.
fn spares_matrices(names: &Value) -> bool {
    let is_harmless = |name: &str| {
        name.trim_end_matches('$').ends_with("gate") || NOT_PROJECTIONS.iter().any(|part| name.contains(part))
    };
    match names {
        Value::Null => false,
        Value::Array(names) => !names.iter().all(|name| name.as_str().is_some_and(is_harmless)),
        _ => true,
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(|entries| entries.is_empty())
}

impl Quantization {
    pub fn read(settings: &Value) -> Self {
        let is_bitsandbytes = settings["load_in_4bit"] == true || settings["load_in_8bit"] == true;
        let method = match settings["quant_method"].as_str() {
            _ if is_bitsandbytes => "bitsandbytes".into(),
            Some(method) => method.to_ascii_lowercase(),
            None => "an unnamed method".into(),
        };
        let (loading, kernel, packing) = match method.as_str() {
            "awq" | "gptq" => (Loading::Packed, Kernel::Unpacking, grouped_integers(settings)),
            "bitsandbytes" => (Loading::Packed, Kernel::Unpacking, bitsandbytes(settings)),
            "fp8" => (Loading::MayUnpack, Kernel::Narrowing, blocks_of_fp8(settings)),
            // It packs only gpt-oss's experts, whatever else is left off the list of modules.
            "mxfp4" => {
                let packing = Packing::of_all(4, Some(32), 1).map(|all| Packing { packs_projections: false, ..all });
                (Loading::MayUnpack, Kernel::Plain, packing)
            }
            "compressed-tensors" => match compressed_tensors(settings) {
                Some((kernel, packing)) => (Loading::MayUnpack, kernel, Some(packing)),
                None => (Loading::Unknown, Kernel::Unpacking, None),
            },
            _ => (Loading::Unknown, Kernel::Unpacking, None),
        };
        Self { method, loading, kernel, packing }
    }

    /// At least how many bytes packing saves, where a float has `float_nbytes`.
    pub fn saved_nbytes(&self, tally: &Tally, float_nbytes: i128) -> i128 {
        let Some(packing) = &self.packing else { return 0 };
        packing.sum(tally, |matrices| {
            let saved = matrices.elements.saturating_mul(8 * float_nbytes - i128::from(packing.bits)) / 8;
            saved - packing.scale_nbytes(matrices, float_nbytes)
        })
    }

    /// The bytes of the scales, which may stay beside the weights once those are unpacked.
    pub fn scale_nbytes(&self, tally: &Tally, float_nbytes: i128) -> i128 {
        let Some(packing) = self.packing else { return 0 };
        let all = Packing { packs_projections: true, packs_experts: true, ..packing };
        all.sum(tally, |matrices| packing.scale_nbytes(matrices, float_nbytes))
    }
}

fn grouped_integers(settings: &Value) -> Option<Packing> {
    if spares_matrices(&settings["modules_to_not_convert"])
        || !is_blank(&settings["modules_in_block_to_quantize"])
        || !is_blank(&settings["dynamic"])
    {
        return None;
    }
    Packing::of_all(settings["bits"].as_i64()?, Some(settings["group_size"].as_i64()?), 3)
}

fn bitsandbytes(settings: &Value) -> Option<Packing> {
    if spares_matrices(&settings["llm_int8_skip_modules"]) || settings["llm_int8_has_fp16_weight"] == true {
        return None;
    }
    let all = match (settings["load_in_4bit"] == true, settings["load_in_8bit"] == true) {
        (_, true) => Packing::of_all(8, None, 4)?,
        (true, false) => Packing::of_all(4, Some(64), 4)?,
        (false, false) => return None,
    };
    Some(Packing { packs_experts: false, ..all })
}

fn block_elements(sides: &Value) -> Option<i64> {
    sides[0].as_i64()?.checked_mul(sides[1].as_i64()?)
}

fn blocks_of_fp8(settings: &Value) -> Option<Packing> {
    if spares_matrices(&settings["modules_to_not_convert"]) || spares_matrices(&settings["ignored_layers"]) {
        return None;
    }
    Packing::of_all(8, block_elements(&settings["weight_block_size"]), 4)
}

/// Absent unless it has one scheme, which packs weights but not the head's, and rounds at most inputs to 8 bits.
fn compressed_tensors(settings: &Value) -> Option<(Kernel, Packing)> {
    let groups = settings["config_groups"].as_object().filter(|groups| groups.len() == 1)?;
    let scheme = groups.values().next()?;
    let (weights, inputs) = (&scheme["weights"], &scheme["input_activations"]);
    let mut ignored = settings["ignore"].as_array()?.iter().filter_map(Value::as_str);
    let is_known = settings["quantization_status"] == "compressed"
        && ["kv_cache_scheme", "sparsity_config", "transform_config"].iter().all(|key| is_blank(&settings[key]))
        && ignored.any(|name| name.contains("lm_head"))
        && scheme["targets"] == Value::from(["Linear"])
        && scheme["output_activations"].is_null()
        && (weights["type"] == "int" || (weights["type"] == "float" && weights["num_bits"] == 8))
        && (inputs.is_null() || inputs["num_bits"] == 8);
    if !is_known {
        return None;
    }
    let group = weights["group_size"].as_i64().or_else(|| block_elements(&weights["block_structure"]));
    let all = Packing::of_all(weights["num_bits"].as_i64()?, group, 3)?;
    let packs_all = !spares_matrices(&settings["ignore"]);
    let kernel = if inputs.is_null() { Kernel::Plain } else { Kernel::Rounding };
    Some((kernel, Packing { packs_projections: packs_all, packs_experts: packs_all, ..all }))
}
