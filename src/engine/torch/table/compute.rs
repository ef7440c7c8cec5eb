//! The rows of the compute ops that are `torch.` functions and methods.

use super::row::{Row, rows};
use crate::engine::torch::argument::Operand;
use crate::engine::torch::compute::dtypes::{ANY, BITS, INTEGER, NUMERIC, ORDERED, REAL};
use crate::engine::torch::compute::elementwise::Promotion::{Common, ToBool, ToFloat};
use crate::engine::torch::compute::elementwise::{self, binary, of_tensors, preserving, unary};
use crate::engine::torch::compute::{einsum, factory, gather, in_place, join, product, reduce, scan, subscript};
use crate::engine::torch::{copy, data};

/// Ops that only move or fill elements, and so take every dtype.
pub(super) const MOVING: &[Row] = rows! {
    Subscript "getitem" ("self", "*indices") subscript::getitem;
    Subscript "setitem" ("self", "value", "*indices") subscript::setitem;
    Function "cat concat concatenate" ("tensors", "dim=0") join::cat;
    Function "stack" ("tensors", "dim=0") join::stack;
    Method "repeat" ("self", "*repeats") join::repeat;
    Both "tile" ("self", "*dims") join::tile;
    Functional "embedding" ("input", "weight", "padding_idx=None"; "max_norm=None", "norm_type=2.0", "scale_grad_by_freq=False", "sparse=False") gather::embedding;

    Function "zeros ones" ("*size", "dtype=None"; "device=None") factory::zeros;
    Function "full" ("size", "fill_value", "*, dtype=None"; "device=None") factory::full;
    Function "zeros_like ones_like" ("self", "*, dtype=None", "memory_format=torch.preserve_format"; "device=None") factory::zeros_like;
    Function "full_like" ("self", "fill_value", "*, dtype=None", "memory_format=torch.preserve_format"; "device=None") factory::full_like;
    Method "new_zeros new_ones new_empty" ("self", "*size", "dtype=None"; "device=None") factory::new_zeros;
    Method "new_full" ("self", "size", "fill_value", "*, dtype=None"; "device=None") factory::new_full;
    Function "tensor" ("data", "*, dtype=None"; "device=None") factory::tensor;
    Method "new_tensor" ("self", "data", "*, dtype=None"; "device=None") factory::new_tensor;
    Method "copy_" ("self", "src"; "non_blocking=False") in_place::copy;
    Both "fill_" ("self", "value") in_place::fill;
    Both "zero_" ("self") copy::detach;
};

