//! `Resize` and `Upsample`.

use super::operands::{NO_AXES_INPUT, has_shape, listed_axes, listed_shape};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::model::Attribute;
use crate::engine::onnx::scalar::{self, Arithmetic};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Order, indices};
use crate::engine::wording::listed;

const UNKNOWN_SCALE: &str = "a scale is not a fixed number, and may be one that it does not take";

/// What a resize does to one dimension.
#[derive(Clone)]
struct Scaling {
    /// The new size.
    size: Size,
    /// Where the scale is known to be 1.
    is_kept: Condition,
    /// Where the scale is known to be 1 or more.
    never_shrinks: Condition,
    /// Whether the scale is known, so that the two conditions are exact.
    is_known: bool,
}

impl Scaling {
    fn by_number(size: Size, scale: f64) -> Self {
        Self { size, is_kept: (scale == 1.0).into(), never_shrinks: (scale >= 1.0).into(), is_known: true }
    }

    fn by_unknown(size: Size) -> Self {
        Self { size, is_kept: false.into(), never_shrinks: false.into(), is_known: false }
    }
}

pub(super) fn resize(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let scales_at = if call.node.op == "Upsample" || call.opset() < 11 { 1 } else { 2 };
    let scales = match call.attribute("scales") {
        Some(Attribute::Floats(scales)) => {
            scales.iter().take(x.rank() + 1).map(|&scale| Element::Float(scale.into())).collect()
        }
        _ if call.has_input(scales_at) => call.list(scales_at)?,
        _ => [].into(),
    };
    let mut scalings: Vec<_> = x.shape.iter().map(|size| Scaling::by_number(size.clone(), 1.0)).collect();
    let sizes = if scales.is_empty() { listed_shape(call, 3)? } else { Dims::new() };
    let axes = resized_axes(call, scales.len() + sizes.len(), x.rank())?;
    if scales.is_empty() {
        for (axis, scaling) in indices(&axes).zip(to_sizes(call, x, &axes, &sizes)?) {
            scalings[axis] = scaling;
        }
    } else if call.has_input(3) {
        call.leave_unchecked("it has both scales and sizes")?;
    }
    for (axis, scale) in indices(&axes).zip(scales.iter()) {
        scalings[axis] = by_scale(call, &x.shape[axis], scale)?;
    }
    require_mode(call, x, &scalings)?;
    expect_region(call, x.rank(), axes.len())?;
    if !axes.is_empty() {
        call.mark_checked();
    }
    one(Tensor::of(x.dtype, scalings.iter().map(|scaling| &scaling.size)))
}

fn resized_axes(call: &Call, count: usize, rank: usize) -> Step<Order> {
    if call.ints("axes")?.is_none() && count != rank {
        return fail(format!("it has {count} scales or sizes, but its input has {rank} dimensions"));
    }
    listed_axes(call, NO_AXES_INPUT, count, rank)
}

/// The runtime multiplies in float32, and cuts the product to an integer.
fn by_scale(call: &mut Call, size: &Size, scale: &Element) -> Step<Scaling> {
    let only_grows = call.node.op == "Upsample";
    match scale.as_number() {
        Some(1.0) => return Ok(Scaling::by_number(size.clone(), 1.0)),
        Some(scale @ ..=0.0) => return fail(format!("a scale is {scale}, but must be positive")),
        Some(scale @ ..1.0) if only_grows => return fail(format!("a scale is {scale}, but must be 1 or more")),
        _ => {}
    }
    let float = scalar::cast(call, &Element::Int(size.clone()), Dtype::Float32)?;
    let product = scalar::arithmetic(call, Arithmetic::Mul, &float, scale, Dtype::Float32)?;
    let product = scalar::cast(call, &product, Dtype::Int64)?;
    let scaled = call.size_from("a scaled size", &product)?;
    if let Some(scale) = scale.as_number().filter(|scale| scale.is_finite()) {
        return Ok(Scaling::by_number(scaled, scale));
    }
    // The scale is not known, but a large enough result shows that the kernel accepts it.
    let is_supported = Condition::greater(&scaled, if only_grows { size } else { &Size::ZERO })?;
    call.leave_unchecked_unless(is_supported, UNKNOWN_SCALE)?;
    Ok(Scaling::by_unknown(scaled))
}

