//! What each ATen op allocates on a CPU beside its results: copies of operands, the steps of a composite op, and its
//! kernel's own space. That of an op which is not listed is unknown. A row or a tile for each thread is left out.

use super::kernel::{Kernel, Temporary, Tensor};
use super::{attention, convolution, products};
use crate::engine::Dtype;
use crate::engine::exported::aliasing::is_view;
use crate::engine::exported::ops::{Domain, domain};

/// What interpolation keeps for each position along an axis: the indices and the weights of up to 4 sources.
const SOURCES_BYTES: i64 = 64;
/// What a Fourier transform keeps for each position along an axis, at a length that needs Bluestein's algorithm.
const CHIRP_BYTES: i64 = 256;
/// The descriptors of the tensors that a recurrent layer keeps for each step.
const STEP_BYTES: i64 = 2048;

/// Ops that write their results straight from their operands, whatever the strides of those.
#[rustfmt::skip]
const DIRECT: &[&str] = &[
    "_assert_async", "_assert_tensor_metadata", "_local_scalar_dense", "_to_copy", "arange", "broadcast_tensors", "clone",
    "constant_pad_nd", "contiguous", "copy", "detach", "diag", "diag_embed", "empty", "empty_like", "eye", "fill",
    "flatten", "flip", "full", "full_like", "hamming_window", "hann_window", "item", "linspace", "masked_fill", "meshgrid",
    "new_empty", "new_full", "new_ones", "new_zeros", "ones", "ones_like", "rand", "rand_like", "randn", "randn_like",
    "randperm", "ravel", "repeat", "reshape", "reshape_as", "resolve_conj", "resolve_neg", "rot90", "scalar_tensor",
    "sym_numel", "sym_size", "sym_storage_offset", "sym_stride", "tile", "to", "type_as", "zero", "zeros", "zeros_like",
];

/// Ops that may make their operands contiguous, and take nothing more.
#[rustfmt::skip]
const CONTIGUOUS: &[&str] = &[
    "_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "_native_batch_norm_legit", "_native_batch_norm_legit_functional",
    "_native_batch_norm_legit_no_training", "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d",
    "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d", "amax", "amin", "aminmax", "argmax", "argmin",
    "argwhere", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm", "channel_shuffle", "col2im", "cummax", "cummin",
    "gather", "glu", "grid_sampler", "grid_sampler_2d", "index_add", "index_copy", "index_fill", "max",
    "max_pool1d_with_indices", "max_pool2d_with_indices", "max_pool3d_with_indices", "min", "native_batch_norm",
    "nll_loss", "nll_loss_nd", "nonzero", "nonzero_numpy", "one_hot", "pad", "pixel_shuffle", "pixel_unshuffle", "prelu",
    "reflection_pad1d", "reflection_pad2d", "reflection_pad3d", "replication_pad1d", "replication_pad2d",
    "replication_pad3d", "scatter", "take", "trace", "tril", "triu",
];

/// Reductions, which read any strides but first convert their operand to the dtype of their result.
const CONVERTING: &[&str] = &["all", "any", "cumprod", "cumsum", "logcumsumexp", "mean", "prod", "sum"];

/// How many tensors an op takes beside contiguous copies of its operands.
#[derive(Default)]
struct Copies {
    of_operands: usize,
    of_result: usize,
    /// Lists with a 64-bit index for each element of each operand.
    operand_indices: usize,
    result_indices: usize,
}