pub(super) const ROWS: &[Row] = rows! {
    Both "abs_" ("self") elementwise::abs;
    Both "neg_" ("self") unary(NUMERIC, Common);
    Both "sign_" ("self") unary(ORDERED, Common);
    Both "exp_ exp2_ expm1_ log_ log2_ log10_ log1p_ sqrt_ rsqrt_ reciprocal_ sin_ cos_ tan_ tanh_ sigmoid_" ("self") unary(ANY, ToFloat);
    Both "erf_" ("self") unary(ORDERED, ToFloat);
    Both "square_" ("self") elementwise::square;
    Both "floor_ ceil_ trunc_ relu_" ("self") unary(REAL, Common);
    Both "round_" ("self", "*, decimals=None") elementwise::round;
    Both "isnan isinf isfinite logical_not_" ("self") unary(ANY, ToBool);
    Both "bitwise_not_" ("self") unary(BITS, Common);
    Both "nan_to_num_" ("self"; "nan=0.0", "posinf=None", "neginf=None") preserving(ANY);

    Both "add_" ("self", "other", "*, alpha=1") elementwise::add;
    Both "sub_ subtract_" ("self", "other", "*, alpha=1") elementwise::sub;
    Both "mul_ multiply_" ("self", "other") elementwise::mul;
    Both "div_ divide_" ("self", "other", "*, rounding_mode=None") elementwise::div;
    Both "floor_divide_" ("self", "other") elementwise::floor_divide;
    Both "remainder_" ("self", "other") elementwise::remainder;
    Both "pow_" ("self", "exponent") elementwise::pow;
    Both "maximum minimum" ("self", "other") of_tensors(ORDERED, Common);
    Both "eq_ ne_ not_equal_" ("self", "other") binary(ANY, ToBool);
    Both "lt_ le_ gt_ ge_ greater_ less_ greater_equal_ less_equal_" ("self", "other") binary(ORDERED, ToBool);
    Both "logical_and_ logical_or_ logical_xor_" ("self", "other") of_tensors(ANY, ToBool);
    Both "bitwise_and_ bitwise_or_ bitwise_xor_" ("self", "other") binary(BITS, Common);
    Both "bitwise_left_shift_ bitwise_right_shift_" ("self", "other") binary(INTEGER, Common);
    Function "polar" ("abs", "angle") elementwise::polar;

    Both "clamp_ clip_" ("self", "min=None", "max=None") elementwise::clamp;
    Both "clamp_min_" ("self", "min") |cx, x, min| elementwise::clamp(cx, x, Some(min), None);
    Both "clamp_max_" ("self", "max") |cx, x, max| elementwise::clamp(cx, x, None, Some(max));
    Function "where" ("condition") |cx, condition| data::nonzero(cx, condition, true);
    Function "where" ("condition", "self", "other") elementwise::choose;
    Method "where" ("self", "condition", "other") |cx, x, condition, other| elementwise::choose(cx, condition, x, other);
    Both "masked_fill_" ("self", "mask", "value") elementwise::masked_fill;
    Both "lerp_" ("self", "end", "weight") elementwise::lerp;
    Both "addcmul_" ("self", "tensor1", "tensor2", "*, value=1") elementwise::addcmul;

    Both "sum" ("self", "dim=None", "keepdim=False", "*, dtype=None") reduce::sum;
    Both "mean" ("self", "dim=None", "keepdim=False", "*, dtype=None") reduce::mean;
    Both "prod" ("self", "dim=None", "keepdim=False", "*, dtype=None") reduce::prod;
    Both "amax amin" ("self", "dim=None", "keepdim=False") reduce::amax;
    Both "max min" ("self") |cx, x| reduce::amax(cx, x, None, false);
    Both "max min" ("self", "other: Tensor") of_tensors(ORDERED, Common);
    Both "max min" ("self", "dim", "keepdim=False") reduce::max_along;
    Both "argmax argmin" ("self", "dim=None", "keepdim=False") reduce::argmax;
    Both "any all" ("self", "dim=None", "keepdim=False") reduce::any;
    Both "var std" ("self", "unbiased: bool") |cx, x, unbiased| reduce::var(cx, x, None, unbiased, false);
    Both "var std" ("self", "dim=None", "unbiased=None", "keepdim=False"; "*, correction=None") reduce::var;
    Both "logsumexp" ("self", "dim", "keepdim=False") reduce::logsumexp;
    Both "norm" ("self", "p='fro'", "dim=None", "keepdim=False", "*, dtype=None") reduce::norm;
    Linalg "vector_norm" ("x", "ord=2", "dim=None", "keepdim=False", "*, dtype=None") reduce::vector_norm;

    Both "cumsum_ cumprod_" ("self", "dim", "*, dtype=None") scan::cumsum;
    Both "softmax log_softmax" ("self", "dim", "dtype=None") scan::softmax;
    Both "topk" ("self", "k", "dim=-1"; "largest=True", "sorted=True") scan::topk;
    Both "sort" ("self", "dim=-1"; "descending=False", "*, stable=False") scan::sort;
    Both "argsort" ("self", "dim=-1"; "descending=False", "*, stable=False") scan::argsort;
    Both "diff" ("self", "n=1", "dim=-1", "prepend=None", "append=None") scan::diff;

    Both "matmul" ("self", "other") product::matmul;
    Both "mm" ("self", "mat2") product::mm;
    Both "bmm" ("self", "mat2") product::bmm;
    Both "addmm_" ("self", "mat1", "mat2"; "*, beta=1", "alpha=1") product::addmm;
    Both "baddbmm_" ("self", "batch1", "batch2"; "*, beta=1", "alpha=1") product::baddbmm;
    Both "outer" ("self", "vec2") product::outer;
    Function "einsum" ("*args") einsum::einsum;

    Both "repeat_interleave" ("self", "repeats", "dim=None", "*, output_size=None") join::repeat_interleave;
    Both "flip" ("self", "*dims") join::flip;
    Both "roll" ("self", "shifts", "dims=None") join::roll;
    Both "tril_ triu_" ("self", "diagonal=0") join::tril;

    Both "index_select" ("self", "dim", "index") gather::index_select;
    Both "gather" ("self", "dim", "index"; "*, sparse_grad=False") gather::gather;
    Both "scatter_" ("self", "dim", "index", "src"; "*, reduce=None") gather::scatter;
    Both "scatter_add_" ("self", "dim", "index", "src") |cx, x, dim, index, source| gather::scatter(cx, x, dim, index, Operand::Tensor(source));
    Both "index_add_" ("self", "dim", "index", "source"; "*, alpha=1") gather::index_add;
    Both "masked_scatter_" ("self", "mask", "source") gather::masked_scatter;

    Function "arange" ("end", "*, dtype=None"; "device=None") factory::arange_to;
    Function "arange" ("start", "end", "step=1", "*, dtype=None"; "device=None") factory::arange;
    Function "linspace" ("start", "end", "steps", "*, dtype=None"; "device=None") factory::linspace;
    Function "eye" ("n", "m=None", "*, dtype=None"; "device=None") factory::eye;
    Function "rand randn" ("*size", "dtype=None"; "device=None") factory::rand;
    Function "rand_like randn_like" ("self", "*, dtype=None", "memory_format=torch.preserve_format"; "device=None") factory::rand_like;
};
