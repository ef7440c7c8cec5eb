//! Ops that work on each element by itself, with broadcasting.

use super::broadcast::{broadcast, expanded, map_elements};
use super::operands::require_one_element;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, one, several};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::real::Rounding;
use crate::engine::onnx::scalar::{self, Arithmetic, Comparison};
use crate::engine::onnx::value::{Contents, Tensor};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// Gives the first input's dtype and shape, and leaves the node unchecked.
pub(super) fn like_input(call: &mut Call) -> Step<Outputs> {
    one(call.input(0)?.blank())
}

/// The first input's shape, with another dtype.
pub(super) fn retyped(call: &mut Call, dtype: Dtype) -> Step<Outputs> {
    one(Tensor::new(dtype, call.input(0)?.shape.clone()))
}

/// The rule of a function of each element, which runs on any tensor.
pub(super) fn on_any_tensor(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    like_input(call)
}

/// The rule of a function of several tensors' elements, which runs on any tensors that broadcast.
pub(super) fn on_any_tensors(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    broadcast_inputs(call)
}

/// The rule of a test of each element, such as `IsNaN`.
pub(super) fn test_each(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    retyped(call, Dtype::Bool)
}

pub(super) fn dropout(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let is_ratio = |ratio: Element| ratio.as_number().is_some_and(|ratio| (0.0..1.0).contains(&ratio));
    if call.node.op == "Dropout" && (!call.has_input(1) || is_ratio(call.scalar(1)?)) {
        require_one_element(call, "its ratio", 1)?;
        require_one_element(call, "its training mode", 2)?;
        call.mark_checked();
    }
    let mask = if call.opset() < 10 { x.dtype } else { Dtype::Bool };
    several([x.dtype, mask].map(|dtype| Tensor::new(dtype, x.shape.clone())))
}

/// The shape that all inputs broadcast to, with the first one's dtype.
pub(super) fn broadcast_inputs(call: &mut Call) -> Step<Outputs> {
    let inputs = call.inputs_from(0)?;
    let shape = inputs[1..].iter().try_fold(inputs[0].shape.clone(), |shape, x| broadcast(call, &shape, &x.shape))?;
    one(Tensor::new(inputs[0].dtype, shape))
}

/// The rule of an op that keeps the shape. Known elements are followed through `function`.
pub(super) fn unary(
    call: &mut Call,
    function: impl Fn(&mut Call, &Element, Dtype) -> Result<Element>,
) -> Step<Outputs> {
    let x = call.input(0)?;
    call.mark_checked();
    if !matches!(x.contents, Contents::Elements(_) | Contents::Fill(_)) {
        return one(x.blank());
    }
    one(map_elements(call, [x], Tensor::new(x.dtype, x.shape.clone()), |call, [element]| {
        function(call, element, x.dtype)
    })?)
}

pub(super) fn on_floats(call: &mut Call, function: fn(f64) -> f64) -> Step<Outputs> {
    unary(call, |_, element, dtype| Ok(scalar::on_float(element, dtype, function)))
}

/// `Floor` and `Ceil`.
pub(super) fn whole(call: &mut Call, rounding: Rounding) -> Step<Outputs> {
    unary(call, |call, element, dtype| scalar::whole(call, element, dtype, rounding))
}

pub(super) fn neg(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    call.mark_checked();
    match &x.contents {
        Contents::Span(span) => one(Tensor::clone(x).spanning(Some(span.negated()))),
        _ => unary(call, scalar::negated),
    }
}

pub(super) fn abs(call: &mut Call) -> Step<Outputs> {
    unary(call, |call, element, dtype| {
        let negated = scalar::negated(call, element, dtype)?;
        scalar::arithmetic(call, Arithmetic::Max, element, &negated, dtype)
    })
}

pub(super) fn sign(call: &mut Call) -> Step<Outputs> {
    unary(call, |call, element, _| match element {
        Element::Int(size) => Ok(Element::Int(call.cx.min(&call.cx.max(size, &(-1).into())?, &Size::ONE)?)),
        _ => Ok(Element::Unknown),
    })
}

pub(super) fn relu(call: &mut Call) -> Step<Outputs> {
    unary(call, |call, element, dtype| scalar::arithmetic(call, Arithmetic::Max, element, &Element::int(0), dtype))
}

pub(super) fn not(call: &mut Call) -> Step<Outputs> {
    unary(call, |_, element, _| {
        Ok(if let Element::Bool(x) = element { Element::Bool(!x.clone()) } else { Element::Unknown })
    })
}

pub(super) fn logic(call: &mut Call, join: fn(Condition, Condition) -> Condition) -> Step<Outputs> {
    let a = call.input(0)?;
    let b = call.input(1)?;
    let result = Tensor::new(Dtype::Bool, broadcast(call, &a.shape, &b.shape)?);
    call.mark_checked();
    one(map_elements(call, [a, b], result, |call, pair| match pair {
        [Element::Bool(a), Element::Bool(b)] => scalar::boolean(call.cx, join(a.clone(), b.clone())),
        _ => Ok(Element::Unknown),
    })?)
}

pub(super) fn compare(call: &mut Call, comparison: Comparison) -> Step<Outputs> {
    let a = call.input(0)?;
    let b = call.input(1)?;
    let result = Tensor::new(Dtype::Bool, broadcast(call, &a.shape, &b.shape)?);
    call.mark_checked();
    // Exporters wrap negative indices with Where(index < 0, ..), which a span can settle.
    if let (Contents::Span(span), Some(Element::Int(other))) = (&a.contents, b.uniform()) {
        let at = |comparison, end: &Size| scalar::compare_sizes(comparison, end, other);
        let (always, never) = match comparison {
            Comparison::Equal => (false.into(), at(Comparison::Greater, &span.least)?),
            _ => {
                let ends = [at(comparison, &span.least)?, at(comparison, &span.greatest)?];
                (Condition::all(ends.clone()), !Condition::any(ends))
            }
        };
        for (condition, holds) in [(never, false), (always, true)] {
            if call.cx.proves(&condition)? {
                return one(result.filled(Element::Bool(holds.into())));
            }
        }
    }
    one(map_elements(call, [a, b], result, |call, [x, y]| scalar::compare(call, comparison, x, y, a.dtype))?)
}

/// `Where`.
pub(super) fn select(call: &mut Call) -> Step<Outputs> {
    let test = call.input(0)?;
    let a = call.input(1)?;
    let b = call.input(2)?;
    let shape = broadcast(call, &test.shape, &a.shape)?;
    let shape = broadcast(call, &shape, &b.shape)?;
    call.mark_checked();
    if let Some(Element::Bool(Condition::Constant(holds))) = test.uniform() {
        return one(expanded(call.cx, if *holds { a } else { b }, shape)?);
    }
    let result = Tensor::new(a.dtype, shape);
    one(map_elements(call, [test, a, b], result, |call, [test, a, b]| scalar::select(call.cx, test, a, b))?)
}

/// The specification keeps the input's shape, but the runtime also broadcasts the input to the slope's shape.
pub(super) fn prelu(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let outputs = on_any_tensors(call)?;
    if let Some(result) = outputs[0].tensor() {
        let is_stretched = |(from, to): (&Size, &Size)| *from == Size::ONE && *to != Size::ONE;
        call.state.has_nonstandard_shape |=
            x.rank() != result.rank() || x.shape.iter().zip(&result.shape).any(is_stretched);
    }
    Ok(outputs)
}
