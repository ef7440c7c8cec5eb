//! `Concat`, and the joining that `ConcatFromSequence` and `QLinearConcat` share with it.

use std::rc::Rc;

use super::branch::holds_at_large_sizes;
use super::operands::are_nonempty;
use crate::engine::context::either;
use crate::engine::error::Result;
use crate::engine::graph::ranges::Span;
use crate::engine::onnx::call::{Call, Outputs, Step, needed, one, unknown};
use crate::engine::onnx::derivation::Operation;
use crate::engine::onnx::element::{Element, is_index};
use crate::engine::onnx::model::ValueId;
use crate::engine::onnx::periodic::straightened;
use crate::engine::onnx::scalar::or_unknown;
use crate::engine::onnx::value::{Tensor, listable, span_of};
use crate::engine::shape::{can_join, cannot_join};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::resolve_dim;

pub(super) fn concat(call: &mut Call) -> Step<Outputs> {
    let (tensors, axis) = (call.inputs_from(0)?, needed("axis", call.int("axis")?)?);
    let result = joined(call, &tensors, axis)?;
    let axis = resolve_dim(axis, result.rank())?;
    // The kernel ignores the sizes of an empty tensor, but the runtime compares those that it knows when it loads.
    if fixed_sizes_differ(&tensors, axis) && fixed_sizes_differ(&known_at_loading(call, &tensors)?, axis) {
        call.leave_unchecked("it joins tensors whose fixed sizes differ, so the model may not load")?;
    }
    call.mark_checked();
    one(result)
}

/// Whether two of the tensors, which are of one rank, have different numbers as their sizes on another axis.
fn fixed_sizes_differ(tensors: &[&Rc<Tensor>], axis: usize) -> bool {
    let rank = tensors.first().map_or(0, |first| first.rank());
    (0..rank).filter(|&dim| dim != axis).any(|dim| {
        let mut fixed = tensors.iter().filter_map(|tensor| tensor.shape[dim].as_int());
        fixed.next().is_some_and(|first| fixed.any(|other| other != first))
    })
}

/// The inputs whose sizes the runtime's own inference may know. It knows none where a shape or the bounds of a slice
/// are computed, nor those of a slice of such a tensor.
fn known_at_loading<'t>(call: &Call, tensors: &[&'t Rc<Tensor>]) -> Result<Vec<&'t Rc<Tensor>>> {
    let state = &*call.state;
    let nodes = &state.model.graph.nodes;
    call.cx.budget.charge((nodes.len() * tensors.len()) as u64)?;
    let is_computed = |&id: &ValueId| state.is_constant(id) == Some(false);
    let is_unknown = |id: &ValueId| {
        let mut value = Some(id);
        for node in nodes.iter().rev() {
            if node.outputs.first() != value {
                continue;
            }
            if matches!(node.op, "Expand" | "Reshape" | "Slice") && node.inputs.iter().skip(1).any(is_computed) {
                return true;
            }
            if node.op != "Slice" {
                break;
            }
            value = node.inputs.first();
        }
        false
    };
    Ok(call.node.inputs.iter().zip(tensors).filter(|(id, _)| !is_unknown(id)).map(|(_, &tensor)| tensor).collect())
}

