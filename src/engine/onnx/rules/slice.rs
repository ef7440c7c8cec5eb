//! `Slice`, and the elements of a part of a tensor.

use smallvec::SmallVec;

use super::create::ramp;
use super::operands::{integers, listed_axes, require_vector};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::ranges::axis_bit;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one};
use crate::engine::onnx::value::{Tensor, listable, positions, strides};
use crate::engine::shape::{from_start, slice_range};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::indices;

/// No dimension is this long, so an index past it means "to the end".
const FAR: i64 = 1 << 62;

/// Takes `count` elements along one axis, from the index `first` on and `step` apart.
pub(super) fn taken(cx: &Context, x: &Tensor, axis: usize, first: &Size, step: i64, count: Size) -> Result<Tensor> {
    let result = x.resized(axis, count);
    if let Some(element) = x.uniform() {
        return Ok(result.filled(element.clone()));
    }
    if let (Some((elements, from)), Some(to), Some(first)) =
        (x.listed(), listable(x.dtype, &result.shape), first.as_int())
    {
        let strides = strides(&from);
        let mut axes: SmallVec<[_; 8]> =
            to.iter().zip(&strides).map(|(&count, stride)| (count, stride.cast_signed())).collect();
        // With a single element the step is never taken, and it may be too large to multiply by.
        axes[axis].1 *= if to[axis] > 1 { step as isize } else { 0 };
        return Ok(
            result.holding(positions(first.max(0) as usize * strides[axis], &axes).map(|at| elements[at].clone()))
        );
    }
    let Some(span) = x.span(cx)? else { return Ok(result) };
    match span.as_ramp() {
        _ if span.axes & axis_bit(axis, x.rank()) == 0 => Ok(result.spanning(Some(span))),
        Some((start, gap)) if gap.checked_mul(step).is_some() => {
            ramp(cx, result, axis, cx.add(start, &cx.mul(first, &gap.into())?)?, gap * step)
        }
        _ => Ok(result),
    }
}

/// The first index and the number of elements of a slice along one axis. The ends are clamped as in ONNX Runtime.
fn slice_axis(cx: &Context, size: &Size, start: &Size, end: &Size, step: i64) -> Result<(Size, Size)> {
    // The runtime reads the greatest int64 or int32 as "to the end", whichever way the slice runs.
    let is_open = matches!(end.as_int(), Some(i64::MAX | 0x7fff_ffff));
    let within_reach = |index: &Size| match index.as_int() {
        Some(FAR..) => size.clone(),
        Some(index) if index <= -FAR => size.complement(),
        _ => index.clone(),
    };
    let (first, length) = if step > 0 {
        let end = if is_open { None } else { Some(within_reach(end)) };
        slice_range(cx, size, Some(&within_reach(start)), end.as_ref())?
    } else {
        let last = cx.sub(size, &Size::ONE)?;
        let clamped = |index: &Size, least: i64| {
            cx.min(&cx.max(&from_start(cx, &within_reach(index), size)?, &least.into())?, &last)
        };
        let first = clamped(start, 0)?;
        let stop = if is_open { (-1).into() } else { clamped(end, -1)? };
        let length = cx.max(&cx.sub(&first, &stop)?, &Size::ZERO)?;
        (first, length)
    };
    Ok((first, if step.abs() == 1 { length } else { cx.ceiling(&length, &step.abs().into())? }))
}

pub(super) fn slice(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let starts = integers(call, "starts", 1)?;
    let ends = integers(call, "ends", 2)?;
    let steps = if call.has_input(4) { Some(call.list(4)?) } else { None };
    // An empty list of steps counts as none.
    let steps = steps.filter(|steps| !steps.is_empty());
    if ends.len() != starts.len() || steps.as_ref().is_some_and(|steps| steps.len() != starts.len()) {
        return fail("its starts, ends and steps differ in length");
    }
    if x.rank() == 0 {
        return fail("a scalar cannot be sliced");
    }
    (1..=4).try_for_each(|index| require_vector(call, index))?;
    let mut result = Tensor::clone(x);
    for (index, axis) in indices(&listed_axes(call, 3, starts.len(), x.rank())?).enumerate() {
        let size = &x.shape[axis];
        let step = match &steps {
            Some(steps) => steps[index].size(),
            None => Some(&Size::ONE),
        };
        result = match (starts[index].size().zip(ends[index].size()), step, step.and_then(Size::as_int)) {
            (.., Some(0)) => return fail("a step is 0"),
            (Some((start, end)), _, Some(step)) => {
                let step = step.clamp(-FAR, FAR);
                match slice_axis(call.cx, size, start, end, step)? {
                    // The slice takes the whole axis.
                    (_, count) if step == 1 && count == *size => result,
                    (first, count) => taken(call.cx, &result, axis, &first, step, count)?,
                }
            }
            // With a step that is a symbol, the size is known but the elements are not.
            (Some((start, end)), Some(step), _) if call.assume_positive(step)? => {
                result.resized(axis, call.cx.ceiling(&slice_axis(call.cx, size, start, end, 1)?.1, step)?)
            }
            (_, step, _) => {
                let is_nonzero = match step {
                    Some(step) => !Condition::is(step, 0)?,
                    None => false.into(),
                };
                call.leave_unchecked_unless(is_nonzero, "its step could not be followed, and may be 0")?;
                result.resized(axis, call.data_size(Some(size))?)
            }
        };
    }
    call.mark_checked();
    one(result)
}
