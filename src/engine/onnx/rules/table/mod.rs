//! The table that gives each op its rule, and the few other facts about ops that the walk needs.

mod computing;
mod family;
mod networks;

use family::{Family, family};

use super::arithmetic::{binary, variadic};
use super::elementwise::{compare, like_input, logic, on_floats, whole};
use super::{
    arithmetic, attention, branch, cast, concat, create, elementwise, index, loops, loss, norm, optional, pad, reduce,
    reshape, sequence, slice, split,
};
use crate::engine::onnx::call::Rule;
use crate::engine::onnx::model::Node;
use crate::engine::onnx::real::Rounding;
use crate::engine::onnx::scalar::{Arithmetic, Comparison, differ};
use crate::engine::symbolic::Condition;

/// Whether the node's output is a view of its first input's buffer.
pub(in crate::engine::onnx) fn shares_its_input(node: &Node) -> bool {
    node.domain.is_empty() && is_view(node.op)
}

/// The same, for an op of the default domain.
pub(in crate::engine::onnx) fn is_view(op: &str) -> bool {
    matches!(op, "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity")
}

/// Whether the node gives different values on each run, even if its inputs are constants.
pub(in crate::engine::onnx) fn is_random(node: &Node) -> bool {
    node.domain.is_empty() && (node.op.starts_with("Random") || matches!(node.op, "Bernoulli" | "Multinomial"))
}

/// Whether the op has shaped its outputs in the same way since the first opset, so that its rule holds in all of them.
#[rustfmt::skip]
pub(in crate::engine::onnx) fn is_unchanged(op: &str) -> bool {
    matches!(op, "Abs" | "Constant" | "Conv" | "Exp" | "Flatten" | "Gather" | "Identity" | "Log" | "MatMul" | "Neg"
        | "Not" | "Relu" | "Shape" | "Sigmoid" | "Softmax" | "Sqrt" | "Tanh" | "Transpose")
}

const DOMAINS: [(&str, &[Family]); 3] = [
    ("", &[SHAPING, ELEMENTWISE, REDUCING, computing::STANDARD, networks::STANDARD]),
    ("com.microsoft", &[computing::CONTRIBUTED, networks::CONTRIBUTED]),
    ("ai.onnx.preview", &[family! { "FlexAttention" => attention::flex_attention, }]),
];

pub(in crate::engine::onnx) fn rule(domain: &str, op: &str) -> Option<Rule> {
    let (_, families) = DOMAINS.iter().find(|(name, _)| *name == domain)?;
    families.iter().find_map(|family| (family.rule)(op))
}

/// The domain and the name of every op that has a rule.
#[cfg(test)]
pub(crate) fn all_ops() -> Vec<(&'static str, &'static str)> {
    let mut ops = Vec::new();
    for (domain, families) in DOMAINS {
        ops.extend(families.iter().flat_map(|family| family.ops).map(|&op| (domain, op)));
    }
    ops
}

/// Ops that make, move and pick elements, and control flow.
const SHAPING: Family = family! {
    "Constant" => create::constant,
    "ConstantOfShape" => create::constant_of_shape,
    "Shape" => create::shape,
    "Size" => create::size,
    "Range" => create::range,
    "OneHot" => create::one_hot,
    "Multinomial" => create::multinomial,
    "ImageDecoder" => create::image_decoder,
    "RandomNormal" | "RandomUniform" => create::random,
    "Identity" | "MemcpyFromHost" | "MemcpyToHost" => create::identity,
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
    "Split" => split::split,
    "Pad" => pad::pad,
    "CenterCropPad" => pad::center_crop_pad,
    "Gather" => index::gather,
    "GatherElements" => index::gather_elements,
    "GatherND" => index::gather_nd,
    "Scatter" | "ScatterElements" => index::scatter_elements,
    "ScatterND" => index::scatter_nd,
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
    "Optional" => optional::optional,
    "OptionalHasElement" => optional::has_element,
    "OptionalGetElement" => optional::get_element,
};

/// Ops that work on each element by itself.
const ELEMENTWISE: Family = family! {
    "Add" => |call| binary(call, Arithmetic::Add),
    "Sub" => |call| binary(call, Arithmetic::Sub),
    "Mul" => |call| binary(call, Arithmetic::Mul),
    "Div" => |call| binary(call, Arithmetic::Div),
    "Pow" => |call| binary(call, Arithmetic::Pow),
    "Mod" => arithmetic::modulo,
    "Sum" => |call| variadic(call, Arithmetic::Add),
    "Min" => |call| variadic(call, Arithmetic::Min),
    "Max" => |call| variadic(call, Arithmetic::Max),
    "Mean" => arithmetic::mean,
    "Clip" => arithmetic::clip,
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
    "Cast" => cast::cast,
    "CastLike" => cast::cast_like,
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
    "IsInf" | "IsNaN" | "RegexFullMatch" => elementwise::test_each,
    "BitCast" => cast::bit_cast,
    "Bernoulli" | "RandomNormalLike" | "RandomUniformLike" => create::random_like,
    "EyeLike" => create::eye_like,
    "BitShift" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "StringConcat" => elementwise::on_any_tensors,
    "PRelu" => elementwise::prelu,
    "GeGLU" | "SwiGLU" => elementwise::broadcast_inputs,
    "Acos" | "Acosh" | "Affine" | "Asin" | "Asinh" | "Atan" | "Atanh" | "BitwiseNot" | "Celu" | "Cos" | "Cosh"
    | "Elu" | "Erf" | "Exp" | "Expm1" | "Gelu" | "HardSigmoid" | "HardSwish" | "LeakyRelu" | "Log" | "Log1p" | "Mish"
    | "ParametricSoftplus" | "Scale" | "ScaledTanh" | "Selu" | "Shrink" | "Sigmoid" | "Sin" | "Sinh" | "Softplus"
    | "Softsign" | "Swish" | "Tan" | "Tanh" | "ThresholdedRelu" => elementwise::on_any_tensor,
    "ImageScaler" => norm::image_scaler,
    "LogCumSumExp" => like_input,
};

/// Ops that work along axes.
const REDUCING: Family = family! {
    "ReduceSum" => |call| reduce::reduce(call, Some(Arithmetic::Add)),
    "ReduceProd" => |call| reduce::reduce(call, Some(Arithmetic::Mul)),
    "ReduceMin" => |call| reduce::reduce(call, Some(Arithmetic::Min)),
    "ReduceMax" => |call| reduce::reduce(call, Some(Arithmetic::Max)),
    "ReduceMean" | "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceSumSquare" => {
        |call| reduce::reduce(call, None)
    },
    "ArgMax" | "ArgMin" => reduce::arg_reduce,
    "CumSum" => reduce::cumulative_sum,
    "CumProd" => reduce::cumulative_product,
    "Softmax" | "LogSoftmax" | "Hardmax" => reduce::softmax,
    "Trilu" => reduce::triangle,
    "ReverseSequence" => index::reverse_sequence,
    "Det" => reduce::determinant,
    "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => loss::loss,
};
