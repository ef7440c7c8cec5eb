//! What ONNX Runtime's optimiser and CPU kernels do with the operands of each op.

use crate::engine::tensor::Dtype;

/// The channels that a convolution keeps side by side on a CPU with AVX-512. Other CPUs keep fewer.
pub(super) const CHANNEL_BLOCK: i64 = 16;

/// The CPU has few kernels for 16-bit floats, so the runtime casts them to float32.
pub(super) fn computed_in(dtype: Dtype) -> Dtype {
    if matches!(dtype, Dtype::Float16 | Dtype::Bfloat16) { Dtype::Float32 } else { dtype }
}

pub(super) fn is_widened(dtype: Dtype) -> bool {
    computed_in(dtype) != dtype
}

/// Whether the op only moves or converts elements, and so has a kernel for 16-bit floats too.
#[rustfmt::skip]
pub(super) fn takes_any_dtype(op: &str) -> bool {
    matches!(op, "Cast" | "CastLike" | "Concat" | "Expand" | "Flatten" | "Gather" | "Identity" | "Reshape" | "Shape"
        | "Size" | "Slice" | "Split" | "Squeeze" | "Transpose" | "Unsqueeze")
}

/// Whether the op runs on each request even if its inputs are constants. The optimiser does not fold it, since it
/// hopes to fuse it.
pub(super) fn is_never_folded(op: &str) -> bool {
    op == "DequantizeLinear"
}

pub(super) fn is_convolution(op: &str) -> bool {
    matches!(op, "Conv" | "FusedConv")
}

/// Whether the op may write over its input, and becomes part of a convolution that it follows.
pub(super) fn is_activation(op: &str) -> bool {
    matches!(op, "Relu" | "LeakyRelu" | "Clip" | "Sigmoid" | "HardSigmoid" | "Tanh")
}

pub(super) fn is_pool(op: &str) -> bool {
    matches!(op, "MaxPool" | "AveragePool" | "GlobalMaxPool" | "GlobalAveragePool")
}

/// Whether the op has no kernel, so that its scratch space is the values of its function body, which are planned.
#[rustfmt::skip]
pub(super) fn is_expanded(op: &str) -> bool {
    matches!(op, "AffineGrid" | "Bernoulli" | "GroupNormalization" | "HardSwish" | "MeanVarianceNormalization" | "Mish"
        | "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" | "Swish")
}

/// Whether the op can work on images whose channels are in blocks. `channels` are those of its output.
pub(super) fn keeps_blocks(op: &str, channels: i64) -> bool {
    match op {
        "Add" | "Sum" | "Mul" | "BatchNormalization" | "Gelu" | "QuickGelu" | "Resize" | "Upsample" => true,
        "Concat" => channels % CHANNEL_BLOCK == 0,
        _ => is_activation(op),
    }
}

/// How many copies loading may make of a constant of this rank that the op reads. Most kernels pack theirs once. The
/// optimiser first rewrites those of quantised ops and of convolutions of images, from a copy of its own.
pub(super) fn copies_of_constant(op: &str, rank: usize) -> i64 {
    match op {
        "Gather" | "GatherBlockQuantized" | "EmbedLayerNormalization" | "QEmbedLayerNormalization" => 0,
        "Conv" | "FusedConv" if rank == 4 => 3,
        "QLinearConv" | "DequantizeLinear" => 3,
        "QLinearMatMul" => 2,
        _ => 1,
    }
}

/// The shape of the op's weights once they are in whole blocks. `None` if it leaves them as they are. `channels` are
/// those of its first input.
pub(super) fn padded_shape(op: &str, shape: &[i64], channels: Option<i64>) -> Option<Vec<i64>> {
    match (op, shape) {
        ("Conv" | "FusedConv", &[outputs, inputs, height, width]) => {
            let inputs = if inputs < CHANNEL_BLOCK { inputs } else { in_whole_blocks(inputs) };
            Some(vec![in_whole_blocks(outputs), inputs, height, width])
        }
        // Each group is a matrix of its own, unless it has only one channel.
        ("QLinearConv", &[outputs, inputs @ 1..=i64::MAX, _, ..]) => {
            let groups = (channels? / inputs).max(1);
            let padded = [groups, in_whole_blocks(outputs / groups)];
            (inputs > 1 || outputs > groups).then(|| [&padded, &shape[1..]].concat())
        }
        // Either size may be that of the columns.
        (_, &[rows, columns]) if op.contains("MatMul") || op.contains("Gemm") => {
            Some(vec![in_whole_blocks(rows), in_whole_blocks(columns)])
        }
        _ => None,
    }
}

pub(super) fn in_whole_blocks(channels: i64) -> i64 {
    channels.saturating_add(CHANNEL_BLOCK - 1) / CHANNEL_BLOCK * CHANNEL_BLOCK
}
