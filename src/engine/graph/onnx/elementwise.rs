//! Ops that work on each element by itself, with broadcasting.

use std::rc::Rc;

use super::broadcast::{broadcast, expanded, map_elements};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::call::{Call, Outputs, Step, needed, one, several};
use crate::engine::graph::element::{Element, is_index};
use crate::engine::graph::real::{Rounding, truncated};
use crate::engine::graph::scalar::{self, Arithmetic, Comparison, or_unknown};
use crate::engine::graph::span::Span;
use crate::engine::graph::value::{Contents, Tensor};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

pub(super) fn like_input(call: &mut Call) -> Step<Outputs> {
    one(call.input(0)?.blank())
}

/// The first input's shape, with another dtype.
pub(super) fn retyped(call: &mut Call, dtype: Dtype) -> Step<Outputs> {
    one(Tensor::new(dtype, call.input(0)?.shape.clone()))
}

/// The first input's shape, with the dtype that an attribute names or else its own.
pub(super) fn retyped_by(call: &mut Call, attribute: &str) -> Step<Outputs> {
    retyped(call, call.dtype(attribute)?.unwrap_or(call.input(0)?.dtype))
}

pub(super) fn dropout(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let mask = if call.opset() < 10 { x.dtype } else { Dtype::Bool };
    several([x.dtype, mask].map(|dtype| Tensor::new(dtype, x.shape.clone())))
}

/// The shape that all inputs broadcast to, with the first one's dtype.
pub(super) fn broadcast_inputs(call: &mut Call) -> Step<Outputs> {
    let inputs = call.inputs_from(0)?;
    let shape = inputs[1..].iter().try_fold(inputs[0].shape.clone(), |shape, x| broadcast(call, &shape, &x.shape))?;
    one(Tensor::new(inputs[0].dtype, shape))
}

