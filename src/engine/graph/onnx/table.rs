//! Each op's rule.

use super::elementwise::{arithmetic, binary, compare, like_input, logic, on_floats, retyped, retyped_by, whole};
use super::{
    attention, branch, concat, create, elementwise, index, loops, matmul, norm, quantize, recurrent, reduce, reshape,
    resize, search, sequence, signal, slice, text, window,
};
use crate::engine::graph::call::{Rule, needed, one};
use crate::engine::graph::model::Node;
use crate::engine::graph::real::Rounding;
use crate::engine::graph::scalar::{Arithmetic, Comparison, differ};
use crate::engine::symbolic::Condition;
use crate::engine::tensor::Dtype;

/// Whether the node's output is its first input's buffer, seen another way.
pub(in crate::engine::graph) fn shares_its_input(node: &Node) -> bool {
    node.domain.is_empty() && matches!(node.op, "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity")
}

/// Whether the op has shaped its outputs in one way ever since the first opset.
#[rustfmt::skip]
pub(in crate::engine::graph) fn is_unchanged(op: &str) -> bool {
    matches!(op, "Abs" | "Constant" | "Conv" | "Exp" | "Flatten" | "Gather" | "Identity" | "Log" | "MatMul" | "Neg"
        | "Not" | "Relu" | "Shape" | "Sigmoid" | "Softmax" | "Sqrt" | "Tanh" | "Transpose")
}

pub(in crate::engine::graph) fn rule(domain: &str, op: &str) -> Option<Rule> {
    match (domain, op) {
        ("", _) => shaping(op).or_else(|| elementwise(op)).or_else(|| computing(op)),
        ("com.microsoft", _) => contributed(op),
        ("ai.onnx.preview", "FlexAttention") => Some(attention::flex_attention),
        _ => None,
    }
}

/// Ops that make, move and pick elements, and control flow.
fn shaping(op: &str) -> Option<Rule> {
    Some(match op {
        "Constant" => create::constant,
        "ConstantOfShape" => create::constant_of_shape,
        "Shape" => create::shape,
        "Size" => create::size,
        "Range" => create::range,
        "OneHot" => create::one_hot,
        "Multinomial" => create::multinomial,
        "ImageDecoder" => create::image_decoder,
        "RandomNormal" | "RandomUniform" => |call| create::shaped_by_attribute(call, "dtype"),
        "Identity" | "MemcpyFromHost" | "MemcpyToHost" => |call| one(call.value(0)?.clone()),
        "Reshape" => reshape::reshape,
        "Flatten" => reshape::flatten,
        "Squeeze" => reshape::squeeze,
        "Unsqueeze" => reshape::unsqueeze,
        "Transpose" => reshape::transpose,
        "Expand" => reshape::expand,
        "Tile" => reshape::tile,
        "DepthToSpace" => reshape::depth_to_space,
        "SpaceToDepth" => reshape::space_to_depth,
        "Concat" => concat::concat,
        "Slice" | "DynamicSlice" => slice::slice,
        "Split" => slice::split,
        "Pad" => slice::pad,
        "CenterCropPad" => slice::center_crop_pad,
        "Gather" => index::gather,
        "GatherElements" => index::gather_elements,
        "GatherND" => index::gather_nd,
        "Scatter" | "ScatterElements" => index::scatter_elements,
        "ScatterND" => index::scatter_nd,
        "TopK" => search::top_k,
        "NonZero" => search::nonzero,
        "Compress" => search::compress,
        "Unique" => search::unique,
        "NonMaxSuppression" => search::non_max_suppression,
        "If" => branch::branch,
        "Loop" => loops::repeat,
        "Scan" => loops::scan,
        "SequenceEmpty" | "SequenceConstruct" => sequence::construct,
        "SequenceLength" => sequence::length,
        "SequenceAt" => sequence::at,
        "SequenceInsert" => sequence::insert,
        "SequenceErase" => sequence::erase,
        "SequenceMap" => sequence::map,
        "SplitToSequence" => sequence::split,
        "ConcatFromSequence" => sequence::concat,
        "Optional" => sequence::optional,
        "OptionalHasElement" => sequence::has_element,
        "OptionalGetElement" => sequence::get_element,
        _ => return None,
    })
}

