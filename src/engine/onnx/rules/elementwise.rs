//! Ops that work on each element by itself, with broadcasting.

use std::rc::Rc;

use super::broadcast::{broadcast, expanded, map_elements};
use super::create::{require_one_element, require_scalar};
use super::operands::{is_empty, require_like};
use super::quotient::require_no_overflow;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::graph::ranges::{Span, integer_range};
use crate::engine::onnx::call::{Call, Outputs, Step, fail, needed, one, several};
use crate::engine::onnx::element::{Element, is_index};
use crate::engine::onnx::estimate::{Estimate, estimate};
use crate::engine::onnx::real::{Rounding, truncated};
use crate::engine::onnx::scalar::{self, Arithmetic, Comparison, or_unknown};
use crate::engine::onnx::value::{Contents, Tensor};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// The first input's dtype and shape. It checks nothing.
pub(super) fn like_input(call: &mut Call) -> Step<Outputs> {
    one(call.input(0)?.blank())
}

/// The first input's shape, with another dtype.
pub(super) fn retyped(call: &mut Call, dtype: Dtype) -> Step<Outputs> {
    one(Tensor::new(dtype, call.input(0)?.shape.clone()))
}

/// A function of each element, which no tensor makes fail.
pub(super) fn on_any_tensor(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    like_input(call)
}

/// The same for several inputs, which need only broadcast.
pub(super) fn on_any_tensors(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    broadcast_inputs(call)
}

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

/// An op that keeps the shape, and whose function of known elements is followed.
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

pub(super) fn cast(call: &mut Call) -> Step<Outputs> {
    cast_to(call, needed("to", call.dtype("to")?)?)
}

pub(super) fn cast_like(call: &mut Call) -> Step<Outputs> {
    cast_to(call, call.input(1)?.dtype)
}

pub(super) fn bit_cast(call: &mut Call) -> Step<Outputs> {
    let from = call.input(0)?.dtype;
    let to = needed("to", call.dtype("to")?)?;
    if from.bits().is_some() && from.bits() == to.bits() {
        call.mark_checked();
    }
    retyped(call, to)
}

fn cast_to(call: &mut Call, dtype: Dtype) -> Step<Outputs> {
    let x = call.input(0)?;
    // Text that is no number fails.
    if x.dtype != Dtype::String || dtype == Dtype::String {
        call.mark_checked();
    }
    if dtype == x.dtype {
        return one(x.clone());
    }
    let result = Tensor::new(dtype, x.shape.clone());
    one(match &x.contents {
        Contents::Elements(_) | Contents::Fill(_) => {
            map_elements(call, [x], result, |call, [element]| scalar::cast(call, element, dtype))?
        }
        Contents::Span(_) | Contents::Input(_) if dtype == Dtype::Int64 => result.with(x.contents.clone()),
        Contents::Span(span) if is_index(dtype) => result.spanning(fitting_span(call, Span::clone(span), dtype)?),
        _ => result,
    })
}

/// The ops of any number of inputs broadcast them only since opset 8.
fn require_alike_before_opset_8(call: &mut Call) -> Step<()> {
    let shape = &call.input(0)?.shape;
    if call.opset() < 8 {
        (1..call.inputs.len()).try_for_each(|index| require_like(call, "before opset 8, an input", index, shape))?;
    }
    Ok(())
}

pub(super) fn mean(call: &mut Call) -> Step<Outputs> {
    require_alike_before_opset_8(call)?;
    on_any_tensors(call)
}

/// The op over all of the node's inputs, from the left.
pub(super) fn arithmetic(call: &mut Call, op: Arithmetic) -> Step<Outputs> {
    require_alike_before_opset_8(call)?;
    let inputs = call.inputs_from(0)?;
    call.mark_checked();
    one(inputs[1..].iter().try_fold(inputs[0].clone(), |so_far, next| combine(call, op, &so_far, next))?)
}

pub(super) fn binary(call: &mut Call, op: Arithmetic) -> Step<Outputs> {
    let a = call.input(0)?;
    let b = call.input(1)?;
    let result = combine(call, op, a, b)?;
    if matches!(op, Arithmetic::Div | Arithmetic::Mod | Arithmetic::Fmod) && integer_range(b.dtype).is_some() {
        require_divisor(call, b)?;
    }
    if op == Arithmetic::Div {
        require_no_overflow(call, [a, b], &result.shape)?;
    }
    call.mark_checked();
    one(result)
}

