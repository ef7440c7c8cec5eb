//! What the runtime asks of a node's attributes beyond their names and kinds. No registry lists this: it is in the code
//! that makes each kernel, or that infers each op's types.

use super::operands::Operands;
use crate::engine::onnx::model::{Attribute, dtype_of};
use crate::engine::tensor::Dtype;

/// From this opset on, an axis may be counted from the end.
const FIRST_NEGATIVE_AXIS: i64 = 11;
/// From this opset on, `GridSample` has the modes of `Resize`.
const FIRST_LINEAR_GRID: i64 = 20;
/// From this opset on, `BatchNormalization` gives three outputs in training, and before it five.
const FIRST_TRAINING_MODE: i64 = 14;
/// The activation functions that a recurrent layer may name.
const ACTIVATIONS: &str =
    "Affine Elu HardSigmoid LeakyRelu Relu ScaledTanh Sigmoid Softplus Softsign Tanh ThresholdedRelu";

/// The error is the cause of a doubt about the node.
pub(super) fn check(operands: &Operands) -> Result<(), String> {
    for &(name, value) in &operands.attributes {
        let is_taken = match value {
            Attribute::Text(text) => {
                texts_for(operands, name).is_none_or(|texts| texts.split(' ').any(|one| one.as_bytes() == *text))
            }
            Attribute::Int(number) => takes_integer(operands, name, *number),
            Attribute::Float(number) => takes_float(operands, name, *number),
            Attribute::Texts { count, first } if name == "activations" => {
                takes_activations(operands, *count) && first.iter().all(|text| is_activation(operands, text))
            }
            _ => true,
        };
        if !is_taken {
            return Err(format!("its attribute {name} has a value that the CPU kernel is not known to take"));
        }
    }
    check_whole(operands)
}

/// The values of an attribute that is one of a few words. A leading space allows the empty text too.
#[rustfmt::skip]
fn texts_for(operands: &Operands, name: &str) -> Option<&'static str> {
    Some(match (operands.node.op, name) {
        (_, "auto_pad") => " NOTSET SAME_LOWER SAME_UPPER VALID",
        ("BitShift", "direction") => "LEFT RIGHT",
        ("CDist", "metric") => "euclidean sqeuclidean",
        ("CausalConvWithState", "activation") => "none silu swish",
        ("CropAndResize", "mode") => "bilinear nearest",
        ("DepthToSpace" | "SpaceToDepth", "mode") => "CRD DCR",
        ("DynamicQuantizeLSTM" | "GRU" | "LSTM" | "RNN", "direction") => "bidirectional forward reverse",
        ("FusedConv" | "NhwcFusedConv", "activation") => "Clip HardSigmoid LeakyRelu Relu Sigmoid Tanh",
        ("FusedGemm", "activation") => {
            "Elu HardSigmoid LeakyRelu ParametricSoftplus Relu ScaledTanh Selu Sigmoid Softplus Softsign Tanh \
             ThresholdedRelu"
        }
        ("GatedRMSNorm", "activation") => "sigmoid silu swish",
        ("Gelu", "approximate") => "none tanh",
        ("GridSample", "mode") if operands.opset >= FIRST_LINEAR_GRID => "cubic linear nearest",
        ("GridSample", "mode") => "bicubic bilinear nearest",
        ("GridSample", "padding_mode") => "border reflection zeros",
        ("GroupQueryAttention", "k_quant_type" | "v_quant_type") => "NONE PER_CHANNEL PER_TENSOR",
        ("LinearAttention", "update_rule") => "delta gated gated_delta linear",
        ("MoE" | "QMoE", "activation_type") => "gelu identity relu silu swiglu",
        ("Pad", "mode") => "constant edge reflect wrap",
        ("Resize", "coordinate_transformation_mode") => {
            "align_corners asymmetric half_pixel half_pixel_symmetric pytorch_half_pixel tf_crop_and_resize \
             tf_half_pixel_for_nn"
        }
        ("Resize", "keep_aspect_ratio_policy") => "not_larger not_smaller stretch",
        ("Resize" | "Upsample", "mode") => "cubic linear nearest",
        ("Resize", "nearest_mode") => "ceil floor round_prefer_ceil round_prefer_floor",
        ("RoiAlign", "mode") => "avg max",
        ("TensorScatter", "mode") => "circular linear",
        ("TfIdfVectorizer", "mode") => "IDF TF TFIDF",
        _ => return None,
    })
}

