//! Broadcasting of shapes, and of the contents that go with them.

use std::slice::from_ref;

use smallvec::SmallVec;

use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::onnx::call::Call;
use crate::engine::onnx::element::Element;
use crate::engine::onnx::unchecked::ON_DATA;
use crate::engine::onnx::value::{Counts, Tensor, broadcast_axes, listable, positions};
use crate::engine::shape;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dims;

/// The condition that each size of `shape` is the target's or is 1, with both shapes aligned at their last axis.
pub(super) fn broadcasts_to(shape: &[Size], target: &[Size]) -> Result<Condition> {
    let fits = |(own, size): (&Size, &Size)| Ok(Condition::equal(own, size)?.or(Condition::is(own, 1)?));
    Condition::try_all(shape.iter().rev().zip(target.iter().rev()).map(fits))
}

/// The shape that two shapes broadcast to. It requires that they do, unless the data decides a size.
pub(super) fn broadcast(call: &mut Call, left: &[Size], right: &[Size]) -> Result<Dims> {
    let mut left = Dims::from(left);
    let mut right = Dims::from(right);
    let mut needs_proof = false;
    for (a, b) in left.iter_mut().rev().zip(right.iter_mut().rev()) {
        if *a == Size::ONE {
            a.clone_from(b);
        } else if *b == Size::ONE {
            b.clone_from(a);
        } else if a != b && (call.state.is_on_data(a) || call.state.is_on_data(b)) {
            let either_fits = broadcasts_to(from_ref(a), from_ref(b))?.or(Condition::is(b, 1)?);
            call.leave_unchecked_unless(either_fits, ON_DATA)?;
            *a = broadcast_on_data(call, a, b)?;
            b.clone_from(a);
        } else {
            needs_proof |= a != b;
        }
    }
    if needs_proof {
        return shape::broadcast(call.cx, &left, &right);
    }
    Ok(if left.len() >= right.len() { left } else { right })
}

/// What two sizes broadcast to, if the data decides one of them and neither is the number 1.
///
/// The result is a new symbol, since an exact formula would grow at each node and no request could be checked by it.
fn broadcast_on_data(call: &mut Call, a: &Size, b: &Size) -> Result<Size> {
    if let Some(number) = [a, b].into_iter().find(|size| size.as_int().is_some()) {
        return Ok(number.clone());
    }
    let pair = (a.clone(), b.clone());
    if let Some(size) = call.state.joined_sizes.get(&pair) {
        return Ok(size.clone());
    }
    let size = call.data_size(Some(&call.cx.max(a, b)?))?;
    // Later nodes get the same symbol for the same pair, and for the result with either operand.
    for (first, second) in [pair, (a.clone(), size.clone()), (b.clone(), size.clone())] {
        call.state.joined_sizes.insert((second.clone(), first.clone()), size.clone());
        call.state.joined_sizes.insert((first, second), size.clone());
    }
    Ok(size)
}

/// The tensor, broadcast to a shape that it is known to broadcast to.
pub(super) fn expanded(cx: &Context, tensor: &Tensor, shape: Dims) -> Result<Tensor> {
    if shape == tensor.shape {
        return Ok(tensor.clone());
    }
    let result = Tensor::new(tensor.dtype, shape);
    Ok(match (tensor.uniform(), tensor.listed().zip(listable(result.dtype, &result.shape))) {
        (Some(element), _) => result.filled(element.clone()),
        (_, Some(((elements, from), to))) => {
            result.holding(positions(0, &broadcast_axes(&from, &to)).map(|at| elements[at].clone()))
        }
        _ if tensor.columns().is_some() && result.shape.last() == tensor.shape.last() => {
            result.with(tensor.contents.clone())
        }
        _ => {
            let span = tensor.span(cx)?.map(|span| span.broadcast(&tensor.shape, &result.shape));
            result.spanning(span)
        }
    })
}

/// Gives `result` the function of its operands' elements, if the elements are listed or are all equal.
pub(super) fn map_elements<const N: usize>(
    call: &mut Call,
    operands: [&Tensor; N],
    result: Tensor,
    mut function: impl FnMut(&mut Call, [&Element; N]) -> Result<Element>,
) -> Result<Tensor> {
    let uniform = operands.map(Tensor::uniform);
    if uniform.iter().all(Option::is_some) {
        return Ok(result.filled(function(call, uniform.map(|element| element.unwrap_or(&Element::Unknown)))?));
    }
    if operands[0].elements().is_none() && uniform[0].is_none() {
        return Ok(result);
    }
    let Some(counts) = listable(result.dtype, &result.shape) else { return Ok(result) };
    let count = counts.iter().product();
    call.cx.budget.charge(2 * count as u64)?;
    let spread = |(elements, from): (&'_ [Element], Counts)| -> SmallVec<[_; 8]> {
        positions(0, &broadcast_axes(&from, &counts)).map(|at| elements[at].clone()).collect()
    };
    let listed = operands.map(|operand| operand.listed().map(spread));
    let element = |operand: usize, at: usize| match &listed[operand] {
        Some(elements) => &elements[at],
        None => uniform[operand].unwrap_or(&Element::Unknown),
    };
    let elements = (0..count).map(|at| function(call, std::array::from_fn(|operand| element(operand, at))));
    let elements: Vec<_> = elements.collect::<Result<_>>()?;
    let is_blank = count > 0 && elements.iter().all(|element| *element == Element::Unknown);
    Ok(if is_blank { result } else { result.holding(elements) })
}
