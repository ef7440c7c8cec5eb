//! A node between `DequantizeLinear` and `QuantizeLinear`, which the optimiser makes one node on 8-bit integers.

use foldhash::HashSet;

use super::draft::{Draft, Pass};
use crate::engine::graph::{Node, ValueId};
use crate::engine::onnx::scratch::{gathered_columns, integer_sums};
use crate::engine::onnx::value::Tensor;
use crate::engine::tensor::Dtype;

pub(super) fn fuse(draft: &mut Draft) {
    let unsigned = unsigned_values(draft);
    for place in 0..draft.len() {
        if let Some(Fused { op, inputs, scratch }) = fused_at(draft, place, &unsigned) {
            let scratch = (!scratch.is_empty()).then(|| draft.add_scratch(&scratch));
            draft.replace(place, Pass::Quantized, op, &inputs, scratch);
        }
    }
}

/// The quantised activations that are unsigned by the time that nodes are fused. On x86 only those are, and the
/// optimiser converts a signed one if a single node uses it.
fn unsigned_values(draft: &Draft) -> HashSet<ValueId> {
    let mut unsigned = HashSet::default();
    for node in (0..draft.len()).filter_map(|place| draft.node(place)).filter(|node| node.op == "DequantizeLinear") {
        let ([integers, scale, ..], [floats]) = (&node.inputs[..], &node.outputs[..]) else { continue };
        let is_converted = draft.dtype(*integers) == Some(Dtype::Int8)
            && node.inputs.len() == 3
            && draft.writer(*integers).is_some_and(|(_, writer)| writer.op == "QuantizeLinear")
            && draft.readers(*integers) == 1
            && draft.readers(*floats) == 1;
        if draft.scalars.contains_key(scale) && (is_converted || draft.dtype(*integers) == Some(Dtype::Uint8)) {
            unsigned.insert(*integers);
        }
    }
    unsigned
}

struct Fused {
    op: &'static str,
    inputs: Vec<ValueId>,
    scratch: Vec<Tensor>,
}

/// The node that stands for the `QuantizeLinear` at this place and for what comes before it.
fn fused_at(draft: &Draft, place: usize, unsigned: &HashSet<ValueId>) -> Option<Fused> {
    let quantizer = draft.node(place).filter(|node| node.op == "QuantizeLinear")?;
    let ([floats, scale, _], [result]) = (&quantizer.inputs[..], &quantizer.outputs[..]) else { return None };
    let (_, node) = draft.writer(*floats)?;
    let is_alone = node.outputs.len() == 1 && draft.readers(*floats) == 1;
    if !is_alone || !unsigned.contains(result) || draft.dtype(*floats) != Some(Dtype::Float32) {
        return None;
    }
    let dequantizer = |&input: &ValueId| {
        let (_, writer) = draft.writer(input)?;
        (writer.op == "DequantizeLinear" && writer.inputs.len() >= 2).then_some(writer)
    };
    let sources: Vec<&Node> = node.inputs.iter().map(dequantizer).collect::<Option<_>>()?;
    let operands: Vec<_> = sources.iter().map(|source| source.inputs[0]).collect();
    let [first, others @ ..] = &operands[..] else { return None };
    if !unsigned.contains(first) {
        return None;
    }
    // Weights have one scale, or one for each channel.
    let has_weights = || {
        let are_bytes = matches!(draft.dtype(others[0]), Some(Dtype::Int8 | Dtype::Uint8));
        let has_few_scales = draft.shape(sources[1].inputs[1]).is_some_and(|scales| scales.len() <= 1);
        let has_integer_bias = others[1..].iter().all(|&bias| draft.dtype(bias) == Some(Dtype::Int32));
        are_bytes && has_few_scales && has_integer_bias && others.iter().all(|&weight| draft.is_constant(weight))
    };
    let (input, output) = (draft.shape(*first)?, draft.shape(*result)?);
    let (op, scratch) = match (node.op, others) {
        ("Conv", [weights, ..]) if has_weights() => {
            ("QLinearConv", gathered_columns(input, draft.shape(*weights)?, output)?)
        }
        ("MatMul", [other]) if has_weights() || unsigned.contains(other) => ("QLinearMatMul", integer_sums(output)),
        ("Add", [other]) if unsigned.contains(other) => ("QLinearAdd", Vec::new()),
        ("Mul", [other]) if unsigned.contains(other) => ("QLinearMul", Vec::new()),
        ("MaxPool", []) if draft.scalars.get(scale) == draft.scalars.get(&sources[0].inputs[1]) => {
            ("NhwcMaxPool", Vec::new())
        }
        _ => return None,
    };
    Some(Fused { op, inputs: operands, scratch })
}
