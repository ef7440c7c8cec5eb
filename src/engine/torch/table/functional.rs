//! The rows of `torch.nn.functional`.

use super::row::{Row, rows};
use crate::engine::tensor::Tensor;
use crate::engine::torch::compute::attention::Attention;
use crate::engine::torch::compute::convolution::{self, Convolution};
use crate::engine::torch::compute::dtypes::{ANY, FLOATING, INEXACT, NUMERIC, REAL};
use crate::engine::torch::compute::elementwise::Promotion::{Common, ToFloat};
use crate::engine::torch::compute::elementwise::{self, preserving, unary};
use crate::engine::torch::compute::pool::{Pool, adaptive, adaptive_max};
use crate::engine::torch::compute::resample::{self, Interpolation};
use crate::engine::torch::compute::{gather, join, normalize, pad, product, scan};
use crate::engine::torch::value::Value;

pub(super) const ROWS: &[Row] = rows! {
    Functional "relu_" ("input"; "inplace=False") unary(REAL, Common);
    Functional "relu6" ("input"; "inplace=False") preserving(REAL);
    Functional "gelu" ("input", "*, approximate='none'") elementwise::gelu;
    Functional "silu" ("input"; "inplace=False") unary(INEXACT, Common);
    Functional "mish hardswish hardsigmoid" ("input"; "inplace=False") unary(FLOATING, Common);
    Functional "softplus" ("input"; "beta=1.0", "threshold=20.0") unary(FLOATING, Common);
    Functional "leaky_relu_" ("input"; "negative_slope=0.01", "inplace=False") unary(FLOATING, Common);
    Functional "elu_" ("input"; "alpha=1.0", "inplace=False") unary(FLOATING, Common);
    Functional "celu_" ("input", "alpha=1.0"; "inplace=False") elementwise::celu;
    Functional "selu_" ("input"; "inplace=False") unary(FLOATING, Common);
    Functional "hardshrink" ("input"; "lambd=0.5") unary(FLOATING, Common);
    Functional "softshrink" ("input", "lambd=0.5") elementwise::softshrink;
    Functional "softsign tanhshrink" ("input") |cx, x: &Tensor| NUMERIC.check(x.dtype).and_then(|_| unary(ANY, ToFloat)(cx, x));
    Functional "prelu" ("input", "weight") elementwise::prelu;
    Functional "hardtanh_" ("input", "min_val=-1.0", "max_val=1.0"; "inplace=False") elementwise::hardtanh;
    Functional "sigmoid tanh" ("input") unary(ANY, ToFloat);
    Functional "logsigmoid" ("input") elementwise::logsigmoid;
    Functional "glu" ("input", "dim=-1") elementwise::glu;
    Functional "dropout" ("input", "p=0.5", "training=True"; "inplace=False") elementwise::dropout;
    Functional "softmax log_softmax" ("input", "dim=None", "_stacklevel=3", "dtype=None")
        |cx, x, dim: Option<i64>, _: i64, dtype| scan::softmax(cx, x, dim.unwrap_or(0), dtype);

    Functional "linear" ("input", "weight", "bias=None") product::linear;
    Functional "one_hot" ("tensor", "num_classes=-1") gather::one_hot;
    Functional "pad" ("input", "pad", "mode='constant'", "value=None") pad::pad;
    Functional "pixel_shuffle" ("input", "upscale_factor") join::pixel_shuffle;
    Functional "pixel_unshuffle" ("input", "downscale_factor") join::pixel_unshuffle;

    Functional "conv1d" ("input", "weight", "bias=None", "stride=1", "padding=0", "dilation=1", "groups=1")
        |cx, x, weight, bias, stride, padding, dilation, groups| Convolution { count: 1, x, weight, bias, groups }.forward(cx, stride, padding, dilation);
    Functional "conv2d" ("input", "weight", "bias=None", "stride=1", "padding=0", "dilation=1", "groups=1")
        |cx, x, weight, bias, stride, padding, dilation, groups| Convolution { count: 2, x, weight, bias, groups }.forward(cx, stride, padding, dilation);
    Functional "conv3d" ("input", "weight", "bias=None", "stride=1", "padding=0", "dilation=1", "groups=1")
        |cx, x, weight, bias, stride, padding, dilation, groups| Convolution { count: 3, x, weight, bias, groups }.forward(cx, stride, padding, dilation);
    Functional "conv_transpose1d" ("input", "weight", "bias=None", "stride=1", "padding=0", "output_padding=0", "groups=1", "dilation=1")
        |cx, x, weight, bias, stride, padding, extra, groups, dilation| Convolution { count: 1, x, weight, bias, groups }.transposed(cx, [stride, padding, extra, dilation]);
    Functional "conv_transpose2d" ("input", "weight", "bias=None", "stride=1", "padding=0", "output_padding=0", "groups=1", "dilation=1")
        |cx, x, weight, bias, stride, padding, extra, groups, dilation| Convolution { count: 2, x, weight, bias, groups }.transposed(cx, [stride, padding, extra, dilation]);
    Functional "conv_transpose3d" ("input", "weight", "bias=None", "stride=1", "padding=0", "output_padding=0", "groups=1", "dilation=1")
        |cx, x, weight, bias, stride, padding, extra, groups, dilation| Convolution { count: 3, x, weight, bias, groups }.transposed(cx, [stride, padding, extra, dilation]);
    Functional "max_pool1d" ("input", "kernel_size", "stride=None", "padding=0", "dilation=1", "ceil_mode=False", "return_indices=False")
        |cx, x, kernel, stride, padding, dilation, rounds_up, has_indices| Pool { count: 1, kernel, stride, padding, rounds_up }.max(cx, x, dilation, has_indices);
    Functional "avg_pool1d" ("input", "kernel_size", "stride=None", "padding=0", "ceil_mode=False"; "count_include_pad=True")
        |cx, x, kernel, stride, padding, rounds_up| Pool { count: 1, kernel, stride, padding, rounds_up }.average(cx, x, None);
    Functional "adaptive_avg_pool1d" ("input", "output_size") adaptive(1);
    Functional "max_pool2d" ("input", "kernel_size", "stride=None", "padding=0", "dilation=1", "ceil_mode=False", "return_indices=False")
        |cx, x, kernel, stride, padding, dilation, rounds_up, has_indices| Pool { count: 2, kernel, stride, padding, rounds_up }.max(cx, x, dilation, has_indices);
    Functional "avg_pool2d" ("input", "kernel_size", "stride=None", "padding=0", "ceil_mode=False", "count_include_pad=True", "divisor_override=None")
        |cx, x, kernel, stride, padding, rounds_up, _: &Value, divisor| Pool { count: 2, kernel, stride, padding, rounds_up }.average(cx, x, divisor);
    Functional "adaptive_avg_pool2d" ("input", "output_size") adaptive(2);
    Functional "max_pool3d" ("input", "kernel_size", "stride=None", "padding=0", "dilation=1", "ceil_mode=False", "return_indices=False")
        |cx, x, kernel, stride, padding, dilation, rounds_up, has_indices| Pool { count: 3, kernel, stride, padding, rounds_up }.max(cx, x, dilation, has_indices);
    Functional "avg_pool3d" ("input", "kernel_size", "stride=None", "padding=0", "ceil_mode=False", "count_include_pad=True", "divisor_override=None")
        |cx, x, kernel, stride, padding, rounds_up, _: &Value, divisor| Pool { count: 3, kernel, stride, padding, rounds_up }.average(cx, x, divisor);
    Functional "adaptive_avg_pool3d" ("input", "output_size") adaptive(3);
    Functional "adaptive_max_pool1d" ("input", "output_size", "return_indices=False") adaptive_max(1);
    Functional "adaptive_max_pool2d" ("input", "output_size", "return_indices=False") adaptive_max(2);
    Functional "adaptive_max_pool3d" ("input", "output_size", "return_indices=False") adaptive_max(3);
    Functional "unfold" ("input", "kernel_size", "dilation=1", "padding=0", "stride=1") convolution::unfold;
    Functional "interpolate" ("input", "size=None", "scale_factor=None", "mode='nearest'", "align_corners=None", "recompute_scale_factor=None", "antialias=False")
        |cx, x, size, scale, mode, align_corners, recomputes_scale, antialias| Interpolation { mode, align_corners, recomputes_scale, antialias }.resize(cx, x, size, scale);
    Functional "grid_sample" ("input", "grid", "mode='bilinear'", "padding_mode='zeros'"; "align_corners=None") resample::grid_sample;

    Functional "layer_norm" ("input", "normalized_shape", "weight=None", "bias=None"; "eps=1e-05") normalize::layer_norm;
    Functional "rms_norm" ("input", "normalized_shape", "weight=None"; "eps=None") normalize::rms_norm;
    Functional "group_norm" ("input", "num_groups", "weight=None", "bias=None"; "eps=1e-05") normalize::group_norm;
    Functional "batch_norm" ("input", "running_mean", "running_var", "weight=None", "bias=None", "training=False"; "momentum=0.1", "eps=1e-05")
        |cx, x, mean, variance, weight, bias, is_training| normalize::batch_norm(cx, x, [mean, variance, weight, bias], is_training);
    Functional "instance_norm" ("input", "running_mean=None", "running_var=None", "weight=None", "bias=None", "use_input_stats=True"; "momentum=0.1", "eps=1e-05")
        |cx, x, mean, variance, weight, bias, is_training| normalize::instance_norm(cx, x, [mean, variance, weight, bias], is_training);
    Functional "normalize" ("input", "p=2.0", "dim=1"; "eps=1e-12") normalize::normalize;
    Functional "scaled_dot_product_attention" ("query", "key", "value", "attn_mask=None", "dropout_p=0.0", "is_causal=False", "*, enable_gqa=False"; "scale=None")
        |cx, query, key, value, mask, dropout, is_causal, groups_heads| Attention { mask, dropout, is_causal, groups_heads }.attend(cx, query, key, value);
};
