//! The rules of normalisation, recurrent layers, attention and quantisation, and of ONNX Runtime's own ops.

use super::family::{Family, family};
use crate::engine::onnx::rules::elementwise::like_input;
use crate::engine::onnx::rules::{
    activation, attention, create, elementwise, embedding, experts, fused_attention, grouped_attention, index,
    linear_attention, norm, packing, quantize, quantized_ops, recurrent, reduce, reshape, rotary,
};

pub(super) const STANDARD: Family = family! {
    "BatchNormalization" => norm::batch_norm,
    "InstanceNormalization" => norm::instance_norm,
    "GroupNormalization" => norm::group_norm,
    "LpNormalization" => norm::lp_norm,
    "LRN" => norm::local_response_norm,
    "MeanVarianceNormalization" => norm::mean_variance_norm,
    "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => norm::layer_norm,
    "RNN" | "GRU" | "LSTM" => recurrent::recurrent,
    "LinearAttention" => linear_attention::linear_attention,
    "Attention" => attention::attention,
    "RotaryEmbedding" => rotary::rotary_embedding,
    "TensorScatter" => attention::tensor_scatter,
    "QuantizeLinear" => quantize::quantize,
    "DequantizeLinear" => quantize::dequantize,
    "DynamicQuantizeLinear" => quantize::dynamic_quantize,
    "DequantizePacked" => |call| create::shaped_by_attribute(call, "output_dtype"),
    "Pack" => packing::pack,
    "Unpack" => packing::unpack,
};

/// What ONNX Runtime's optimiser, its quantiser and its GenAI builder write.
pub(super) const CONTRIBUTED: Family = family! {
    "Attention" | "QAttention" => fused_attention::projected_attention,
    "MultiHeadAttention" => fused_attention::multi_head_attention,
    "GroupQueryAttention" => grouped_attention::group_query_attention,
    "RotaryEmbedding" => rotary::contributed_rotary_embedding,
    "MRotaryEmbedding" => rotary::multimodal_rotary_embedding,
    "MoE" | "QMoE" => experts::mixture,
    "LinearAttention" => linear_attention::linear_attention,
    "DynamicQuantizeLSTM" => recurrent::recurrent,
    "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization" => norm::skip_layer_norm,
    "EmbedLayerNormalization" | "QEmbedLayerNormalization" => embedding::embed_layer_norm,
    "GatedRMSNorm" => norm::gated_rms_norm,
    "Gelu" | "QuickGelu" => elementwise::on_any_tensor,
    "BiasGelu" => activation::biased,
    "FastGelu" => activation::fast_gelu,
    "BiasSplitGelu" => activation::bias_split_gelu,
    "SkipGroupNorm" => norm::skip_group_norm,
    "BiasDropout" => elementwise::dropout,
    "QGemm" => quantized_ops::quantized_gemm,
    "QLinearAdd" | "QLinearMul" => quantized_ops::arithmetic,
    "QLinearLeakyRelu" | "QLinearSigmoid" => quantized_ops::activation,
    "QLinearSoftmax" => quantized_ops::softmax,
    "QLinearWhere" => quantized_ops::select,
    "QLinearConcat" => quantized_ops::concat,
    "QuantizeLinear" => quantize::quantize,
    "DequantizeLinear" => quantize::dequantize,
    "GatherBlockQuantized" => quantize::gather_blocks,
    "GatherND" => index::gather_nd,
    "ExpandDims" => reshape::expand_dims,
    "Range" => create::range,
    "Trilu" => reduce::triangle,
    "BiasAdd" | "BiasSoftmax" | "GroupNorm" => like_input,
};
