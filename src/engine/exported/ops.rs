//! The sizes at which each ATen op is known to run. An op that is in no list here is always left unchecked.

use super::aliasing::copied_view;
use super::schema::Node;

/// Where an op is known to run and to give the shape that was traced, given the guards and what the files `demands` and
/// `indices` ask of it. An op that takes several tensors needs a line in `conformance/exported/operand_cases.py`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Domain {
    /// At any sizes, with operands that broadcast.
    Pointwise,
    AnySizes,
    NoEmptyTensor,
    /// Where every symbol is 2 or more, as tracing takes it to be.
    TracedSizes,
    /// On some values only, which are not followed.
    SomeValues,
}

#[rustfmt::skip]
const POINTWISE: &[&str] = &[
    "__and__", "__iand__", "__ilshift__", "__ior__", "__irshift__", "__ixor__", "__lshift__", "__or__", "__rshift__",
    "__xor__", "abs", "absolute", "acos", "acosh", "add", "addcdiv", "addcmul", "angle", "asin", "asinh", "atan",
    "atan2", "atanh", "bitwise_and", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "ceil", "celu", "clamp", "clamp_max", "clamp_min", "clip", "complex", "copy", "copysign", "cos",
    "cosh", "deg2rad", "digamma", "div", "divide", "elu", "eq", "erf", "erfc", "erfinv", "exp", "exp2", "expm1",
    "floor", "floor_divide", "fmax", "fmin", "fmod", "frac", "ge", "gelu", "greater", "greater_equal", "gt",
    "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "hypot", "isclose", "isfinite", "isinf", "isnan", "isneginf",
    "isposinf", "le", "leaky_relu", "lerp", "less", "less_equal", "lgamma", "log", "log10", "log1p", "log2",
    "log_sigmoid", "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "logit", "lt", "masked_fill",
    "maximum", "minimum", "mish", "mul", "multiply", "nan_to_num", "ne", "neg", "negative", "not_equal", "polar", "pow",
    "rad2deg", "reciprocal", "relu", "relu6", "remainder", "round", "rsqrt", "rsub", "selu", "sgn", "sigmoid", "sign",
    "signbit", "silu", "sin", "sinc", "sinh", "softplus", "softshrink", "special_erf", "special_expit", "sqrt",
    "square", "sub", "subtract", "tan", "tanh", "threshold", "true_divide", "trunc", "where", "xlogy",
];

#[rustfmt::skip]
const ANY_SIZES: &[&str] = &[
    // Views and copies.
    "_conj", "_to_copy", "_unsafe_view", "alias", "alpha_dropout", "atleast_1d", "atleast_2d", "atleast_3d",
    "broadcast_tensors", "broadcast_to", "cat", "chunk", "clone", "concat", "concatenate", "conj", "constant_pad_nd",
    "contiguous", "detach", "dropout", "expand", "expand_as", "feature_alpha_dropout", "feature_dropout", "flatten", "flip",
    "imag", "lift_fresh", "mT", "meshgrid", "moveaxis", "movedim", "narrow", "numpy_T", "pad", "permute", "positive", "ravel",
    "real", "repeat", "repeat_interleave", "reshape", "reshape_as", "resolve_conj", "resolve_neg", "roll", "select",
    "select_scatter", "slice", "slice_scatter", "split", "split_with_sizes", "squeeze", "stack", "swapaxes", "swapdims", "t",
    "tile", "to", "transpose", "tril", "triu", "type_as", "unbind", "unflatten", "unfold", "unsafe_chunk", "unsafe_split",
    "unsqueeze", "view", "view_as", "view_as_real",
    // New tensors and numbers.
    "_assert_tensor_metadata", "_local_scalar_dense", "arange", "empty", "empty_like", "eye", "fill", "full", "full_like",
    "hamming_window", "hann_window", "item", "linspace", "new_empty", "new_full", "new_ones", "new_zeros", "ones",
    "ones_like", "rand", "rand_like", "randn", "randn_like", "randperm", "scalar_tensor", "sym_numel", "sym_size", "zero",
    "zeros", "zeros_like",
    // Reductions, products and searches.
    "_log_softmax", "_safe_softmax", "_softmax", "_unique2", "addmm", "all", "amax", "amin", "aminmax", "any", "argmax",
    "argmin", "argsort", "argwhere", "baddbmm", "bmm", "count_nonzero", "cumprod", "cumsum", "dot", "isin", "kthvalue",
    "layer_norm", "linear", "log_softmax", "masked_select", "matmul", "max", "mean", "min", "mm", "mv", "native_layer_norm",
    "nonzero", "nonzero_numpy", "outer", "prod", "softmax", "sort", "sum", "topk", "unique_consecutive",
    // Lookups.
    "_unsafe_index", "embedding", "gather", "index", "index_select",
];

