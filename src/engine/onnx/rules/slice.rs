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

/// `count` elements along one axis, from `first` on in steps.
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
        // A step that is never taken may be of any size.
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

/// The first index and the count, by ONNX Runtime's clamping.
fn slice_axis(cx: &Context, size: &Size, start: &Size, end: &Size, step: i64) -> Result<(Size, Size)> {
    let is_open = matches!(end.as_int(), Some(i64::MAX | 0x7fff_ffff));
    let near = |index: &Size| match index.as_int() {
        Some(FAR..) => size.clone(),
        Some(index) if index <= -FAR => size.complement(),
        _ => index.clone(),
    };
    let (first, length) = if step > 0 {
        slice_range(cx, size, Some(&near(start)), (!is_open).then(|| near(end)).as_ref())?
    } else {
        let last = cx.sub(size, &Size::ONE)?;
        let clamped =
            |index: &Size, least: i64| cx.min(&cx.max(&from_start(cx, &near(index), size)?, &least.into())?, &last);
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
    let steps = call.has_input(4).then(|| call.list(4)).transpose()?.filter(|steps| !steps.is_empty());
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
        let step = steps.as_ref().map_or(Some(&Size::ONE), |steps| steps[index].size());
        result = match (starts[index].size().zip(ends[index].size()), step, step.and_then(Size::as_int)) {
            (.., Some(0)) => return fail("a step is 0"),
            (Some((start, end)), _, Some(step)) => {
                let step = step.clamp(-FAR, FAR);
                match slice_axis(call.cx, size, start, end, step)? {
                    (_, count) if step == 1 && count == *size => result,
                    (first, count) => taken(call.cx, &result, axis, &first, step, count)?,
                }
            }
            (Some((start, end)), Some(step), _) if call.assume_positive(step)? => {
                result.resized(axis, call.cx.ceiling(&slice_axis(call.cx, size, start, end, 1)?.1, step)?)
            }
            (_, step, _) => {
                let is_nonzero =
                    step.map_or(Ok(false.into()), |step| Condition::is(step, 0).map(|is_zero| !is_zero))?;
                call.leave_unchecked_unless(is_nonzero, "its step could not be followed, and may be 0")?;
                result.resized(axis, call.data_size(Some(size))?)
            }
        };
    }
    call.mark_checked();
    one(result)
}
