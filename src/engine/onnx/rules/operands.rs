//! Conditions on operands, and readings of attributes, that several kernels share.

use super::create::require_scalar;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Step, fail};
use crate::engine::onnx::model::ValueId;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::wording::listed;

pub(super) fn has_output(call: &Call, index: usize) -> bool {
    call.node.outputs.get(index).is_some_and(|&id| id != ValueId::ABSENT)
}

/// A flag that the runtime compares with 1, so that any other number turns it off.
pub(super) fn is_one(call: &Call, attribute: &str, default: i64) -> Step<bool> {
    Ok(call.int_or(attribute, default)? == 1)
}

pub(super) fn is_empty<'s>(sizes: impl IntoIterator<Item = &'s Size>) -> Result<Condition> {
    Condition::try_any(sizes.into_iter().map(|size| Condition::is(size, 0)))
}

/// Where no size is 0.
pub(super) fn are_filled<'s>(sizes: impl IntoIterator<Item = &'s Size>) -> Result<Condition> {
    Condition::try_all(sizes.into_iter().map(|size| Condition::at_least(size, &Size::ONE)))
}

pub(super) fn is_multiple(call: &Call, total: &Size, parts: &Size) -> Result<Condition> {
    Condition::equal(&call.cx.mul(&call.cx.quotient(total, parts)?, parts)?, total)
}

pub(super) fn has_shape(tensor: &Tensor, shape: &[&Size]) -> Result<Condition> {
    if tensor.rank() != shape.len() {
        return Ok(false.into());
    }
    Condition::try_all(tensor.shape.iter().zip(shape).map(|(own, size)| Condition::equal(own, size)))
}

/// Whether it has a shape that the runtime takes for one number.
pub(super) fn is_single(tensor: &Tensor) -> Result<Condition> {
    Ok(has_shape(tensor, &[])?.or(has_shape(tensor, &[&Size::ONE])?))
}

/// Requires an input that is given and known to have one of these shapes.
pub(super) fn require_any_shape(call: &mut Call, what: &str, index: usize, shapes: &[&[&Size]]) -> Result<()> {
    let Some(tensor) = call.known(index) else { return Ok(()) };
    call.require(Condition::try_any(shapes.iter().map(|shape| has_shape(tensor, shape)))?, || {
        let needed: Vec<_> = shapes.iter().map(|&shape| listed(shape).to_string()).collect();
        format!("{what} has the shape {}, but needs {}", listed(&tensor.shape), needed.join(" or "))
    })
}

/// Requires the scales and zero points at these inputs to be one number each.
pub(super) fn require_per_tensor(call: &mut Call, inputs: impl IntoIterator<Item = usize>) -> Step<()> {
    inputs.into_iter().try_for_each(|index| require_scalar(call, "a scale or zero point", index))
}

pub(super) fn require_like(call: &mut Call, what: &str, index: usize, shape: &[Size]) -> Step<()> {
    call.require_shape(what, index, &shape.iter().collect::<Vec<_>>())
}

/// Whether two inputs that make sense only together are given.
pub(super) fn has_pair(call: &Call, what: &str, first: usize) -> Step<bool> {
    match (call.has_input(first), call.has_input(first + 1)) {
        (given, other) if given == other => Ok(given),
        _ => fail(format!("it needs both of {what}, or neither")),
    }
}
