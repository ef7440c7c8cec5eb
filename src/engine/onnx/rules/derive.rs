//! Records how a node's outputs are computed from its inputs, where its rule has left their elements unknown. Bounds
//! are worked out from the record later, and only for a tensor that is used as an index.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::engine::graph::ranges::integer_range;
use crate::engine::onnx::call::{Call, Outputs};
use crate::engine::onnx::derivation::{Arithmetic, Comparison, Operation};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::scalar;
use crate::engine::onnx::value::{Contents, Tensor, Value};
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dtype, resolve_dim};

/// Nothing is recorded for a node with more inputs than this.
const MOST_OPERANDS: usize = 64;

pub(in crate::engine::onnx) fn derive(call: &mut Call, outputs: &mut Outputs) {
    let is_known = |value: &Value| value.tensor().is_some_and(|tensor| tensor.contents != Contents::Unknown);
    for (index, output) in outputs.iter_mut().enumerate() {
        let Some(result) = output.tensor().filter(|tensor| tensor.contents == Contents::Unknown) else { continue };
        // A float is followed only if it is computed from integers alone, since floats from the data may be NaN.
        let matters = integer_range(result.dtype).is_some()
            || result.dtype == Dtype::Bool
            || call.inputs.iter().flatten().all(is_known);
        if matters
            && call.node.domain.is_empty()
            && call.inputs.len() <= MOST_OPERANDS
            && let Some(derived) = derived(call, index, Tensor::clone(result))
        {
            *output = derived.into();
        }
    }
}

/// `result`, which is the node's output at the index `output`, with its derivation. `None` if the op is not followed.
fn derived(call: &mut Call, output: usize, result: Tensor) -> Option<Tensor> {
    let op = call.node.op;
    let x = call.known(0)?;
    let inputs =
        |indices: &[usize]| indices.iter().map(|&index| call.known(index).cloned()).collect::<Option<Vec<_>>>();
    let all = || call.inputs_from(0).ok().map(|all| all.into_iter().cloned().collect::<SmallVec<_>>());
    if let Some(operation) = elementwise(call) {
        let operands = if operation == Operation::Cast { [x.clone()].into_iter().collect() } else { all()? };
        return Some(result.derived(operation, operands));
    }
    if let Some(coordinate) = coordinate(call, output, x, &result) {
        return Some(coordinate);
    }
    let axis = |default| call.axis_or(default, x.rank()).ok();
    let (operation, operands) = match (op, output) {
        ("Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Transpose" | "Expand" | "Tile", _) => {
            (Operation::Moved, inputs(&[0])?)
        }
        ("Gather" | "GatherElements" | "GatherND" | "Slice" | "Split" | "Compress", _) | ("TopK" | "Unique", 0) => {
            (Operation::Picked, inputs(&[0])?)
        }
        ("Concat", _) => (Operation::Picked, all()?.into_vec()),
        ("ScatterElements" | "ScatterND", _) if call.text_or("reduction", "none").ok()? == "none" => {
            (Operation::Picked, inputs(&[0, 2])?)
        }
        ("Pad", _) if call.has_input(2) => (Operation::Picked, inputs(&[0, 2])?),
        ("Pad", _) if call.opset() >= 11 => (Operation::Picked, vec![x.clone(), zero(call, x.dtype)?]),
        ("Relu", _) => (Operation::Arithmetic(Arithmetic::Max), vec![x.clone(), zero(call, x.dtype)?]),
        ("Clip", _) if call.opset() >= 11 => return clipped(call, x, result),
        ("ReduceMin" | "ReduceMax", _) => (Operation::Extreme, inputs(&[0])?),
        ("ReduceSum", _) => {
            let axes = call.numbers("axes", 1).ok()?.unwrap_or_default();
            let is_summed =
                |dim: &usize| axes.is_empty() || axes.iter().any(|&axis| resolve_dim(axis, x.rank()) == Ok(*dim));
            let count = call.cx.product((0..x.rank()).filter(is_summed).map(|dim| &x.shape[dim])).ok()?;
            if axes.is_empty() && call.flag("noop_with_empty_axes").ok()? {
                return None;
            }
            (Operation::Sum { fewest: count.clone(), most: count }, inputs(&[0])?)
        }
        ("CumSum", _) => {
            let length = &x.shape[resolve_dim(call.scalar(1).ok()?.as_int()?, x.rank()).ok()?];
            let skipped = Size::from(i64::from(call.flag("exclusive").ok()?));
            let fewest = call.cx.sub(&Size::ONE, &skipped).ok()?;
            let most = call.cx.sub(length, &skipped).ok()?;
            (Operation::Sum { fewest, most }, inputs(&[0])?)
        }
        ("ArgMax" | "ArgMin", _) => (Operation::Position(x.shape[axis(0)?].clone()), Vec::new()),
        ("TopK", 1) => (Operation::Position(x.shape[axis(-1)?].clone()), Vec::new()),
        ("NonZero", _) if x.rank() > 0 => (Operation::Stacked { axis_from_end: 1 }, positions(&x.shape)),
        // Each row has the indices of a batch, a class and a box, which are the three axes of the scores.
        ("NonMaxSuppression", _) => (Operation::Stacked { axis_from_end: 0 }, positions(&call.known(1)?.shape)),
        _ => return None,
    };
    Some(result.derived(operation, operands.into()))
}

