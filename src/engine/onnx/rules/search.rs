//! Ops that select elements by their values, so that most of their sizes depend on data.

use super::create::ramp;
use super::operands::are_nonempty;
use super::value_range::require_values;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, needed, one, several};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

pub(super) fn top_k(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axis = call.axis_or(-1, x.rank())?;
    let k = if call.has_input(1) { call.scalar(1)? } else { Element::int(needed("k", call.int("k")?)?) };
    call.require_shape("k", 1, &[&Size::ONE])?;
    let k = if k.size().is_some() {
        let k = call.size_from("k", &k)?;
        call.require_at_least("the size to take the top of", &x.shape[axis], &k)?;
        k
    } else {
        require_values(call, call.input(1)?, &Size::ZERO, &x.shape[axis], &[])?;
        call.data_size(Some(&x.shape[axis]))?
    };
    call.mark_checked();
    let values = x.resized(axis, k);
    let indices = Tensor::new(Dtype::Int64, values.shape.clone());
    several([values, indices])
}

fn count_nonzero(elements: &[Element]) -> Option<Size> {
    let count = elements.iter().map(|element| Some(usize::from(element.as_number()? != 0.0))).sum::<Option<_>>();
    count.map(Size::count)
}

pub(super) fn nonzero(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let rank = Size::count(x.rank().max(1));
    let all = call.cx.product(&x.shape)?;
    call.mark_checked();
    // Before opset 11 there was no `Range`, and exporters wrote one as `NonZero` of a tensor of ones.
    if x.uniform().and_then(Element::as_number).is_some_and(|value| value != 0.0) {
        let result = Tensor::of(Dtype::Int64, [&rank, &all]);
        return one(if x.rank() == 1 { ramp(call.cx, result, 1, Size::ZERO, 1)? } else { result });
    }
    let count = match x.elements().and_then(count_nonzero) {
        Some(count) => count,
        None => call.data_size(Some(&all))?,
    };
    one(Tensor::of(Dtype::Int64, [&rank, &count]))
}

/// The input and its axis. With no attribute `axis`, the input is flattened.
fn along_axis(call: &Call) -> Step<(Tensor, usize)> {
    let x = call.input(0)?;
    match call.int("axis")? {
        Some(_) => Ok((Tensor::new(x.dtype, x.shape.clone()), call.axis_or(0, x.rank())?)),
        None => Ok((Tensor::of(x.dtype, [&call.cx.product(&x.shape)?]), 0)),
    }
}

pub(super) fn compress(call: &mut Call) -> Step<Outputs> {
    let (x, axis) = along_axis(call)?;
    let mask = call.input(1)?;
    if call.input(0)?.rank() > 0 {
        call.mark_checked();
    }
    let most = call.cx.min(&x.shape[axis], &call.cx.product(&mask.shape)?)?;
    // The kernel ignores the part of the mask that is longer than the axis.
    let read = mask.elements().zip(most.as_int()).and_then(|(mask, count)| mask.get(..usize::try_from(count).ok()?));
    let count = match read.and_then(count_nonzero) {
        Some(count) => count,
        None => call.data_size(Some(&most))?,
    };
    one(x.resized(axis, count))
}

pub(super) fn unique(call: &mut Call) -> Step<Outputs> {
    let (x, axis) = along_axis(call)?;
    let others = x.shape.iter().enumerate().filter(|(other, _)| *other != axis).map(|(_, size)| size);
    let can_compare = are_nonempty(others)?.or(Condition::is(&x.shape[axis], 0)?);
    call.leave_unchecked_unless(can_compare, "it may crash when the slices that it compares are empty")?;
    call.mark_checked();
    let count = call.data_size(Some(&x.shape[axis]))?;
    let least = call.cx.min(&x.shape[axis], &Size::ONE)?;
    if let Some(count) = call.state.data_sizes.get_mut(&count) {
        count.least = least;
    }
    let indices = |size| Tensor::of(Dtype::Int64, [size]);
    several([x.resized(axis, count.clone()), indices(&count), indices(&x.shape[axis]), indices(&count)])
}

pub(super) fn non_max_suppression(call: &mut Call) -> Step<Outputs> {
    let [batch, classes, boxes] = dims(call.input(1)?)?;
    call.require_shape("the boxes", 0, &[batch, boxes, &4.into()])?;
    if let Some(threshold) = call.optional(3)? {
        match call.scalar(3)?.as_number() {
            Some(0.0..=1.0) => {}
            Some(number) => return fail(format!("its iou_threshold is {number}, but must be from 0 to 1")),
            None => call.leave_unchecked_unless(
                !are_nonempty(&threshold.shape)?,
                "its iou_threshold is not a fixed number, and must be from 0 to 1",
            )?,
        }
    }
    call.mark_checked();
    let most_per_class = if call.has_input(2) { call.scalar(2)? } else { Element::int(0) };
    let per_class = match most_per_class {
        Element::Int(most) if most.as_int().is_none_or(|most| most < i32::MAX.into()) => {
            call.cx.min(boxes, &call.cx.max(&most, &Size::ZERO)?)?
        }
        _ => boxes.clone(),
    };
    let count = call.data_size(Some(&call.cx.product([batch, classes, &per_class])?))?;
    one(Tensor::of(Dtype::Int64, [&count, &3.into()]))
}
