//! The two ways in which a division of integers fails: by 0, and the least integer by -1.

use super::operands::is_empty;
use crate::engine::error::{Error, Result};
use crate::engine::graph::ranges::Span;
use crate::engine::onnx::call::Call;
use crate::engine::onnx::element::Element;
use crate::engine::onnx::estimate::{Estimate, estimate};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// Requires that the least integer is not divided by -1, on which the runtime crashes. `shape` is the result's.
pub(super) fn require_no_overflow(call: &mut Call, [dividend, divisor]: [&Tensor; 2], shape: &[Size]) -> Result<()> {
    // The runtime widens narrower integers before it divides, so they cannot overflow.
    let least = match dividend.dtype {
        Dtype::Int32 => i32::MIN.into(),
        Dtype::Int64 => i64::MIN,
        _ => return Ok(()),
    };
    let is_safe_divisor = lacks(call, divisor, -1)?;
    if call.cx.proves(&is_safe_divisor)? {
        return Ok(());
    }
    let is_safe = is_safe_divisor.or(lacks(call, dividend, least)?);
    // If one operand is a single number, it meets every element of the other, so the condition is exact.
    let meet = |one: &Tensor, other: &Tensor| {
        one.uniform().and_then(Element::size).is_some() && known_integers(other).is_some()
    };
    if meet(dividend, divisor) || meet(divisor, dividend) {
        return call.require_unless_empty(shape, is_safe, || Error::argument("it divides the least integer by -1"));
    }
    call.leave_unchecked_unless(is_safe.or(is_empty(shape)?), "it may divide the least integer by -1")
}

/// The elements, if all are known.
fn known_integers(tensor: &Tensor) -> Option<Vec<&Size>> {
    tensor.uniform().map(std::slice::from_ref).or(tensor.elements())?.iter().map(Element::size).collect()
}

/// A condition under which no element has this value, which is negative.
fn lacks(call: &Call, tensor: &Tensor, value: i64) -> Result<Condition> {
    if let Some(sizes) = known_integers(tensor) {
        let may_be_negative = sizes.into_iter().filter(|size| !size.is_plain());
        return Ok(!Condition::try_any(may_be_negative.map(|size| Condition::is(size, value)))?);
    }
    let Estimate { span, holds_if, .. } = estimate(call.cx, tensor, &Span::unbounded())?;
    Ok(holds_if.and(span.excludes(&value.into())?))
}

/// Requires that no element of an integer divisor is 0.
pub(super) fn require_divisor(call: &mut Call, divisor: &Tensor) -> Result<()> {
    if let Some(sizes) = known_integers(divisor) {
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