fn copies_for(op: &str) -> Option<Copies> {
    let copies = |of_operands, of_result| Copies { of_operands, of_result, ..Copies::default() };
    let indexed = |of_operands, operand_indices| Copies { of_operands, operand_indices, ..Copies::default() };
    Some(match op {
        _ if CONTIGUOUS.contains(&op) => Copies::default(),
        "_safe_softmax" | "bucketize" | "im2col" | "searchsorted" | "select_scatter" | "slice_scatter"
        | "tensordot" => copies(1, 0),
        "_weight_norm" | "isinf" | "log_sigmoid" | "native_dropout" | "std" | "std_mean" | "var" | "var_mean" => {
            copies(0, 1)
        }
        "affine_grid_generator" | "fft_fftshift" | "fft_ifftshift" | "isfinite" | "rms_norm" | "roll" => copies(0, 2),
        "alpha_dropout" | "dropout" | "feature_alpha_dropout" | "feature_dropout" => copies(0, 3),
        "isclose" => copies(0, 5),
        "diff" | "logsumexp" => copies(1, 2),
        "cdist" | "cross_entropy_loss" => copies(3, 1),
        "max_pool1d" | "max_pool2d" | "max_pool3d" | "take_along_dim" => Copies { result_indices: 1, ..copies(0, 0) },
        "count_nonzero" | "kthvalue" | "median" => indexed(1, 1),
        "masked_select" | "topk" => indexed(0, 2),
        "argsort" | "sort" => indexed(2, 2),
        "scatter_add" | "scatter_reduce" => Copies { of_result: 3, ..indexed(0, 1) },
        "_unique2" | "isin" | "unique_consecutive" => indexed(2, 16),
        _ => return None,
    })
}

/// Tensors that together have at least the bytes that the op holds at once. `None` if those are not known.
pub(in crate::engine::exported) fn scratch(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let op = kernel.call.op;
    let copies = copies_for(op);
    if is_view(op) || DIRECT.contains(&op) {
        return Some(Vec::new());
    }
    let is_pointwise = domain(op) == Some(Domain::Pointwise);
    let mut space = match op {
        _ if is_pointwise && copies.is_none() => return promotions(kernel),
        "cat" | "concat" | "concatenate" | "hstack" | "outer" | "stack" | "vstack" => return promotions(kernel),
        "embedding" | "index_select" => return Some(contiguous_copies(kernel)),
        "_unsafe_index" | "index" | "index_put" => return Some(index_lists(kernel)),
        "repeat_interleave" => return repeated_indices(kernel),
        "scaled_dot_product_attention" => return attention::scratch(kernel),
        "addmm" | "baddbmm" | "bmm" | "dot" | "linear" | "matmul" | "mm" | "mv" => products::scratch(kernel)?,
        "conv1d" | "conv2d" | "conv3d" | "conv_transpose1d" | "conv_transpose2d" | "conv_transpose3d"
        | "convolution" => convolution::scratch(kernel)?,
        "einsum" if kernel.operands.len() <= 2 => {
            copied(kernel, &Copies { of_operands: 2, of_result: 1, ..Copies::default() })?
        }
        "gru" | "gru_cell" | "lstm" | "lstm_cell" | "rnn_relu" | "rnn_tanh" => gates(kernel)?,
        "group_norm" | "instance_norm" | "layer_norm" | "native_group_norm" | "native_layer_norm" => moments(kernel)?,
        "_log_softmax" | "_softmax" | "linalg_vector_norm" | "log_softmax" | "norm" | "softmax" => {
            // The operand is converted first, and made contiguous after that.
            let (operand, result) = (kernel.operands.first()?, kernel.results.first()?);
            let gathered = (!operand.is_contiguous()).then(|| operand.copy_as(result.dtype));
            conversion(kernel)?.into_iter().chain(gathered).collect()
        }
        "binary_cross_entropy_with_logits"
        | "cosine_similarity"
        | "huber_loss"
        | "kl_div"
        | "l1_loss"
        | "mse_loss"
        | "pairwise_distance"
        | "smooth_l1_loss" => elementwise_steps(kernel)?,
        _ if CONVERTING.contains(&op) => conversion(kernel)?,
        _ if op.contains("upsample_") => interpolation(kernel)?,
        _ if let Some(copies) = &copies => copied(kernel, copies)?,
        _ if domain(op).is_some() && (op == "stft" || op.contains("fft_")) => transform(kernel)?,
        _ => return None,
    };
    if is_pointwise {
        space.extend(promotions(kernel)?);
    }
    // Many kernels compute 16-bit floats in float32, and on some CPUs all do.
    let halves = kernel.operands.iter().chain(&kernel.results).filter(|tensor| tensor.is_half());
    space.extend(halves.map(|tensor| tensor.copy_as(Dtype::Float32)));
    Some(space)
}

