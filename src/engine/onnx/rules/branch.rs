//! `If`, and the ways to run a subgraph.

use smallvec::smallvec;

use super::operands::require_one_element;
use crate::engine::context::{defined_everywhere, either};
use crate::engine::error::{Reason, Result};
use crate::engine::graph::Block;
use crate::engine::onnx::call::{Call, Outputs, Step, fail};
use crate::engine::onnx::data_sizes::Choice;
use crate::engine::onnx::declared_shapes::has_declared_numbers;
use crate::engine::onnx::derivation::Operation;
use crate::engine::onnx::element::{Element, is_index};
use crate::engine::onnx::model::Graph;
use crate::engine::onnx::scalar::{or_unknown, select};
use crate::engine::onnx::unchecked::without_refusing;
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::Dims;

/// Runs a subgraph that every request reaches.
pub(super) fn run<'m>(call: &mut Call<'_, 'm>, graph: &'m Graph<'m>, inputs: &[Value]) -> Result<Outputs> {
    let (outputs, block) = (call.walk)(call.cx, call.state, graph, inputs)?;
    call.state.inner_runs.push(block);
    Ok(outputs)
}

/// Runs a subgraph that is reached where the condition holds or, with none, as data decides. Then nothing that it
/// needs is required. None means that it never runs to its end.
pub(super) fn run_if<'m>(
    call: &mut Call<'_, 'm>,
    condition: Option<Condition>,
    graph: &'m Graph<'m>,
    inputs: &[Value],
) -> Result<Option<Outputs>> {
    let walk = call.walk;
    let outcome = match condition {
        Some(Condition::Constant(true)) => return run(call, graph, inputs).map(Some),
        Some(condition) => {
            let was_conditional = std::mem::replace(&mut call.state.is_conditional, true);
            let outcome = call.cx.under(condition.clone(), |cx| walk(cx, call.state, graph, inputs));
            call.state.is_conditional = was_conditional;
            outcome.map(|run| run.map(|(outputs, block)| (outputs, Block { taken_if: Some(condition), ..block })))
        }
        None => match without_refusing(call.cx, call.state, |cx, state| walk(cx, state, graph, inputs)) {
            Err(error) if error.reason() != Reason::LimitExceeded => {
                call.state.guesses.note_failure();
                call.leave_unchecked(&format!("the data decides whether it comes to a failure: {error}")).map(|()| None)
            }
            outcome => outcome.map(Some),
        },
    };
    Ok(outcome?.map(|(outputs, block)| {
        call.state.inner_runs.push(block);
        outputs
    }))
}

pub(super) fn branch(call: &mut Call) -> Step<Outputs> {
    let then_graph = call.graph("then_branch")?;
    let else_graph = call.graph("else_branch")?;
    require_one_element(call, "its condition", 0)?;
    call.mark_checked();
    let test = if let Element::Bool(test) = call.scalar(0)? { Some(test) } else { None };
    let test = match test.as_ref().map_or(Ok(Truth::Depends), |test| call.cx.prover().truth(test))? {
        Truth::Always => Some(true.into()),
        Truth::Never => Some(false.into()),
        Truth::Depends => test.filter(|test| !call.state.is_about_data(test)),
    };
    let if_true = run_branch(call, test.clone(), then_graph)?;
    let (if_true, if_false) = match (if_true, run_branch(call, test.clone().map(|test| !test), else_graph)?) {
        (Some(if_true), Some(if_false)) => (if_true, if_false),
        (Some(only), None) | (None, Some(only)) => return Ok(only),
        (None, None) => return fail("both of its branches fail"),
    };
    let rank = |value: &Value| value.tensor().map(|tensor| tensor.rank());
    let ranks_differ = if_true.iter().zip(&if_false).any(|(a, b)| rank(a).zip(rank(b)).is_some_and(|(a, b)| a != b));
    if let Some(test) = test.as_ref().filter(|_| ranks_differ) {
        let is_usual = holds_at_large_sizes(test)? == call.state.guesses.make(call.node);
        if call.assume(if is_usual { test.clone() } else { !test.clone() })? {
            return Ok(if is_usual { if_true } else { if_false });
        }
    }
    let taken = test.map_or(Taken::ByData { choice: call.state.data_sizes.in_order().len() }, Taken::BySizes);
    Ok(if_true.iter().zip(&if_false).map(|(a, b)| merged(call, &taken, a, b)).collect::<Result<_>>()?)
}

/// What decides that the first branch of an `If` is taken.
enum Taken {
    BySizes(Condition),
    /// With the id of the choice among sizes.
    ByData {
        choice: usize,
    },
}

/// Runs a branch. The runtime allocates an output beforehand if the specification's rules or the file give it a fixed
/// shape, and fails if the branch then gives another.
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
    let is_skipped = test.map_or(false.into(), |test| !test);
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
        let is_index = is_index(result.dtype);
        return Ok(
            if is_index { result.derived(Operation::Picked, smallvec![a.clone(), b.clone()]) } else { result }.into()
        );
    };
    let test = if let Taken::BySizes(test) = taken { Element::Bool(test.clone()) } else { Element::Unknown };
    let defined = |element: &Element| {
        element.size().map_or(Ok(element.clone()), |size| defined_everywhere(call.cx, size).map(Element::Int))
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
