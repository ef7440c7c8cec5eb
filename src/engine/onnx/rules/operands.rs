//! Reads the operands of a node, and states the conditions on them that several kernels share.

use std::rc::Rc;

use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Step, dims, fail, needed, wrong_rank};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::model::ValueId;
use crate::engine::onnx::scalar;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Order, check_rank, resolve_distinct_dims};
use crate::engine::wording::listed;

pub(super) fn has_output(call: &Call, index: usize) -> bool {
    call.node.outputs.get(index).is_some_and(|&id| id != ValueId::ABSENT)
}

/// Reads a flag that the runtime compares with 1, so that any other number turns it off.
pub(super) fn is_one(call: &Call, attribute: &str, default: i64) -> Step<bool> {
    Ok(call.int_or(attribute, default)? == 1)
}

/// The condition that one of the sizes is 0.
pub(super) fn is_empty<'s>(sizes: impl IntoIterator<Item = &'s Size>) -> Result<Condition> {
    Condition::try_any(sizes.into_iter().map(|size| Condition::is(size, 0)))
}

/// The condition that every size is 1 or more.
pub(super) fn are_nonempty<'s>(sizes: impl IntoIterator<Item = &'s Size>) -> Result<Condition> {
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

/// The condition that the tensor is a scalar or a vector of one element. The runtime takes both for one number.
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

/// `Call::require_shape`, for a shape that is a slice of sizes.
pub(super) fn require_like(call: &mut Call, what: &str, index: usize, shape: &[Size]) -> Step<()> {
    call.require_shape(what, index, &shape.iter().collect::<Vec<_>>())
}

/// Whether the inputs `first` and `first + 1` are given. The node fails if it has only one of them.
pub(super) fn has_pair(call: &Call, what: &str, first: usize) -> Step<bool> {
    let is_given = call.has_input(first);
    if is_given != call.has_input(first + 1) {
        return fail(format!("it needs both of {what}, or neither"));
    }
    Ok(is_given)
}

/// The index to give `listed_axes` for an op that has its axes only in the attribute.
pub(super) const NO_AXES_INPUT: usize = usize::MAX;

/// The axes that the input at `index` or the attribute `axes` lists. Without either, they are the first `count`.
pub(super) fn listed_axes(call: &Call, index: usize, count: usize, rank: usize) -> Step<Order> {
    let axes = call.numbers("axes", index)?.unwrap_or_else(|| (0..count.min(rank + 1) as i64).collect());
    if axes.len() != count {
        return fail(format!("it has {} axes, but values for {count}", axes.len()));
    }
    Ok(resolve_distinct_dims(&axes, rank)?)
}

/// Integers that older opsets have in an attribute, and newer ones in an input.
pub(super) fn integers(call: &Call, attribute: &str, index: usize) -> Step<Rc<[Element]>> {
    if call.has_input(index) {
        return call.list(index);
    }
    let values = needed(attribute, call.ints(attribute)?)?;
    call.cx.budget.charge(values.len() as u64)?;
    Ok(values.iter().map(|&value| Element::int(value)).collect())
}

/// Requires an input that is given to have exactly one element.
pub(super) fn require_one_element(call: &mut Call, what: &str, index: usize) -> Step<()> {
    let Some(tensor) = call.known(index) else { return Ok(()) };
    let is_single = Condition::try_all(tensor.shape.iter().map(|size| Condition::is(size, 1)))?;
    Ok(call.require(is_single, || format!("{what} has the shape {}, but needs one element", listed(&tensor.shape)))?)
}

/// Requires an input that is given to be a scalar, or a vector of one element.
pub(super) fn require_scalar(call: &mut Call, what: &str, index: usize) -> Step<()> {
    match call.known(index) {
        Some(tensor) if tensor.rank() > 1 => Err(wrong_rank(tensor, "at most 1 dimension")),
        _ => require_one_element(call, what, index),
    }
}

/// Requires an input that is given to have one dimension.
pub(super) fn require_vector(call: &Call, index: usize) -> Step<()> {
    if let Some(tensor) = call.known(index) {
        dims::<1>(tensor)?;
    }
    Ok(())
}

/// The shape that an input lists.
pub(super) fn listed_shape(call: &mut Call, index: usize) -> Step<Dims> {
    require_vector(call, index)?;
    let elements = call.list(index)?;
    check_rank(elements.len())?;
    Ok(elements.iter().map(|element| call.size_from("a size", element)).collect::<Result<_>>()?)
}

/// The size that a scalar input gives. A float is cut to an integer.
pub(super) fn scalar_size(call: &mut Call, what: &str, index: usize) -> Step<Size> {
    let element = scalar::cast(call, &call.scalar(index)?, Dtype::Int64)?;
    Ok(call.size_from(what, &element)?)
}