fn contiguous_copies(kernel: &Kernel) -> Vec<Temporary> {
    kernel.operands.iter().filter_map(Tensor::contiguous_copy).collect()
}

fn copied(kernel: &Kernel, copies: &Copies) -> Option<Vec<Temporary>> {
    let mut space = contiguous_copies(kernel);
    for operand in &kernel.operands {
        space.extend(vec![operand.copy_as(operand.wide_dtype()); copies.of_operands]);
        space.extend(vec![operand.copy_as(Dtype::Int64); copies.operand_indices]);
    }
    let result = kernel.results.first()?;
    let dtype = widest(kernel.operands.first().into_iter().chain([result]).map(Tensor::wide_dtype))?;
    space.extend(vec![result.copy_as(dtype); copies.of_result]);
    space.extend(vec![result.copy_as(Dtype::Int64); copies.result_indices]);
    Some(space)
}

fn widest(dtypes: impl Iterator<Item = Dtype>) -> Option<Dtype> {
    dtypes.max_by_key(|dtype| dtype.bits())
}

fn conversion(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let (operand, result) = (kernel.operands.first()?, kernel.results.first()?);
    Some((operand.dtype != result.dtype).then(|| operand.copy_as(result.dtype)).into_iter().collect())
}

/// On a CPU, each operand of another dtype than the op computes in is first copied, and so is a result in place.
fn promotions(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let node = kernel.call.node;
    let result = kernel.results.first()?;
    let conditions = usize::from(kernel.call.op == "where");
    let operands = kernel.operands.get(conditions..)?;
    // A result of truth values says nothing of what was compared, so the operands decide. A number does if it is of a
    // higher kind than they are.
    let is_predicate = result.dtype == Dtype::Bool;
    let is_in_place = operands.first().is_some_and(|_| node.op().ends_with('_') && kernel.call.op != node.op());
    let mut dtypes = vec![result.dtype];
    if is_predicate || is_in_place {
        dtypes = operands.iter().map(|operand| operand.dtype).collect();
        let numbers = || node.inputs.iter().map(|input| &input.arg);
        if !dtypes.iter().any(|dtype| dtype.is_floating()) {
            let has_float = numbers().any(|number| number.as_float.is_some() || number.as_sym_float.is_some());
            let has_integer = numbers().any(|number| number.as_int.is_some() || number.as_sym_int.is_some());
            dtypes.extend(has_float.then_some(Dtype::Float32));
            dtypes.extend((has_integer && dtypes[..] == [Dtype::Bool]).then_some(Dtype::Int64));
        }
    }
    let common = widest(dtypes.iter().copied())?;
    let is_mixed = dtypes.iter().any(|&dtype| dtype != common);
    // Two dtypes of one width may promote to a wider one.
    let is_tied = dtypes.iter().any(|&dtype| dtype != common && dtype.bits() == common.bits());
    let computed_in = if is_tied { widest([common, Dtype::Float32].into_iter())? } else { common };
    let converted = operands.iter().filter(|operand| is_mixed || operand.dtype != common);
    let written = (is_mixed && is_in_place).then_some(result);
    Some(converted.chain(written).map(|tensor| tensor.copy_as(computed_in)).collect())
}

