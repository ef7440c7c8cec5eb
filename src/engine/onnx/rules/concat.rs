//! Joining tensors.

use std::rc::Rc;

use super::branch::holds_at_large_sizes;
use super::operands::are_filled;
use crate::engine::context::either;
use crate::engine::error::Result;
use crate::engine::graph::ranges::Span;
use crate::engine::onnx::call::{Call, Outputs, Step, needed, one, unknown};
use crate::engine::onnx::derivation::Operation;
use crate::engine::onnx::element::{Element, is_index};
use crate::engine::onnx::periodic::straightened;
use crate::engine::onnx::scalar::or_unknown;
use crate::engine::onnx::value::{Tensor, listable, span_of};
use crate::engine::shape::{can_join, cannot_join};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::resolve_dim;

pub(super) fn concat(call: &mut Call) -> Step<Outputs> {
    let result = joined(call, &call.inputs_from(0)?, needed("axis", call.int("axis")?)?)?;
    call.mark_checked();
    one(result)
}

/// The tensors, of which there is at least one, joined along an axis.
pub(super) fn joined(call: &mut Call, tensors: &[&Rc<Tensor>], axis: i64) -> Step<Tensor> {
    let first = tensors[0];
    let axis = resolve_dim(axis, first.rank())?;
    if let Some(other) = tensors.iter().find(|other| other.rank() != first.rank()) {
        let is_one_empty = !are_filled(first.shape.iter().chain(&other.shape))?;
        call.require_or(is_one_empty, || cannot_join(&first.shape, &other.shape, axis))?;
        return unknown("it joins an empty tensor to one of another rank");
    }
    Ok(joined_of_one_rank(call, tensors, axis)?)
}

fn joined_of_one_rank(call: &mut Call, tensors: &[&Rc<Tensor>], axis: usize) -> Result<Tensor> {
    let first = tensors[0];
    let length = tensors.iter().try_fold(Size::ZERO, |sum, tensor| call.cx.add(&sum, &tensor.shape[axis]))?;
    let length = straightened(call.cx, &length).unwrap_or(length);
    let agrees = |other: &&Rc<Tensor>| (0..first.rank()).all(|dim| dim == axis || other.shape[dim] == first.shape[dim]);
    if !tensors.iter().all(agrees) {
        return joined_unlike(call, tensors, axis, length);
    }
    let result = first.resized(axis, length);
    let is_partly_listed = tensors.iter().any(|tensor| tensor.elements().is_some());
    if let Some(counts) = listable(result.dtype, &result.shape).filter(|_| is_partly_listed)
        && let Some(widths) = tensors.iter().map(|x| listable(x.dtype, &x.shape[axis..])).collect::<Option<Vec<_>>>()
    {
        let mut elements = Vec::with_capacity(counts.iter().product());
        call.cx.budget.charge((counts[..axis].iter().product::<usize>() * tensors.len()) as u64)?;
        for row in 0..counts[..axis].iter().product() {
            for (tensor, width) in tensors.iter().zip(widths.iter().map(|counts| counts.iter().product::<usize>())) {
                match tensor.elements() {
                    Some(all) => elements.extend_from_slice(&all[row * width..][..width]),
                    None => elements
                        .extend(std::iter::repeat_n(tensor.uniform().cloned().unwrap_or(Element::Unknown), width)),
                }
            }
        }
        return Ok(result.holding(elements));
    }
    with_spans(call, tensors, axis, result)
}

/// The runtime does not compare the sizes of an empty tensor, and takes those of one that has elements.
fn joined_unlike(call: &mut Call, tensors: &[&Rc<Tensor>], axis: usize, length: Size) -> Result<Tensor> {
    // A cache comes before the new tokens, and must not be assumed to have any.
    let mut model = None;
    let mut candidates = Vec::new();
    for tensor in tensors.iter().rev().filter(|tensor| !tensor.shape.contains(&Size::ZERO)) {
        let is_filled =
            tensor.shape.iter().try_fold(true, |all, size| Ok(all && call.is_filled(size)?) as Result<_>)?;
        candidates.push((tensor, is_filled));
    }
    candidates.sort_by_key(|&(_, is_filled)| !is_filled);
    for (tensor, _) in candidates {
        let mut sizes = tensor.shape.iter();
        if holds_at_large_sizes(&are_filled(&tensor.shape)?)?
            && sizes.try_fold(true, |all, size| Ok(all && call.assume_positive(size)?) as Result<bool>)?
        {
            model = Some(tensor);
            break;
        }
    }
    let Some(model) = model else { return joined_maybe_empty(call, tensors, axis, length) };
    for other in tensors {
        let fits = can_join(&model.shape, &other.shape, axis)?.or(Condition::is(&other.shape[axis], 0)?);
        let across = other.resized(axis, Size::ONE).shape;
        call.require_unless_empty(&across, fits, || cannot_join(&other.shape, &model.shape, axis))?;
    }
    Ok(model.resized(axis, length))
}