#[rustfmt::skip]
fn takes_integer(operands: &Operands, name: &str, value: i64) -> bool {
    let has_text = |name, text: &str| operands.text(name) == Some(text.as_bytes());
    match (operands.node.op, name) {
        ("BatchNormalization", "training_mode") | ("CumProd" | "CumSum", "exclusive" | "reverse")
        | ("GroupQueryAttention", "causal") | ("MRotaryEmbedding", "mrope_layout") | ("MatMulBnb4", "quant_type")
        | ("MaxPool", "storage_order") | ("Mod", "fmod") | ("NonMaxSuppression", "center_point_box") => {
            matches!(value, 0 | 1)
        }
        ("DequantizeLinear" | "QMoE" | "QuantizeLinear", "block_size") | ("RoiAlign", "sampling_ratio")
        | ("MRotaryEmbedding" | "RotaryEmbedding", "num_heads") | ("TfIdfVectorizer", "max_skip_count") => value >= 0,
        ("MoE" | "QMoE", "k") | ("Multinomial", "sample_size") | ("TfIdfVectorizer", "min_gram_length") => value >= 1,
        ("Cast" | "CastLike", "saturate") => value != 0 || casts_to_float8(operands),
        ("CausalConvWithState", "state_channels_last") => operands.int("channels_last") == Some(1),
        ("Flatten", "axis") => value >= 0 || operands.opset >= FIRST_NEGATIVE_AXIS,
        ("GroupNormalization", "stash_type") => matches!(dtype_of(value), Some(Dtype::Float32 | Dtype::Float64)),
        ("LRN", "size") => value % 2 == 1,
        ("LpNormalization", "p") => matches!(value, 1 | 2),
        ("MoE" | "QMoE", "swiglu_limit_after_activation") => value == 0,
        ("QMoE", "fc1_expert_weight_bits" | "fc2_expert_weight_bits" | "fc3_expert_weight_bits") => value >= 2,
        ("Resize", "antialias") => value == 0 || has_text("mode", "linear") || has_text("mode", "cubic"),
        ("Resize", "exclude_outside") => {
            value == 0 || has_text("mode", "cubic") || operands.int("antialias").is_some_and(|antialias| antialias != 0)
        }
        ("MRotaryEmbedding" | "RotaryEmbedding", "rotary_embedding_dim") => {
            let knows_heads = operands.node.domain.is_empty() || operands.int("num_heads").is_some_and(|heads| heads > 0);
            value == 0 || (value > 0 && knows_heads)
        }
        ("TfIdfVectorizer", "max_gram_length") => {
            let Some(Attribute::Ints(counts)) = operands.attribute("ngram_counts") else { return false };
            Some(value) >= operands.int("min_gram_length") && value <= counts.len() as i64
        }
        // These have no code for "the default".
        (_, "dtype" | "output_datatype") | ("LayerNormalization", "stash_type") => dtype_of(value).is_some(),
        _ => true,
    }
}

#[rustfmt::skip]
fn takes_float(operands: &Operands, name: &str, value: f32) -> bool {
    match (operands.node.op, name) {
        ("Attention", "scale") if operands.node.domain.is_empty() => value > 0.0,
        ("DynamicQuantizeLSTM" | "GRU" | "LSTM", "clip") | ("LRN", "alpha" | "beta") | ("MaxRoiPool", "spatial_scale")
        | ("RandomNormal" | "RandomNormalLike", "scale") => value > 0.0,
        ("EmbedLayerNormalization" | "QEmbedLayerNormalization" | "SkipLayerNormalization"
        | "SkipSimplifiedLayerNormalization", "epsilon") | ("MoE" | "QMoE", "swiglu_limit") => value >= 0.0,
        _ => true,
    }
}

fn casts_to_float8(operands: &Operands) -> bool {
    use Dtype::*;
    let to = operands.int("to").and_then(dtype_of).or(operands.input(1).map(|like| like.dtype));
    matches!(to, Some(Float8E4m3fn | Float8E4m3fnuz | Float8E5m2 | Float8E5m2fnuz | Float8E8m0fnu))
}

/// A recurrent layer names its activations for each direction.
fn takes_activations(operands: &Operands, count: usize) -> bool {
    let directions = if operands.text("direction") == Some(b"bidirectional") { 2 } else { 1 };
    match operands.node.op {
        "RNN" => count == directions || count == 2,
        "GRU" => count == 2 * directions,
        _ => count == 3 * directions,
    }
}

fn is_activation(operands: &Operands, text: &[u8]) -> bool {
    let ignores_case = operands.node.op != "RNN";
    let is_named = |name: &[u8]| name == text || (ignores_case && name.eq_ignore_ascii_case(text));
    ACTIVATIONS.split(' ').any(|name| is_named(name.as_bytes()))
}

/// What is asked of several attributes and operands together.
fn check_whole(operands: &Operands) -> Result<(), String> {
    let fault = match operands.node.op {
        "BatchNormalization" => {
            let in_training = if operands.opset >= FIRST_TRAINING_MODE { 3 } else { 5 };
            let count = operands.node.outputs.len();
            (count != 1 && count != in_training).then_some("it has some of its statistics as outputs, but not all")
        }
        "BitCast" => {
            let (from, to) = (operands.input(0).map(|kind| kind.dtype), operands.int("to").and_then(dtype_of));
            (from.and_then(Dtype::bits) != to.and_then(Dtype::bits)).then_some("its dtypes differ in width")
        }
        "DynamicQuantizeLSTM" | "GRU" | "LSTM" | "RNN" => {
            operands.int("hidden_size").is_none().then_some("its attribute hidden_size is missing")
        }
        "ReverseSequence" => {
            let axes = (operands.int("batch_axis").unwrap_or(1), operands.int("time_axis").unwrap_or(0));
            (!matches!(axes, (0, 1) | (1, 0))).then_some("its batch and time are not the first two axes")
        }
        _ => None,
    };
    fault.map_or(Ok(()), |cause| Err(cause.into()))
}
