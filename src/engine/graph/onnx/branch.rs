//! `If`, and the ways to run a subgraph.

use crate::engine::context::Context;
use crate::engine::error::{Reason, Result};
use crate::engine::graph::call::{Call, Outputs, Step, fail};
use crate::engine::graph::element::Element;
use crate::engine::graph::model::Graph;
use crate::engine::graph::scalar::{either, or_unknown, select};
use crate::engine::graph::value::{Tensor, Value};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::Dims;

/// Runs a subgraph that every request reaches.
pub(super) fn run<'m>(call: &mut Call<'_, 'm>, graph: &'m Graph<'m>, inputs: &[Value]) -> Result<Outputs> {
    let (outputs, timeline) = (call.walk)(call.cx, call.state, graph, inputs)?;
    call.state.inner_runs.push(timeline);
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
    let was_conditional = std::mem::replace(&mut call.state.is_conditional, true);
    let walk = |cx: &mut Context<'m>| (call.walk)(cx, call.state, graph, inputs);
    let outcome = match condition {
        Some(condition) => call.cx.under(condition, walk),
        None => match call.cx.without_requiring(walk) {
            Err(error) if error.reason() != Reason::LimitExceeded => Ok(None),
            outcome => outcome.map(Some),
        },
    };
    call.state.is_conditional = was_conditional;
    Ok(outcome?.map(|(outputs, timeline)| {
        call.state.inner_runs.push(timeline);
        outputs
    }))
}

pub(super) fn branch(call: &mut Call) -> Step<Outputs> {
    let (then_graph, else_graph) = (call.graph("then_branch")?, call.graph("else_branch")?);
    let test = if let Element::Bool(test) = call.scalar(0)? { Some(test) } else { None };
    match test.as_ref().map_or(Ok(Truth::Depends), |test| call.cx.prover().truth(test))? {
        Truth::Always => return Ok(run(call, then_graph, &[])?),
        Truth::Never => return Ok(run(call, else_graph, &[])?),
        Truth::Depends => {}
    }
    let test = test.filter(|test| !call.state.is_about_data(test));
    let if_true = run_if(call, test.clone(), then_graph, &[])?;
    let (if_true, if_false) = match (if_true, run_if(call, test.clone().map(|test| !test), else_graph, &[])?) {
        (Some(if_true), Some(if_false)) => (if_true, if_false),
        (Some(only), None) | (None, Some(only)) => return Ok(only),
        (None, None) => return fail("both of its branches fail"),
    };
    let rank = |value: &Value| value.tensor().map(|tensor| tensor.rank());
    let ranks_differ = if_true.iter().zip(&if_false).any(|(a, b)| rank(a).zip(rank(b)).is_some_and(|(a, b)| a != b));
    if let Some(test) = test.as_ref().filter(|_| ranks_differ) {
        let is_usual = holds_at_large_sizes(test)?;
        if call.assume(if is_usual { test.clone() } else { !test.clone() })? {
            return Ok(if is_usual { if_true } else { if_false });
        }
    }
    Ok(if_true.iter().zip(&if_false).map(|(a, b)| merged(call, test.as_ref(), a, b)).collect::<Result<_>>()?)
}

/// Whether the condition holds in the general case, in which sizes are large and unrelated.
fn holds_at_large_sizes(condition: &Condition) -> Result<bool> {
    let large = |name: &str| Some(1000 + name.bytes().map(i64::from).sum::<i64>());
    Ok(condition.map_sizes(|size| Ok(Size::wide(size.evaluate(&large).unwrap_or(1))))? == true.into())
}

/// The value that is `a` where the test holds, and `b` elsewhere.
fn merged(call: &mut Call, test: Option<&Condition>, a: &Value, b: &Value) -> Result<Value> {
    let (a, b) = match (a, b) {
        (Value::Tensor(a), Value::Tensor(b)) if a.rank() == b.rank() && a.dtype == b.dtype => (a, b),
        (unknown @ Value::Unknown(_), _) | (_, unknown @ Value::Unknown(_)) => return Ok(unknown.clone()),
        _ => return Ok(Value::unknown("the branches of an If give values of different kinds or ranks")),
    };
    let shape = a.shape.iter().zip(&b.shape).map(|(a, b)| merged_size(call, test, a, b));
    let result = Tensor::new(a.dtype, shape.collect::<Result<Dims>>()?);
    let Some((first, second)) = a.elements().zip(b.elements()).filter(|_| a.shape == b.shape) else {
        return Ok(result.into());
    };
    let test = test.cloned().map_or(Element::Unknown, Element::Bool);
    let element = |(a, b): (&Element, &Element)| match a.size().zip(b.size()) {
        Some((x, y)) if !(is_always_defined(call, x)? && is_always_defined(call, y)?) => Ok(Element::Unknown),
        _ => select(call.cx, &test, a, b),
    };
    Ok(result.holding(first.iter().zip(second).map(element).collect::<Result<Vec<_>>>()?).into())
}

/// A size from a branch may divide by what is 0 outside it.
fn is_always_defined(call: &Call, size: &Size) -> Result<bool> {
    call.cx.proves(&size.is_defined()?)
}

fn merged_size(call: &mut Call, test: Option<&Condition>, a: &Size, b: &Size) -> Result<Size> {
    if a == b {
        return Ok(a.clone());
    } else if !(is_always_defined(call, a)? && is_always_defined(call, b)?) {
        return call.data_size(None);
    }
    match or_unknown(test.map(|test| either(call.cx, test, a, b)).transpose())? {
        Some(size) => Ok(size),
        None => call.data_size(Some(&call.cx.max(&call.cx.max(a, b)?, &Size::ZERO)?)),
    }
}