#[rustfmt::skip]
const NO_EMPTY_TENSOR: &[&str] = &[
    "_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "_fft_c2c", "_fft_r2c", "_native_batch_norm_legit_no_training",
    "_upsample_bicubic2d_aa", "_upsample_bilinear2d_aa",
    "_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_weight_norm", "adaptive_avg_pool1d",
    "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d",
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm", "bucketize", "cdist", "channel_shuffle", "conv1d", "conv2d",
    "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "convolution", "cosine_similarity",
    "cross_entropy_loss", "cummax", "cummin", "diff", "einsum", "fft_fft", "fft_fft2", "fft_fftn", "fft_ifft",
    "fft_ifft2", "fft_ifftn", "fft_rfft", "fft_rfft2", "glu", "grid_sampler", "grid_sampler_2d", "group_norm", "gru",
    "gru_cell", "im2col", "index_add", "index_copy", "index_fill", "index_put", "instance_norm", "l1_loss",
    "linalg_vector_norm", "logcumsumexp", "logsumexp", "lstm", "lstm_cell", "max_pool1d", "max_pool1d_with_indices",
    "max_pool2d", "max_pool2d_with_indices", "max_pool3d", "max_pool3d_with_indices", "median", "mse_loss",
    "native_dropout", "native_group_norm", "nll_loss", "nll_loss_nd", "norm", "one_hot", "pixel_shuffle",
    "pixel_unshuffle", "prelu", "reflection_pad1d", "reflection_pad2d", "reflection_pad3d", "replication_pad1d",
    "replication_pad2d", "replication_pad3d", "rms_norm", "rnn_relu", "rnn_tanh", "scaled_dot_product_attention",
    "scatter", "scatter_add", "scatter_reduce", "searchsorted", "std", "std_mean", "stft", "take", "take_along_dim",
    "unique_dim", "upsample_bicubic2d", "upsample_bilinear2d", "upsample_linear1d", "upsample_nearest1d",
    "upsample_nearest2d", "upsample_nearest3d", "upsample_trilinear3d", "var", "var_mean", "view_as_complex",
];

#[rustfmt::skip]
const TRACED_SIZES: &[&str] = &[
    "_fft_c2r", "_native_batch_norm_legit", "_native_batch_norm_legit_functional", "affine_grid_generator", "bilinear",
    "binary_cross_entropy_with_logits", "col2im", "diag", "diag_embed", "diagonal", "fft_fftshift", "fft_ifftshift",
    "fft_irfft", "fft_irfft2", "fft_irfftn", "fft_rfftn", "hstack", "huber_loss", "kl_div", "kron", "linalg_cross",
    "native_batch_norm", "pairwise_distance", "rot90", "smooth_l1_loss", "sym_storage_offset", "sym_stride",
    "tensordot", "trace", "vstack",
];

#[rustfmt::skip]
const SOME_VALUES: &[&str] = &[
    "_ctc_loss", "_embedding_bag", "_linalg_check_errors", "_linalg_eigh", "_linalg_svd", "_pack_padded_sequence",
    "bernoulli", "binary_cross_entropy", "bincount", "cholesky", "ctc_loss", "embedding_bag", "histc", "inverse",
    "istft", "linalg_cholesky", "linalg_eig", "linalg_eigh", "linalg_inv", "linalg_lstsq", "linalg_pinv",
    "linalg_solve", "linalg_svd", "masked_scatter", "max_unpool2d", "max_unpool3d", "multinomial", "normal", "poisson",
    "put", "quantile", "svd",
];

/// The name under which the rules know an ATen op, so that `add_` is `add` too. It is empty for an op from outside
/// ATen, and for one with an `out` argument.
pub(super) fn rule_name(node: &Node) -> &str {
    let op = node.op();
    if !node.target.starts_with("torch.ops.aten.") || node.argument("out").is_some() {
        return "";
    }
    let op = if op.ends_with("__") { op } else { op.strip_suffix('_').unwrap_or(op) };
    match (copied_view(op).unwrap_or(op), node.tensors_read().count()) {
        ("max", 2) => "maximum",
        ("min", 2) => "minimum",
        ("where", 1) if node.inputs.len() == 1 => "nonzero_numpy",
        (op, _) => op,
    }
}

pub(super) fn domain(op: &str) -> Option<Domain> {
    let lists = [
        (POINTWISE, Domain::Pointwise),
        (ANY_SIZES, Domain::AnySizes),
        (NO_EMPTY_TENSOR, Domain::NoEmptyTensor),
        (TRACED_SIZES, Domain::TracedSizes),
        (SOME_VALUES, Domain::SomeValues),
    ];
    lists.into_iter().find(|(ops, _)| ops.contains(&op)).map(|(_, domain)| domain)
}