/// The tensors, of which there is at least one, joined along an axis.
pub(super) fn joined(call: &mut Call, tensors: &[&Rc<Tensor>], axis: i64) -> Step<Tensor> {
    let first = tensors[0];
    let axis = resolve_dim(axis, first.rank())?;
    if let Some(other) = tensors.iter().find(|other| other.rank() != first.rank()) {
        let is_one_empty = !are_nonempty(first.shape.iter().chain(&other.shape))?;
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
    match joined_elements(call, tensors, axis, &result)? {
        Some(elements) => Ok(result.holding(elements)),
        None => with_spans(call, tensors, axis, result),
    }
}

/// The result's elements, if it is small enough to list and one of the tensors is listed.
fn joined_elements(call: &Call, tensors: &[&Rc<Tensor>], axis: usize, result: &Tensor) -> Result<Option<Vec<Element>>> {
    if tensors.iter().all(|tensor| tensor.elements().is_none()) {
        return Ok(None);
    }
    let Some(counts) = listable(result.dtype, &result.shape) else { return Ok(None) };
    // The axes before `axis` count the rows. Each tensor adds a run of its elements to every row.
    let run_length = |x: &&Rc<Tensor>| Some(listable(x.dtype, &x.shape[axis..])?.iter().product::<usize>());
    let Some(run_lengths) = tensors.iter().map(run_length).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let rows: usize = counts[..axis].iter().product();
    call.cx.budget.charge((rows * tensors.len()) as u64)?;
    let mut elements = Vec::with_capacity(counts.iter().product());
    for row in 0..rows {
        for (tensor, &length) in tensors.iter().zip(&run_lengths) {
            if let Some(listed) = tensor.elements() {
                elements.extend_from_slice(&listed[row * length..][..length]);
            } else {
                let element = tensor.uniform().cloned().unwrap_or(Element::Unknown);
                elements.extend(std::iter::repeat_n(element, length));
            }
        }
    }
    Ok(Some(elements))
}

/// Joins tensors whose sizes on the other axes are not plainly equal. The runtime ignores the sizes of an empty tensor,
/// and takes the result's sizes from a tensor that has elements.
fn joined_unlike(call: &mut Call, tensors: &[&Rc<Tensor>], axis: usize, length: Size) -> Result<Tensor> {
    let Some(reference) = assume_one_has_elements(call, tensors)? else {
        return joined_maybe_empty(call, tensors, axis, length);
    };
    for other in tensors {
        let fits = can_join(&reference.shape, &other.shape, axis)?.or(Condition::is(&other.shape[axis], 0)?);
        let across = other.resized(axis, Size::ONE).shape;
        call.require_unless_empty(&across, fits, || cannot_join(&other.shape, &reference.shape, axis))?;
    }
    Ok(reference.resized(axis, length))
}

/// Picks the tensor that is the most likely to have elements, and assumes that it has.
fn assume_one_has_elements<'t>(call: &mut Call, tensors: &[&'t Rc<Tensor>]) -> Result<Option<&'t Rc<Tensor>>> {
    let mut candidates = Vec::new();
    // Later tensors are preferred, since a cache comes before the new tokens and is empty on the first step.
    for &tensor in tensors.iter().rev().filter(|tensor| !tensor.shape.contains(&Size::ZERO)) {
        let mut is_likely = true;
        for size in &tensor.shape {
            is_likely = is_likely && call.is_positive_with_inputs(size)?;
        }
        candidates.push((tensor, is_likely));
    }
    candidates.sort_by_key(|&(_, is_likely)| !is_likely);
    for (tensor, _) in candidates {
        if holds_at_large_sizes(&are_nonempty(&tensor.shape)?)? && call.assume_all_positive(&tensor.shape)? {
            return Ok(Some(tensor));
        }
    }
    Ok(None)
}

/// Joins tensors that may all be empty. The result has the sizes of the first tensor with elements, or of the very
/// first if none has any.
fn joined_maybe_empty(call: &mut Call, tensors: &[&Rc<Tensor>], axis: usize, length: Size) -> Result<Tensor> {
    let mut result = tensors[0].resized(axis, length);
    if tensors.iter().flat_map(|tensor| &tensor.shape).any(|size| call.state.is_on_data(size)) {
        return joined_on_data(call, tensors, axis, result);
    }
    for tensor in tensors.iter().rev() {
        let has_elements = are_nonempty(&tensor.shape)?;
        for dim in (0..result.rank()).filter(|&dim| dim != axis) {
            result.shape[dim] = either(call.cx, &has_elements, &tensor.shape[dim], &result.shape[dim])?;
        }
    }
    for other in &tensors[1..] {
        let fits = can_join(&result.shape, &other.shape, axis)?.or(!are_nonempty(&other.shape)?);
        call.require_or(fits, || cannot_join(&tensors[0].shape, &other.shape, axis))?;
    }
    Ok(result)
}

/// Joins tensors where the data decides which are empty. Where their sizes differ, the result's is a new size from the
/// data, bounded by the largest.
fn joined_on_data(call: &mut Call, tensors: &[&Rc<Tensor>], axis: usize, mut result: Tensor) -> Result<Tensor> {
    if let [first, second] = tensors {
        let are_compared = are_nonempty(first.shape.iter().chain(&second.shape))?;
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