/// Where no tensor is sure to have elements, the sizes are those of the first that has any, or else of the first of all.
fn joined_maybe_empty(call: &mut Call, tensors: &[&Rc<Tensor>], axis: usize, length: Size) -> Result<Tensor> {
    let mut result = tensors[0].resized(axis, length);
    if tensors.iter().flat_map(|tensor| &tensor.shape).any(|size| call.state.is_on_data(size)) {
        return joined_on_data(call, tensors, axis, result);
    }
    for tensor in tensors.iter().rev() {
        let is_filled = are_filled(&tensor.shape)?;
        for dim in (0..result.rank()).filter(|&dim| dim != axis) {
            result.shape[dim] = either(call.cx, &is_filled, &tensor.shape[dim], &result.shape[dim])?;
        }
    }
    for other in &tensors[1..] {
        let fits = can_join(&result.shape, &other.shape, axis)?.or(!are_filled(&other.shape)?);
        call.require_or(fits, || cannot_join(&tensors[0].shape, &other.shape, axis))?;
    }
    Ok(result)
}

/// Where the data decides which have elements, a size in which they differ is any up to the largest.
fn joined_on_data(call: &mut Call, tensors: &[&Rc<Tensor>], axis: usize, mut result: Tensor) -> Result<Tensor> {
    if let [first, second] = tensors {
        let are_compared = are_filled(first.shape.iter().chain(&second.shape))?;
        let fits = can_join(&first.shape, &second.shape, axis)?.or(!are_compared);
        call.require_or(fits, || cannot_join(&first.shape, &second.shape, axis))?;
    } else {
        let agree = tensors.iter().map(|other| can_join(&tensors[0].shape, &other.shape, axis));
        call.leave_unchecked_unless(Condition::try_all(agree)?, "the sizes that it joins may differ")?;
    }
    for dim in (0..result.rank()).filter(|&dim| dim != axis) {
        if tensors.iter().any(|other| other.shape[dim] != result.shape[dim]) {
            let most = tensors.iter().try_fold(Size::ZERO, |most, other| call.cx.max(&most, &other.shape[dim]))?;
            result.shape[dim] = call.data_size(Some(&most))?;
        }
    }
    Ok(result)
}

/// The span of all the tensors. The ends of one that may be empty are no elements, so then there is none.
fn joined_span(call: &Call, tensors: &[&Rc<Tensor>], shape: &[Size]) -> Result<Option<Span>> {
    let mut ends = Vec::new();
    for tensor in tensors {
        match tensor.span(call.cx)? {
            Some(span) if call.is_positive(&call.cx.product(&tensor.shape)?)? => {
                ends.extend([span.least, span.greatest].map(Element::Int))
            }
            _ => return Ok(None),
        }
    }
    Ok(span_of(call.cx, &ends, shape)?.map(|span| Span { step: None, ..span }))
}

/// Keeps the span of index tensors, and that of each coordinate where they are stacked on their last axis.
fn with_spans(call: &Call, tensors: &[&Rc<Tensor>], axis: usize, result: Tensor) -> Result<Tensor> {
    let is_stack = axis + 1 == result.rank() && tensors.iter().all(|tensor| tensor.shape[axis] == Size::ONE);
    if !is_index(result.dtype) {
        return Ok(result);
    } else if !is_stack {
        return Ok(result.clone().spanning(or_unknown(joined_span(call, tensors, &result.shape))?));
    }
    Ok(result.derived(Operation::Stacked { axis_from_end: 0 }, tensors.iter().map(|&tensor| tensor.clone()).collect()))
}
