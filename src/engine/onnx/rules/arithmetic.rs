//! Arithmetic on two or more tensors. It follows known elements, and the span of integers that may become indices.

use std::rc::Rc;

use super::broadcast::{broadcast, map_elements};
use super::cast::fitting_span;
use super::elementwise::on_any_tensors;
use super::operands::{require_like, require_scalar};
use super::quotient::{require_divisor, require_no_overflow};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::ranges::{Span, integer_range};
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one};
use crate::engine::onnx::element::is_index;
use crate::engine::onnx::real::truncated;
use crate::engine::onnx::scalar::{self, Arithmetic, or_unknown};
use crate::engine::onnx::value::{Contents, Tensor};
use crate::engine::symbolic::{Condition, Size};

/// `Sum`, `Min` and `Max`, which fold any number of inputs from the left.
pub(super) fn variadic(call: &mut Call, op: Arithmetic) -> Step<Outputs> {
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

pub(super) fn modulo(call: &mut Call) -> Step<Outputs> {
    let is_truncated = call.flag("fmod")?;
    if !is_truncated && call.opset() < 28 && integer_range(call.input(0)?.dtype).is_none() {
        return fail("before opset 28, it takes floats only with the attribute fmod");
    }
    binary(call, if is_truncated { Arithmetic::Fmod } else { Arithmetic::Mod })
}

pub(super) fn mean(call: &mut Call) -> Step<Outputs> {
    require_alike_before_opset_8(call)?;
    on_any_tensors(call)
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

/// `Sum`, `Min`, `Max` and `Mean` broadcast their inputs only from opset 8 on.
fn require_alike_before_opset_8(call: &mut Call) -> Step<()> {
    let shape = &call.input(0)?.shape;
    if call.opset() < 8 {
        (1..call.inputs.len()).try_for_each(|index| require_like(call, "before opset 8, an input", index, shape))?;
    }
    Ok(())
}

/// One step of arithmetic on two tensors. The result has its elements if they can be listed, and else its span.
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
            if let Some(span) = span {
                result = result.spanning(fitting_span(call, span, dtype)?);
            }
        }
    }
    Ok(result.into())
}

/// The span of the result, if both of its ends are sure to be elements. Except in a sum or a difference, one operand
/// must be a single number.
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