fn elementwise(call: &Call) -> Option<Operation> {
    Some(match call.node.op {
        "Add" => Operation::Arithmetic(Arithmetic::Add),
        "Sub" => Operation::Arithmetic(Arithmetic::Sub),
        "Mul" => Operation::Arithmetic(Arithmetic::Mul),
        "Div" => Operation::Arithmetic(Arithmetic::Div),
        "Min" => Operation::Arithmetic(Arithmetic::Min),
        "Max" => Operation::Arithmetic(Arithmetic::Max),
        "Mod" => Operation::Arithmetic(if call.flag("fmod").ok()? { Arithmetic::Fmod } else { Arithmetic::Mod }),
        "Less" => Operation::Compare(Comparison::Less),
        "LessOrEqual" => Operation::Compare(Comparison::LessOrEqual),
        "Greater" => Operation::Compare(Comparison::Greater),
        "GreaterOrEqual" => Operation::Compare(Comparison::GreaterOrEqual),
        "Not" => Operation::Not,
        "Neg" => Operation::Neg,
        "Abs" => Operation::Abs,
        "Sign" => Operation::Sign,
        "Cast" | "CastLike" => Operation::Cast,
        "Where" => Operation::Select,
        "Log" => Operation::Log,
        "Sqrt" => Operation::Sqrt,
        "Floor" | "Ceil" | "Round" => Operation::Round,
        _ => return None,
    })
}

fn zero(call: &mut Call, dtype: Dtype) -> Option<Rc<Tensor>> {
    Some(Tensor::scalar(dtype, scalar::cast(call, &Element::int(0), dtype).ok()?).into())
}

fn clipped(call: &Call, x: &Rc<Tensor>, result: Tensor) -> Option<Tensor> {
    let mut clipped = x.clone();
    for (index, op) in [(1, Arithmetic::Max), (2, Arithmetic::Min)] {
        if !call.has_input(index) {
            continue;
        }
        let operands = [clipped, call.known(index)?.clone()].into_iter().collect();
        clipped = result.clone().derived(Operation::Arithmetic(op), operands).into();
    }
    Some(Rc::unwrap_or_clone(clipped))
}

/// For each size, a scalar that is known only to be an index into it.
fn positions(sizes: &[Size]) -> Vec<Rc<Tensor>> {
    let position =
        |size: &Size| Tensor::of(Dtype::Int64, []).derived(Operation::Position(size.clone()), SmallVec::new());
    sizes.iter().map(|size| position(size).into()).collect()
}

/// Follows stacked coordinates, such as those of `NonZero`, through a node that moves their axis or takes one of them.
/// Each coordinate thus keeps its own bounds.
fn coordinate(call: &Call, output: usize, x: &Tensor, result: &Tensor) -> Option<Tensor> {
    let stack = x.derivation()?;
    let Operation::Stacked { axis_from_end } = stack.operation else { return None };
    let axis = x.rank().checked_sub(axis_from_end + 1)?;
    let count = stack.operands.len();
    let is_on_axis = || call.axis_or(0, x.rank()).ok() == Some(axis);
    let only = |index: usize| match call.known(index)?.elements()? {
        [only] => only.as_int(),
        _ => None,
    };
    let place = match call.node.op {
        "Transpose" => {
            let axis_from_end = match call.ints("perm").ok()? {
                Some(order) => order.iter().rev().position(|&from| from == axis as i64)?,
                // By default the axes are reversed.
                None => axis,
            };
            return Some(result.clone().derived(Operation::Stacked { axis_from_end }, stack.operands.clone()));
        }
        "Gather" if is_on_axis() => resolve_dim(only(1)?, count).ok()?,
        "Split" if is_on_axis() && call.node.outputs.len() == count && is_split_evenly(call) => output,
        "Slice" if resolve_dim(only(3)?, x.rank()) == Ok(axis) && result.shape[axis] == Size::ONE => {
            resolve_dim(only(1)?, count).ok()?
        }
        _ => return None,
    };
    Some(result.clone().derived(Operation::Picked, [stack.operands[place].clone()].into_iter().collect()))
}

fn is_split_evenly(call: &Call) -> bool {
    call.numbers("split", 1).is_ok_and(|lengths| lengths.unwrap_or_default().iter().all(|&length| length == 1))
}
