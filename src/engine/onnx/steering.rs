//! Which of a graph's values can decide whether it runs, or what shapes it gives. Most weights cannot.

use super::model::{Node, ValueId};
use super::state::State;
use crate::engine::tensor::Dtype;

/// For each value of the main graph, whether its elements steer the run. It fails closed: an op that is not listed here
/// is steered by all that it reads.
pub(super) fn steering_values(state: &State) -> Vec<bool> {
    let mut steers = vec![false; state.model.names.len()];
    for node in state.model.graph.nodes.iter().rev() {
        if node.domain.is_empty() && matches!(node.op, "Shape" | "Size") {
            continue;
        }
        let feeds_steering = node.outputs.iter().any(|&id| id != ValueId::ABSENT && steers[id.index()]);
        for (place, id) in node.inputs.iter().enumerate() {
            steers[id.index()] |= feeds_steering || !is_only_data(node, place, state.dtype_of(*id));
        }
        node.captures.iter().for_each(|id| steers[id.index()] = true);
    }
    steers
}

/// Whether the node runs alike, and gives the same shapes, whatever the elements of its input at this place.
#[rustfmt::skip]
fn is_only_data(node: &Node, place: usize, dtype: Option<Dtype>) -> bool {
    match (node.domain, node.op) {
        // Integers can be divided by zero, and text may be no number.
        ("", "Div") => dtype.is_some_and(Dtype::is_floating),
        ("", "Cast" | "CastLike") => dtype.is_some_and(|dtype| dtype != Dtype::String),
        ("", "Abs" | "Add" | "And" | "ArgMax" | "ArgMin" | "AveragePool" | "BatchNormalization" | "Ceil" | "Clip"
            | "Concat" | "Conv" | "ConvInteger" | "ConvTranspose" | "Cos" | "DepthToSpace" | "DynamicQuantizeLinear"
            | "Einsum" | "Elu" | "Equal" | "Erf" | "Exp" | "Flatten" | "Floor" | "Gelu" | "Gemm" | "GlobalAveragePool"
            | "GlobalMaxPool" | "Greater" | "GreaterOrEqual" | "GroupNormalization" | "HardSigmoid" | "HardSwish"
            | "Identity" | "InstanceNormalization" | "IsInf" | "IsNaN" | "LayerNormalization" | "LeakyRelu" | "Less"
            | "LessOrEqual" | "Log" | "LogSoftmax" | "LpNormalization" | "LRN" | "MatMul" | "MatMulInteger" | "Max"
            | "MaxPool" | "Mean" | "Min" | "Mish" | "Mul" | "Neg" | "Not" | "Or" | "Pow" | "PRelu" | "Reciprocal" | "Relu"
            | "RMSNormalization" | "Round" | "Selu" | "Sigmoid" | "Sign" | "SimplifiedLayerNormalization" | "Sin"
            | "Softmax" | "Softplus" | "SpaceToDepth" | "Sqrt" | "Sub" | "Sum" | "Swish" | "Tanh" | "Transpose"
            | "Where") => true,
        ("", "CumSum" | "DFT" | "Dropout" | "Expand" | "Gather" | "GatherElements" | "GatherND" | "Pad" | "ReduceL1"
            | "ReduceL2" | "ReduceMax" | "ReduceMean" | "ReduceMin" | "ReduceProd" | "ReduceSum" | "ReduceSumSquare"
            | "Reshape" | "Resize" | "Slice" | "Split" | "Squeeze" | "Tile" | "TopK" | "Trilu" | "Unsqueeze"
            | "Upsample") => place == 0,
        ("", "ScatterElements" | "ScatterND" | "STFT") => matches!(place, 0 | 2),
        // Some kernels take only certain zero points.
        ("" | "com.microsoft", "DequantizeLinear" | "QuantizeLinear") => place < 2,
        ("", "QLinearConv" | "QLinearMatMul") => place != 5,
        // The inputs that these leave out are lengths, positions and indices.
        ("", "GRU" | "LSTM" | "RNN") | ("com.microsoft", "MatMulNBits") => place != 4,
        ("", "Attention") => place < 6,
        ("", "RotaryEmbedding") | ("com.microsoft", "Attention") => place < 3,
        ("com.microsoft", "RotaryEmbedding") => place != 1,
        ("com.microsoft", "MultiHeadAttention") => matches!(place, 0..=3 | 5..=7),
        ("com.microsoft", "GroupQueryAttention") => matches!(place, 0..=4 | 7 | 8),
        ("com.microsoft", "EmbedLayerNormalization") => matches!(place, 2..=6),
        ("com.microsoft", "BiasGelu" | "DynamicQuantizeMatMul" | "FastGelu" | "FusedConv" | "FusedGemm" | "FusedMatMul"
            | "Gelu" | "MatMulIntegerToFloat" | "QuickGelu" | "SkipLayerNormalization"
            | "SkipSimplifiedLayerNormalization") => true,
        _ => false,
    }
}