/// An index is converted to 64 bits. A mask is counted and summed, and becomes a list of indices for each dimension.
fn index_lists(kernel: &Kernel) -> Vec<Temporary> {
    let names: Vec<_> = kernel.call.node.argument("indices").into_iter().flat_map(|list| list.tensors()).collect();
    let lists = |index: &Tensor| match index.dtype {
        Dtype::Bool | Dtype::Uint8 => vec![index.copy_as(Dtype::Int64); index.shape.len() + 2],
        Dtype::Int64 => Vec::new(),
        _ => vec![index.copy_as(Dtype::Int64)],
    };
    kernel.operands.iter().filter(|operand| names.contains(&operand.name)).flat_map(lists).collect()
}

/// One count repeats by a view. A tensor of counts becomes a list of indices.
fn repeated_indices(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let indices = usize::from(kernel.operand("repeats").is_some());
    copied(kernel, &Copies { operand_indices: 2 * indices, result_indices: indices, ..Copies::default() })
}

/// A mean and a deviation for each row, or for each channel of each image.
fn moments(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let input = kernel.operands.first()?;
    let rank = if kernel.call.op.ends_with("layer_norm") { input.shape.len().checked_sub(1)? } else { 2 };
    // An instance norm also repeats its weights and statistics for each image, and a group norm has buffers like them.
    let count = if kernel.call.op.ends_with("layer_norm") { 2 } else { 8 };
    let moments = Temporary::of(input.wide_dtype(), input.shape.get(..rank)?);
    Some([contiguous_copies(kernel), vec![moments; count]].concat())
}

/// A loss or a distance is a few ops on each pair of elements, and then a sum.
fn elementwise_steps(kernel: &Kernel) -> Option<Vec<Temporary>> {
    const STEPS: usize = 4;
    let [first, second, ..] = &kernel.operands[..] else { return None };
    let dtype = widest([first.wide_dtype(), second.wide_dtype()].into_iter())?;
    (first.shape == second.shape).then(|| vec![first.copy_as(dtype); STEPS])
}

fn interpolation(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let (input, result) = (kernel.operands.first()?, kernel.results.first()?);
    if domain(kernel.call.op).is_none() || !input.dtype.is_floating() {
        return None;
    }
    let mut space = contiguous_copies(kernel);
    space.extend(result.shape.get(2..)?.iter().map(|size| Temporary::table([size], SOURCES_BYTES)));
    if kernel.call.op.ends_with("_aa") {
        // Rows are resampled first. The sources of a position are as many as the image shrinks by.
        let (_, rows) = input.shape.split_last()?;
        space.push(Temporary::of(input.wide_dtype(), rows.iter().chain(result.shape.last())));
        space.extend(input.shape.get(2..)?.iter().map(|size| Temporary::table([size], SOURCES_BYTES)));
    }
    Some(space)
}

/// The signal is padded, made complex, moved last and transformed one group of axes at a time.
fn transform(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let mut space = copied(kernel, &Copies { of_operands: 3, of_result: 3, ..Copies::default() })?;
    let sizes = kernel.operands.first()?.shape.iter().chain(&kernel.results.first()?.shape);
    // A short-time transform is only as long as its window.
    if kernel.call.op == "stft" {
        space.push(Temporary::table([&kernel.call.integer("n_fft")?], CHIRP_BYTES));
    } else {
        space.extend(sizes.map(|size| Temporary::table([size], CHIRP_BYTES)));
    }
    Some(space)
}

/// One layer's gates for all steps, before and after they are activated. The outputs of the layer before, of each step
/// and of each direction are held beside those, and oneDNN has its own copies of the input and the weights.
fn gates(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let input = kernel.operands.first()?;
    let weights = kernel.operand("params").or_else(|| kernel.operand("w_ih"))?;
    let (_, rows) = input.shape.split_last()?;
    let mut space = copied(kernel, &Copies { of_operands: 2, of_result: 4, ..Copies::default() })?;
    space.extend(vec![Temporary::of(input.wide_dtype(), rows.iter().chain(weights.shape.first())); 2]);
    space.extend(rows.iter().map(|size| Temporary::table([size], STEP_BYTES)));
    Some(space)
}
