//! `If`. Each branch is walked under its own condition, and their outputs are merged.

use smallvec::smallvec;

use super::operands::require_one_element;
use super::subgraph::run_if;
use crate::engine::context::{defined_everywhere, either};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, fail};
use crate::engine::onnx::data_sizes::Choice;
use crate::engine::onnx::declared_shapes::has_declared_numbers;
use crate::engine::onnx::derivation::Operation;
use crate::engine::onnx::element::{Element, is_index};
use crate::engine::onnx::model::Graph;
use crate::engine::onnx::scalar::{or_unknown, select};
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::Dims;

/// From this opset on, the two branches may give outputs of different shapes.
const FIRST_WITH_UNLIKE_BRANCHES: i64 = 11;

pub(super) fn branch(call: &mut Call) -> Step<Outputs> {
    let then_graph = call.graph("then_branch")?;
    let else_graph = call.graph("else_branch")?;
    require_one_element(call, "its condition", 0)?;
    call.mark_checked();
    let test = test_on_sizes(call)?;
    let if_true = run_branch(call, test.clone(), then_graph)?;
    let if_false = run_branch(call, test.clone().map(|test| !test), else_graph)?;
    let (if_true, if_false) = match (if_true, if_false) {
        (Some(if_true), Some(if_false)) => (if_true, if_false),
        (Some(only), None) | (None, Some(only)) => return Ok(only),
        (None, None) => return fail("both of its branches fail"),
    };
    let differ = |(a, b): (&Value, &Value)| a.tensor().zip(b.tensor()).is_some_and(|(a, b)| a.shape != b.shape);
    if call.opset() < FIRST_WITH_UNLIKE_BRANCHES && if_true.iter().zip(&if_false).any(differ) {
        call.leave_unchecked("its branches give different shapes, so at this opset the model may not load")?;
    }
    // Outputs of different ranks cannot be merged, so one branch is assumed: first the one that large sizes take.
    if let Some(test) = &test
        && if_true.iter().zip(&if_false).any(|(a, b)| ranks_differ(a, b))
    {
        let takes_then = holds_at_large_sizes(test)? == call.state.guesses.make(call.node);
        if call.assume(if takes_then { test.clone() } else { !test.clone() })? {
            return Ok(if takes_then { if_true } else { if_false });
        }
    }
    let taken = match test {
        Some(test) => Taken::BySizes(test),
        None => Taken::ByData { choice: call.state.data_sizes.in_order().len() },
    };
    Ok(if_true.iter().zip(&if_false).map(|(a, b)| merged(call, &taken, a, b)).collect::<Result<_>>()?)
}

/// The node's condition in terms of the request's sizes. `None` if the data decides it.
fn test_on_sizes(call: &Call) -> Step<Option<Condition>> {
    let Element::Bool(test) = call.scalar(0)? else { return Ok(None) };
    Ok(match call.cx.prover().truth(&test)? {
        Truth::Always => Some(true.into()),
        Truth::Never => Some(false.into()),
        Truth::Depends if call.state.is_about_data(&test) => None,
        Truth::Depends => Some(test),
    })
}

fn ranks_differ(a: &Value, b: &Value) -> bool {
    matches!((a, b), (Value::Tensor(a), Value::Tensor(b)) if a.rank() != b.rank())
}

/// What decides that the first branch of an `If` is taken.
enum Taken {
    BySizes(Condition),
    /// `choice` is the id that ties together the sizes which this one run of the `If` chooses.
    ByData {
        choice: usize,
    },
}

/// Runs a branch, and gives `None` if it never runs to its end.
///
/// The runtime allocates an output beforehand if the specification's rules or the file give it a fixed shape, and fails
/// if the branch then gives another.
fn run_branch<'m>(call: &mut Call<'_, 'm>, test: Option<Condition>, graph: &'m Graph<'m>) -> Result<Option<Outputs>> {
    let Some(outputs) = run_if(call, test.clone(), graph, &[])? else { return Ok(None) };
    let mut is_as_planned = Condition::from(!call.state.has_nonstandard_shape);
    for (value, port) in outputs.iter().zip(&graph.outputs) {
        let dims = port.kind.element().and_then(|(_, dims)| dims);
        let fixed = dims.filter(|dims| dims.iter().all(|dim| dim.value.is_some()));
        if let Some((tensor, fixed)) = value.tensor().zip(fixed) {
            is_as_planned = is_as_planned.and(has_declared_numbers(&tensor.shape, fixed)?);
        }
    }
    let is_skipped = match test {
        Some(test) => !test,
        None => false.into(),
    };
    call.leave_unchecked_unless(
        is_as_planned.or(is_skipped),
        "a branch may give another shape than the runtime expects",
    )?;
    Ok(Some(outputs))
}

/// Whether the condition holds in the general case, in which sizes are large and unrelated.
pub(super) fn holds_at_large_sizes(condition: &Condition) -> Result<bool> {
    let large = |name: &str| Some(1000 + name.bytes().map(i64::from).sum::<i64>());
    Ok(condition.map_sizes(|size| Ok(Size::wide(size.evaluate(&large).unwrap_or(1))))? == true.into())
}

/// The value that is `a` where the first branch is taken, and `b` elsewhere.
fn merged(call: &mut Call, taken: &Taken, a: &Value, b: &Value) -> Result<Value> {
    let (a, b) = match (a, b) {
        (Value::Tensor(a), Value::Tensor(b)) if a.rank() == b.rank() && a.dtype == b.dtype => (a, b),
        (unknown @ Value::Unknown(_), _) | (_, unknown @ Value::Unknown(_)) => return Ok(unknown.clone()),
        _ => return Ok(Value::unknown("the branches of an If give values of different kinds or ranks")),
    };
    let shape = a.shape.iter().zip(&b.shape).map(|(a, b)| merged_size(call, taken, a, b));
    let result = Tensor::new(a.dtype, shape.collect::<Result<Dims>>()?);
    let Some((first, second)) = a.elements().zip(b.elements()).filter(|_| a.shape == b.shape) else {
        if is_index(result.dtype) {
            return Ok(result.derived(Operation::Picked, smallvec![a.clone(), b.clone()]).into());
        }
        return Ok(result.into());
    };
    let test = if let Taken::BySizes(test) = taken { Element::Bool(test.clone()) } else { Element::Unknown };
    let defined = |element: &Element| match element {
        Element::Int(size) => defined_everywhere(call.cx, size).map(Element::Int),
        other => Ok(other.clone()),
    };
    let element = |(a, b)| select(call.cx, &test, &defined(a)?, &defined(b)?);
    Ok(result.holding(first.iter().zip(second).map(element).collect::<Result<Vec<_>>>()?).into())
}

fn merged_size(call: &mut Call, taken: &Taken, a: &Size, b: &Size) -> Result<Size> {
    if a == b {
        return Ok(a.clone());
    }
    let a = &defined_everywhere(call.cx, a)?;
    let b = &defined_everywhere(call.cx, b)?;
    if let Taken::BySizes(test) = taken
        && let Some(size) = or_unknown(either(call.cx, test, a, b).map(Some))?
    {
        return Ok(size);
    }
    let size = call.data_size(Some(&call.cx.max(&call.cx.max(a, b)?, &Size::ZERO)?))?;
    if let (Taken::ByData { choice }, Some(size)) = (taken, call.state.data_sizes.get_mut(&size)) {
        size.choice = Some(Choice { id: *choice, sides: [a.clone(), b.clone()] });
    }
    Ok(size)
}
