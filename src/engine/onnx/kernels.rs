//! What ONNX Runtime's optimiser and CPU kernels do with the operands of each op.

use crate::engine::tensor::Dtype;

/// The channels that a convolution keeps side by side on a CPU with AVX-512. Other CPUs keep fewer.
pub(super) const CHANNEL_BLOCK: i64 = 16;

/// The CPU has few kernels for 16-bit floats, so the runtime casts them to float32.
pub(super) fn computed_in(dtype: Dtype) -> Dtype {
    if matches!(dtype, Dtype::Float16 | Dtype::Bfloat16) { Dtype::Float32 } else { dtype }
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

/// Whether the optimiser multiplies the op's constants into the weights of a convolution that it follows.
pub(super) fn rescales_weights(op: &str) -> bool {
    matches!(op, "BatchNormalization" | "Mul")
}

/// Whether the op only picks rows of its constants, and so uses them as they are stored.
pub(super) fn is_lookup(op: &str) -> bool {
    matches!(op, "Gather" | "GatherBlockQuantized" | "EmbedLayerNormalization" | "QEmbedLayerNormalization")
}

/// How many copies loading may make of a constant that the op reads. Most kernels pack theirs once. The optimiser first
/// rewrites those of convolutions and of quantised ops, from a copy of its own.
pub(super) fn copies_of_constants(op: &str) -> i64 {
    match op {
        _ if is_lookup(op) => 0,
        "Conv" | "FusedConv" | "QLinearConv" | "DequantizeLinear" => 3,
        "QLinearMatMul" => 2,
        _ => 1,
    }
}
