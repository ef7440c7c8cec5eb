//! Ops that take part of a tensor.

use smallvec::SmallVec;

use super::create::{ramp, require_vector};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::ranges::axis_bit;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, needed, one, several};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Contents, Tensor, listable, positions, strides};
use crate::engine::shape::{from_start, slice_range};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Order, indices, resolve_distinct_dims};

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

/// The axes that an input or an attribute lists, or else the first `count`.
pub(super) fn listed_axes(call: &Call, index: usize, count: usize, rank: usize) -> Step<Order> {
    let axes = call.numbers("axes", index)?.unwrap_or_else(|| (0..count.min(rank + 1) as i64).collect());
    if axes.len() != count {
        return fail(format!("it has {} axes, but values for {count}", axes.len()));
    }
    Ok(resolve_distinct_dims(&axes, rank)?)
}

/// Integers that older opsets have in an attribute, and newer ones in an input.
pub(super) fn integers(call: &Call, attribute: &str, index: usize) -> Step<std::rc::Rc<[Element]>> {
    if call.has_input(index) {
        return call.list(index);
    }
    let values = needed(attribute, call.ints(attribute)?)?;
    call.cx.budget.charge(values.len() as u64)?;
    Ok(values.iter().map(|&value| Element::int(value)).collect())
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

/// The pieces of these lengths, which must add up to the axis.
pub(super) fn pieces(call: &mut Call, x: &Tensor, axis: usize, lengths: &[Element]) -> Step<Vec<Tensor>> {
    let mut pieces = Vec::new();
    let mut first = Size::ZERO;
    for length in lengths {
        call.cx.budget.charge(16)?;
        let length = match length {
            Element::Int(_) => call.size_from("the length of a piece", length)?,
            _ => call.data_size(Some(&x.shape[axis]))?,
        };
        let end = call.cx.add(&first, &length)?;
        pieces.push((std::mem::replace(&mut first, end), length));
    }
    call.require_equal("the sum of the pieces", &first, &x.shape[axis])?;
    // With a symbol among the lengths, nothing yet shows that the others stay inside the listed elements.
    let is_followed = first.as_int().is_some() && pieces.iter().all(|(_, length)| length.as_int().is_some());
    let piece = |(first, length)| match x.contents {
        Contents::Elements(_) if !is_followed => Ok(x.resized(axis, length)),
        _ => taken(call.cx, x, axis, &first, 1, length),
    };
    Ok(pieces.into_iter().map(piece).collect::<Result<_>>()?)
}

pub(super) fn split(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let count = call.node.outputs.len();
    let axis = call.axis_or(0, x.rank())?;
    require_vector(call, 1)?;
    // The runtime reads -1 as no number.
    let stated = call.int("num_outputs")?.filter(|&stated| stated != -1);
    if let Some(stated) = stated.filter(|&stated| usize::try_from(stated) != Ok(count)) {
        return fail(format!("it has {count} outputs, but its num_outputs is {stated}"));
    }
    let is_listed = call.has_input(1) || call.attribute("split").is_some();
    let listed = is_listed.then(|| integers(call, "split", 1)).transpose()?.filter(|lengths| !lengths.is_empty());
    let size = &x.shape[axis];
    let parts = Size::count(count.max(1));
    let lengths = match listed {
        Some(lengths) => lengths.to_vec(),
        None if stated.is_some() => {
            let each = call.cx.ceiling(size, &parts)?;
            let last = call.cx.sub(size, &call.cx.mul(&each, &call.cx.sub(&parts, &Size::ONE)?)?)?;
            std::iter::repeat_n(each, count.saturating_sub(1)).chain([last]).map(Element::Int).collect()
        }
        None => vec![Element::Int(call.divide_evenly("the size to split", size, &parts)?); count],
    };
    if lengths.len() != count {
        return fail(format!("it has {count} outputs, but {} lengths", lengths.len()));
    }
    call.mark_checked();
    several(pieces(call, x, axis, &lengths)?)
}