/// The runtime turns each wanted size into a scale, which must be positive. Resizing 0 to 0 counts as a scale of 1.
fn to_sizes(call: &mut Call, x: &Tensor, axes: &Order, sizes: &[Size]) -> Step<Vec<Scaling>> {
    match call.text_or("keep_aspect_ratio_policy", "stretch")? {
        "stretch" => {}
        "not_larger" => return with_aspect_ratio(call, x, axes, sizes, f32::min),
        "not_smaller" => return with_aspect_ratio(call, x, axes, sizes, f32::max),
        _ => return fail("its keep_aspect_ratio_policy is none of stretch, not_larger and not_smaller"),
    }
    let stretched = |(axis, new): (usize, &Size)| {
        let old = &x.shape[axis];
        if new != old {
            let was_empty = Condition::is(old, 0)?;
            let is_empty = Condition::is(new, 0)?;
            let has_result = Condition::at_least(new, &Size::ONE)?.or(was_empty);
            call.require(has_result, || format!("dimension {axis} would be resized to nothing"))?;
            let has_source = Condition::at_least(old, &Size::ONE)?.or(is_empty);
            call.require(has_source, || format!("dimension {axis} is empty, and cannot be resized to {new}"))?;
        }
        let is_kept = Condition::equal(new, old)?;
        let never_shrinks = Condition::at_least(new, old)?;
        Ok(Scaling { size: new.clone(), is_kept, never_shrinks, is_known: true })
    };
    indices(axes).zip(sizes).map(stretched).collect()
}

/// Scales all the axes alike. Each wanted size asks for a scale, and `pick` chooses among them.
fn with_aspect_ratio(
    call: &mut Call,
    x: &Tensor,
    axes: &Order,
    sizes: &[Size],
    pick: fn(f32, f32) -> f32,
) -> Step<Vec<Scaling>> {
    let float = |size: &Size| size.as_int().filter(|&size| size > 0).map(|size| size as f32);
    let pairs: Option<Vec<_>> =
        indices(axes).zip(sizes).map(|(axis, new)| float(&x.shape[axis]).zip(float(new))).collect();
    let Some(pairs) = pairs else {
        let is_positive = |size| Condition::at_least(size, &Size::ONE);
        let has_scale = Condition::try_all(indices(axes).map(|axis| &x.shape[axis]).chain(sizes).map(is_positive))?;
        call.leave_unchecked_unless(has_scale, UNKNOWN_SCALE)?;
        return Ok(sizes.iter().map(|_| call.data_size(None).map(Scaling::by_unknown)).collect::<Result<_>>()?);
    };
    let scale = pairs.iter().map(|(old, new)| new / old).reduce(pick).unwrap_or(1.0);
    Ok(pairs.iter().map(|(old, _)| Scaling::by_number(((scale * old).round() as i64).into(), scale.into())).collect())
}

/// The kernels interpolate only within images. The batch must keep its size, and so must the channels, whether they
/// come first or last.
fn require_mode(call: &mut Call, x: &Tensor, scalings: &[Scaling]) -> Step<()> {
    let mode = call.text_or("mode", "nearest")?;
    let smooths = call.flag("antialias")?;
    let kept = |axes: [usize; 2]| Condition::all(axes.map(|axis| scalings[axis].is_kept.clone()));
    let is_supported = match (mode, scalings) {
        ("nearest", _) | ("linear" | "bilinear", [_, _] | [_, _, _]) | ("cubic", [_, _]) => true.into(),
        ("cubic", [_, height, width, _]) if !smooths => {
            kept([0, 1]).or(kept([0, 3]).and(height.never_shrinks.clone()).and(width.never_shrinks.clone()))
        }
        ("linear" | "bilinear" | "cubic", [_, _, _, _]) => kept([0, 1]).or(kept([0, 3])),
        ("linear" | "bilinear", [_, _, _, _, _]) => kept([0, 1]),
        _ => false.into(),
    };
    if mode == "cubic" && !smooths && !matches!(x.dtype, Dtype::Float32 | Dtype::Float16) {
        call.leave_unchecked("cubic interpolation may not take its dtype")?;
    }
    if !scalings.iter().all(|scaling| scaling.is_known) {
        return Ok(call.leave_unchecked_unless(is_supported, UNKNOWN_SCALE)?);
    }
    Ok(call.require(is_supported, || {
        let sizes: Dims = scalings.iter().map(|scaling| scaling.size.clone()).collect();
        format!("its mode interpolates only within images, and cannot take {} to {}", listed(&x.shape), listed(&sizes))
    })?)
}

/// The region of interest is read only in the mode `tf_crop_and_resize`. It has two ends for every axis, or for every
/// axis that is resized.
fn expect_region(call: &mut Call, rank: usize, axes: usize) -> Step<()> {
    if call.text_or("coordinate_transformation_mode", "")? != "tf_crop_and_resize" {
        return Ok(());
    }
    let fits = match call.known(1) {
        Some(region) => Condition::try_any([rank, axes].map(|count| has_shape(region, &[&Size::count(2 * count)])))?,
        None => false.into(),
    };
    Ok(call.leave_unchecked_unless(fits, "its region does not have two ends for each axis")?)
}
