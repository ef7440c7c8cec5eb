//! The rules of products, windows, resampling, searches, signals and text.

use crate::engine::onnx::call::Rule;
use crate::engine::onnx::rules::{
    convolution, einsum, matmul, pool, quantized_matmul, resize, sampling, search, signal, text,
};

pub(super) fn rule(op: &str) -> Option<Rule> {
    Some(match op {
        "MatMul" => matmul::matmul,
        "MatMulInteger" => quantized_matmul::integer_matmul,
        "QLinearMatMul" => quantized_matmul::linear_matmul,
        "Gemm" => matmul::float_gemm,
        "GroupedMatMul" => matmul::grouped_matmul,
        "Einsum" => einsum::einsum,
        "Conv" => convolution::conv,
        "DeformConv" => convolution::deform_conv,
        "ConvInteger" => convolution::integer_conv,
        "QLinearConv" => convolution::quantized_conv,
        "ConvTranspose" => convolution::conv_transpose,
        "CausalConvWithState" => convolution::causal_conv,
        "Col2Im" => convolution::col2im,
        "MaxPool" | "AveragePool" | "LpPool" => pool::pool,
        "GlobalMaxPool" | "GlobalAveragePool" | "GlobalLpPool" => pool::global_pool,
        "MaxUnpool" => pool::max_unpool,
        "Resize" | "Upsample" => resize::resize,
        "GridSample" => sampling::grid_sample,
        "AffineGrid" => sampling::affine_grid,
        "RoiAlign" => sampling::roi_align,
        "MaxRoiPool" => sampling::max_roi_pool,
        "TopK" => search::top_k,
        "NonZero" => search::nonzero,
        "Compress" => search::compress,
        "Unique" => search::unique,
        "NonMaxSuppression" => search::non_max_suppression,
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

/// ONNX Runtime's own forms of those ops.
pub(super) fn contributed(op: &str) -> Option<Rule> {
    Some(match op {
        "FusedMatMul" | "FusedMatMulActivation" | "TransposeMatMul" => matmul::fused_matmul,
        "GemmFastGelu" => |call| matmul::product(call, 1, call.input(0)?.dtype),
        "FusedGemm" => matmul::float_gemm,
        "MatMulNBits" => quantized_matmul::blockwise_matmul,
        "MatMulBnb4" => quantized_matmul::four_bit_matmul,
        "DynamicQuantizeMatMul" => quantized_matmul::dynamic_matmul,
        "MatMulIntegerToFloat" => quantized_matmul::integer_to_float_matmul,
        "MatMulInteger16" => matmul::short_matmul,
        "Inverse" => matmul::inverse,
        "CDist" => matmul::distances,
        "FusedConv" => convolution::conv,
        "NhwcConv" | "NhwcFusedConv" => convolution::channels_last_conv,
        "QLinearConv" => convolution::quantized_conv,
        "CausalConvWithState" => convolution::contributed_causal_conv,
        "NhwcMaxPool" => pool::pool,
        "QLinearAveragePool" => pool::quantized_pool,
        "QLinearGlobalAveragePool" => pool::quantized_global_pool,
        "GridSample" => sampling::grid_sample,
        "CropAndResize" => sampling::crop_and_resize,
        _ => return None,
    })
}