#[rustfmt::skip]
fn elementwise(op: &str) -> Option<Rule> {
    Some(match op {
        "Add" => |call| binary(call, Arithmetic::Add),
        "Sub" => |call| binary(call, Arithmetic::Sub),
        "Mul" => |call| binary(call, Arithmetic::Mul),
        "Div" => |call| binary(call, Arithmetic::Div),
        "Pow" => |call| binary(call, Arithmetic::Pow),
        "Mod" => elementwise::modulo,
        "Sum" => |call| arithmetic(call, Arithmetic::Add),
        "Min" => |call| arithmetic(call, Arithmetic::Min),
        "Max" => |call| arithmetic(call, Arithmetic::Max),
        "Clip" => elementwise::clip,
        "Equal" => |call| compare(call, Comparison::Equal),
        "Less" => |call| compare(call, Comparison::Less),
        "LessOrEqual" => |call| compare(call, Comparison::LessOrEqual),
        "Greater" => |call| compare(call, Comparison::Greater),
        "GreaterOrEqual" => |call| compare(call, Comparison::GreaterOrEqual),
        "And" => |call| logic(call, Condition::and),
        "Or" => |call| logic(call, Condition::or),
        "Xor" => |call| logic(call, |a, b| differ(&a, &b)),
        "Not" => elementwise::not,
        "Where" => elementwise::select,
        "Cast" => elementwise::cast,
        "CastLike" => elementwise::cast_like,
        "Neg" => elementwise::neg,
        "Abs" => elementwise::abs,
        "Relu" => elementwise::relu,
        "Sign" => elementwise::sign,
        "Floor" => |call| whole(call, Rounding::Down),
        "Ceil" => |call| whole(call, Rounding::Up),
        "Round" => |call| on_floats(call, f64::round_ties_even),
        "Sqrt" => |call| on_floats(call, f64::sqrt),
        "Reciprocal" => |call| on_floats(call, f64::recip),
        "Dropout" => elementwise::dropout,
        "IsInf" | "IsNaN" | "RegexFullMatch" => |call| retyped(call, Dtype::Bool),
        "BitCast" => |call| retyped(call, needed("to", call.dtype("to")?)?),
        "Bernoulli" | "EyeLike" | "RandomNormalLike" | "RandomUniformLike" => |call| retyped_by(call, "dtype"),
        "BitShift" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "GeGLU" | "Mean" | "PRelu" | "StringConcat"
        | "SwiGLU" => elementwise::broadcast_inputs,
        "Acos" | "Acosh" | "Affine" | "Asin" | "Asinh" | "Atan" | "Atanh" | "BitwiseNot" | "Celu" | "Cos" | "Cosh"
        | "CumProd" | "Elu" | "Erf" | "Exp" | "Expm1" | "Gelu" | "GroupNormalization" | "HardSigmoid" | "HardSwish"
        | "Hardmax" | "ImageScaler" | "LRN" | "LeakyRelu" | "Log" | "Log1p" | "LogCumSumExp" | "LogSoftmax"
        | "LpNormalization" | "MeanVarianceNormalization" | "Mish" | "ParametricSoftplus" | "ReverseSequence"
        | "Scale" | "ScaledTanh" | "Selu" | "Shrink" | "Sigmoid" | "Sin" | "Sinh" | "Softmax" | "Softplus"
        | "Softsign" | "Swish" | "Tan" | "Tanh" | "TensorScatter" | "ThresholdedRelu" | "Trilu" => like_input,
        _ => return None,
    })
}

fn computing(op: &str) -> Option<Rule> {
    Some(match op {
        "MatMul" => matmul::matmul,
        "MatMulInteger" => |call| matmul::product(call, 1, Dtype::Int32),
        "QLinearMatMul" => |call| matmul::product(call, 3, quantize::zero_point_dtype(call, 7)?),
        "Gemm" => |call| matmul::gemm(call, 1, 2, call.input(0)?.dtype),
        "GroupedMatMul" => matmul::grouped_matmul,
        "Einsum" => matmul::einsum,
        "Conv" | "DeformConv" => window::conv,
        "ConvInteger" => |call| window::convolve(call, 1, Dtype::Int32),
        "QLinearConv" => |call| window::convolve(call, 3, quantize::zero_point_dtype(call, 7)?),
        "ConvTranspose" => window::conv_transpose,
        "CausalConvWithState" => window::causal_conv,
        "MaxPool" | "AveragePool" | "LpPool" => window::pool,
        "GlobalMaxPool" | "GlobalAveragePool" | "GlobalLpPool" => window::global_pool,
        "MaxUnpool" => window::max_unpool,
        "Col2Im" => window::col2im,
        "Resize" | "Upsample" => resize::resize,
        "GridSample" => resize::grid_sample,
        "AffineGrid" => resize::affine_grid,
        "RoiAlign" => resize::roi_align,
        "MaxRoiPool" => resize::max_roi_pool,
        "ReduceSum" => |call| reduce::reduce(call, Some(Arithmetic::Add)),
        "ReduceProd" => |call| reduce::reduce(call, Some(Arithmetic::Mul)),
        "ReduceMin" => |call| reduce::reduce(call, Some(Arithmetic::Min)),
        "ReduceMax" => |call| reduce::reduce(call, Some(Arithmetic::Max)),
        "ReduceMean" | "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceSumSquare" => {
            |call| reduce::reduce(call, None)
        }
        "ArgMax" | "ArgMin" => reduce::arg_reduce,
        "CumSum" => reduce::cumulative_sum,
        "Det" => reduce::determinant,
        "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => reduce::loss,
        "BatchNormalization" | "InstanceNormalization" => norm::channel_norm,
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => norm::layer_norm,
        "RNN" | "GRU" | "LSTM" => recurrent::recurrent,
        "LinearAttention" => recurrent::linear_attention,
        "Attention" => attention::attention,
        "RotaryEmbedding" => |call| attention::rotary_embedding(call, 3, 1),
        "QuantizeLinear" => quantize::quantize,
        "DequantizeLinear" => quantize::dequantize,
        "DynamicQuantizeLinear" => quantize::dynamic_quantize,
        "DequantizePacked" => |call| create::shaped_by_attribute(call, "output_dtype"),
        "Pack" => quantize::pack,
        "Unpack" => quantize::unpack,
        "DFT" => signal::dft,
        "STFT" => signal::stft,
        "BlackmanWindow" | "HammingWindow" | "HannWindow" => signal::window,
        "MelWeightMatrix" => signal::mel_weights,
        "StringNormalizer" => text::normalize,
        "StringSplit" => text::split,
        "TfIdfVectorizer" => text::tf_idf,
        _ => return None,
    })
}