/// Integers fail to divide by 0.
fn require_divisor(call: &mut Call, divisor: &Tensor) -> Result<()> {
    let listed = divisor.uniform().map(std::slice::from_ref).or(divisor.elements());
    if let Some(sizes) = listed.and_then(|all| all.iter().map(Element::size).collect::<Option<Vec<_>>>()) {
        let has_zero = Condition::try_any(sizes.into_iter().map(|size| Condition::is(size, 0)))?;
        return call.require_unless_empty(&divisor.shape, !has_zero, || Error::argument("it divides an integer by 0"));
    }
    if let Some(ramp @ Span { step: Some(1 | -1), .. }) = divisor.span(call.cx)? {
        let has_one_sign = ramp.excludes(&Size::ZERO)?;
        return call
            .require_unless_empty(&divisor.shape, has_one_sign, || Error::argument("it divides an integer by 0"));
    }
    let Estimate { span, holds_if, .. } = estimate(call.cx, divisor, &Span::unbounded())?;
    let has_one_sign = holds_if.and(span.excludes(&Size::ZERO)?);
    let is_empty = is_empty(&divisor.shape)?;
    call.leave_unchecked_unless(has_one_sign.or(is_empty), "its divisor depends on data, and may be 0")
}

/// The span if its ends fit the type. If not, its elements wrap.
fn fitting_span(call: &mut Call, span: Span, dtype: Dtype) -> Result<Option<Span>> {
    let mut fits = |end: &Size| Ok(scalar::fitting(call, Some(end.clone()), dtype)? != Element::Unknown) as Result<_>;
    Ok((fits(&span.least)? && fits(&span.greatest)?).then_some(span))
}

pub(super) fn modulo(call: &mut Call) -> Step<Outputs> {
    let is_truncated = call.flag("fmod")?;
    if !is_truncated && call.opset() < 28 && integer_range(call.input(0)?.dtype).is_none() {
        return fail("before opset 28, it takes floats only with the attribute fmod");
    }
    binary(call, if is_truncated { Arithmetic::Fmod } else { Arithmetic::Mod })
}

pub(super) fn clip(call: &mut Call) -> Step<Outputs> {
    let mut x = call.input(0)?.clone();
    require_scalar(call, "its minimum", 1)?;
    require_scalar(call, "its maximum", 2)?;
    call.mark_checked();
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
            let span = or_unknown(combine_spans(call.cx, op, &a, &b))?;
            let dtype = result.dtype;
            result = result.spanning(span.map(|span| fitting_span(call, span, dtype)).transpose()?.flatten());
        }
    }
    Ok(result.into())
}

/// The exact span of the result, if it has one.
fn combine_spans(cx: &Context, op: Arithmetic, a: &Span, b: &Span) -> Result<Option<Span>> {
    let is_symmetric = matches!(op, Arithmetic::Mul | Arithmetic::Min | Arithmetic::Max);
    let (a, b) = if is_symmetric && a.axes == 0 { (b, a) } else { (a, b) };
    let divisor = &b.least;
    let is_divisor_positive = || cx.proves(&Condition::at_least(divisor, &Size::ONE)?);
    let span = match op {
        Arithmetic::Add => a.plus(cx, b)?,
        Arithmetic::Sub => a.plus(cx, &b.negated())?,
        _ if b.axes != 0 => return Ok(None),
        Arithmetic::Min => a.minimum(cx, b)?,
        Arithmetic::Max => a.maximum(cx, b)?,
        Arithmetic::Mul => a.times(cx, b)?,
        Arithmetic::Div if is_divisor_positive()? => a.mapped(|end| truncated(cx, end, divisor))?,
        // Counting up from 0 reaches every remainder in turn.
        Arithmetic::Mod | Arithmetic::Fmod if a.as_ramp() == Some((&Size::ZERO, 1)) && is_divisor_positive()? => {
            a.mapped(|end| cx.min(end, &cx.sub(divisor, &Size::ONE)?))?
        }
        _ => return Ok(None),
    };
    Ok(span.is_exact().then_some(span))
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

/// The specification keeps the input's shape, but the runtime broadcasts the input to the slope's too.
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