/// An op that keeps the shape, and whose function of known elements is followed.
pub(super) fn unary(
    call: &mut Call,
    function: impl Fn(&mut Call, &Element, Dtype) -> Result<Element>,
) -> Step<Outputs> {
    let x = call.input(0)?;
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

pub(super) fn whole(call: &mut Call, rounding: Rounding) -> Step<Outputs> {
    unary(call, |call, element, dtype| scalar::whole(call, element, dtype, rounding))
}

pub(super) fn neg(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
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
    let (a, b) = (call.input(0)?, call.input(1)?);
    let result = Tensor::new(Dtype::Bool, broadcast(call, &a.shape, &b.shape)?);
    one(map_elements(call, [a, b], result, |call, pair| match pair {
        [Element::Bool(a), Element::Bool(b)] => scalar::boolean(call.cx, join(a.clone(), b.clone())),
        _ => Ok(Element::Unknown),
    })?)
}

pub(super) fn cast(call: &mut Call) -> Step<Outputs> {
    cast_to(call, needed("to", call.dtype("to")?)?)
}

pub(super) fn cast_like(call: &mut Call) -> Step<Outputs> {
    cast_to(call, call.input(1)?.dtype)
}

fn cast_to(call: &mut Call, dtype: Dtype) -> Step<Outputs> {
    let x = call.input(0)?;
    if dtype == x.dtype {
        return one(x.clone());
    }
    let result = Tensor::new(dtype, x.shape.clone());
    one(match x.contents {
        Contents::Elements(_) | Contents::Fill(_) => {
            map_elements(call, [x], result, |call, [element]| scalar::cast(call, element, dtype))?
        }
        _ if is_index(dtype) => result.with(x.contents.clone()),
        _ => result,
    })
}

/// The op over all of the node's inputs, from the left.
pub(super) fn arithmetic(call: &mut Call, op: Arithmetic) -> Step<Outputs> {
    let inputs = call.inputs_from(0)?;
    one(inputs[1..].iter().try_fold(inputs[0].clone(), |so_far, next| combine(call, op, &so_far, next))?)
}

pub(super) fn binary(call: &mut Call, op: Arithmetic) -> Step<Outputs> {
    one(combine(call, op, call.input(0)?, call.input(1)?)?)
}

pub(super) fn modulo(call: &mut Call) -> Step<Outputs> {
    binary(call, if call.flag("fmod")? { Arithmetic::Fmod } else { Arithmetic::Mod })
}

pub(super) fn clip(call: &mut Call) -> Step<Outputs> {
    let mut x = call.input(0)?.clone();
    if x.contents == Contents::Unknown || call.opset() < 11 {
        return one(x.blank());
    }
    for (index, op) in [(1, Arithmetic::Max), (2, Arithmetic::Min)] {
        if call.has_input(index) {
            let limit = Tensor::scalar(x.dtype, call.scalar(index)?);
            x = combine(call, op, &x, &limit)?;
        }
    }
    one(x)
}

fn combine(call: &mut Call, op: Arithmetic, a: &Rc<Tensor>, b: &Tensor) -> Result<Rc<Tensor>> {
    let is_blank = a.contents == Contents::Unknown || b.contents == Contents::Unknown;
    if is_blank && a.shape.ends_with(&b.shape) {
        return Ok(a.blank());
    }
    let mut result = Tensor::new(a.dtype, broadcast(call, &a.shape, &b.shape)?);
    if !is_blank {
        result = map_elements(call, [a, b], result, |call, [x, y]| scalar::arithmetic(call, op, x, y, a.dtype))?;
    }
    if !is_blank && result.contents == Contents::Unknown && is_index(a.dtype) {
        let span_of = |x: &Tensor| Ok(x.span(call.cx)?.map(|span| span.broadcast(&x.shape, &result.shape)));
        if let Some((a, b)) = or_unknown(span_of(a))?.zip(or_unknown(span_of(b))?) {
            result = result.spanning(or_unknown(combine_spans(call.cx, op, &a, &b))?);
        }
    }
    Ok(result.into())
}

fn combine_spans(cx: &Context, op: Arithmetic, a: &Span, b: &Span) -> Result<Option<Span>> {
    let is_symmetric = matches!(op, Arithmetic::Mul | Arithmetic::Min | Arithmetic::Max);
    let (a, b) = if is_symmetric && a.axes == 0 { (b, a) } else { (a, b) };
    let by = &b.least;
    let is_at_least = |least: i64| cx.proves(&Condition::at_least(by, &least.into())?);
    Ok(Some(match op {
        Arithmetic::Add => return a.plus(cx, b),
        Arithmetic::Sub => return a.plus(cx, &b.negated()),
        _ if b.axes != 0 => return Ok(None),
        Arithmetic::Min => a.mapped(|end| cx.min(end, by))?,
        Arithmetic::Max => a.mapped(|end| cx.max(end, by))?,
        Arithmetic::Div if is_at_least(1)? => a.mapped(|end| truncated(cx, end, by))?,
        Arithmetic::Mul if is_at_least(0)? => {
            let step = a.step.zip(by.as_int()).and_then(|(step, by)| step.checked_mul(by));
            Span { step, ..a.mapped(|end| cx.mul(end, by))? }
        }
        Arithmetic::Mul if by.as_int().is_some() => a.negated().mapped(|end| cx.mul(end, &by.neg()))?,
        _ => return Ok(None),
    }))
}

pub(super) fn compare(call: &mut Call, comparison: Comparison) -> Step<Outputs> {
    let (a, b) = (call.input(0)?, call.input(1)?);
    let result = Tensor::new(Dtype::Bool, broadcast(call, &a.shape, &b.shape)?);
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

pub(super) fn select(call: &mut Call) -> Step<Outputs> {
    let (test, a, b) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let shape = broadcast(call, &test.shape, &a.shape)?;
    let shape = broadcast(call, &shape, &b.shape)?;
    if let Some(Element::Bool(Condition::Constant(holds))) = test.uniform() {
        return one(expanded(call.cx, if *holds { a } else { b }, shape)?);
    }
    let result = Tensor::new(a.dtype, shape);
    one(map_elements(call, [test, a, b], result, |call, [test, a, b]| scalar::select(call.cx, test, a, b))?)
}