/// What ONNX Runtime's optimiser, its quantiser and its GenAI builder write.
#[rustfmt::skip]
fn contributed(op: &str) -> Option<Rule> {
    Some(match op {
        "Attention" | "QAttention" => attention::projected_attention,
        "MultiHeadAttention" => attention::multi_head_attention,
        "GroupQueryAttention" => attention::group_query_attention,
        "RotaryEmbedding" => |call| attention::rotary_embedding(call, 1, 2),
        "LinearAttention" => recurrent::linear_attention,
        "DynamicQuantizeLSTM" => recurrent::recurrent,
        "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization" => norm::skip_layer_norm,
        "EmbedLayerNormalization" | "QEmbedLayerNormalization" => norm::embed_layer_norm,
        "BiasGelu" | "FastGelu" => norm::biased,
        "BiasSplitGelu" => norm::bias_split_gelu,
        "SkipGroupNorm" => |call| Ok([like_input(call)?, like_input(call)?].concat().into()),
        "BiasDropout" => elementwise::dropout,
        "FusedMatMul" | "FusedMatMulActivation" | "TransposeMatMul" => matmul::fused_matmul,
        "GemmFastGelu" => matmul::matmul,
        "FusedGemm" => |call| matmul::gemm(call, 1, 2, call.input(0)?.dtype),
        "MatMulNBits" | "MatMulBnb4" => matmul::packed_matmul,
        "DynamicQuantizeMatMul" => matmul::matmul,
        "MatMulIntegerToFloat" => |call| matmul::product(call, 1, call.input(2)?.dtype),
        "MatMulInteger16" => |call| matmul::product(call, 1, Dtype::Int32),
        "CDist" => matmul::distances,
        "FusedConv" | "NhwcConv" | "NhwcFusedConv" => window::conv,
        "QLinearConv" => |call| window::convolve(call, 3, quantize::zero_point_dtype(call, 7)?),
        "NhwcMaxPool" | "QLinearAveragePool" => window::pool,
        "QLinearGlobalAveragePool" => window::global_pool,
        "QGemm" => quantize::quantized_gemm,
        "QLinearAdd" | "QLinearMul" => |call| quantize::broadcast_some(call, &[0, 3]),
        "QLinearWhere" => |call| quantize::broadcast_some(call, &[0, 1, 4]),
        "QLinearConcat" => quantize::concat,
        "QuantizeLinear" => quantize::quantize,
        "DequantizeLinear" => quantize::dequantize,
        "GatherBlockQuantized" => quantize::gather_blocks,
        "GatherND" => index::gather_nd,
        "GridSample" => resize::grid_sample,
        "CropAndResize" => resize::crop_and_resize,
        "ExpandDims" => reshape::unsqueeze,
        "Range" => create::range,
        "BiasAdd" | "BiasSoftmax" | "GatedRMSNorm" | "Gelu" | "GroupNorm" | "Inverse" | "MRotaryEmbedding" | "MoE"
        | "QLinearLeakyRelu" | "QLinearSigmoid" | "QLinearSoftmax" | "QMoE" | "QuickGelu" | "Trilu" => like_input,
        _ => return None,
    })
}
