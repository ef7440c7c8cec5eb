//! Ops that pad a tensor, or crop it by negative padding.

use super::operands::{
    NO_AXES_INPUT, are_nonempty, integers, listed_axes, require_any_shape, require_one_element, require_vector,
};
use super::vectors;
use crate::engine::error::{Error, Result};
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::indices;

pub(super) fn pad(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let pads = integers(call, "pads", 1)?;
    if pads.len() % 2 != 0 || (!call.has_input(3) && pads.len() != 2 * x.rank()) {
        return fail(format!("it has {} pads, but needs two for each axis", pads.len()));
    }
    if x.rank() == 0 {
        return fail("a scalar cannot be padded");
    }
    let count = Size::count(pads.len());
    require_any_shape(call, "the list of pads", 1, &[&[&count], &[&Size::ONE, &count]])?;
    require_vector(call, 3)?;
    require_one_element(call, "the value to pad with", 2)?;
    let (before, after) = pads.split_at(pads.len() / 2);
    let mut result = Tensor::new(x.dtype, x.shape.clone());
    let mut known_pads = Vec::new();
    for (index, axis) in indices(&listed_axes(call, 3, before.len(), x.rank())?).enumerate() {
        result.shape[axis] = match before[index].size().zip(after[index].size()) {
            Some((before, after)) if *before == Size::ZERO && *after == Size::ZERO => continue,
            Some((before, after)) => {
                known_pads.push((axis, before, after));
                let padded = call.cx.add(&x.shape[axis], &call.cx.add(before, after)?)?;
                call.size_from("a padded size", &Element::Int(padded))?
            }
            None => call.size_from("a padded size", &Element::Unknown)?,
        };
    }
    let mode = call.text_or("mode", "constant")?;
    if mode == "wrap" {
        let is_filled = are_nonempty(&x.shape)?;
        call.require(is_filled, || "an empty tensor cannot be wrapped".into())?;
    }
    if mode != "constant" {
        for (axis, before, after) in known_pads {
            require_elements_to_copy(call, x, axis, [before, after], mode == "reflect")?;
        }
    }
    call.mark_checked();
    one(vectors::holding(result, || vectors::padded(call, &pads)))
}

/// Every mode but `constant` pads an axis with copies of its own elements, so enough must be left after cropping.
fn require_elements_to_copy(
    call: &mut Call,
    x: &Tensor,
    axis: usize,
    [before, after]: [&Size; 2],
    reflects: bool,
) -> Result<()> {
    let size = &x.shape[axis];
    let added = call.cx.add(before, after)?;
    let stays_empty = Condition::at_least(&Size::ZERO, &added)?;
    call.require(Condition::at_least(size, &Size::ONE)?.or(stays_empty), || {
        "an empty axis has nothing to pad with".into()
    })?;
    let cropped = call.cx.add(&call.cx.min(before, &Size::ZERO)?, &call.cx.min(after, &Size::ZERO)?)?;
    let left = call.cx.add(size, &cropped)?;
    let widest = if reflects { call.cx.max(&call.cx.max(before, after)?, &Size::ZERO)? } else { Size::ZERO };
    call.require_unless_empty(&x.shape, Condition::greater(&left, &widest)?, || {
        if reflects {
            Error::argument(format!("a size of {left} is too short to reflect {widest} elements"))
        } else {
            Error::argument("cropping leaves nothing to pad with")
        }
    })
}

pub(super) fn center_crop_pad(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let sizes = call.list(1)?;
    let mut shape = x.shape.clone();
    for (axis, size) in indices(&listed_axes(call, NO_AXES_INPUT, sizes.len(), x.rank())?).zip(sizes.iter()) {
        shape[axis] = call.size_from("a size", size)?;
    }
    if call.input(1)?.rank() == 1 {
        call.mark_checked();
    }
    one(Tensor::new(x.dtype, shape))
}
