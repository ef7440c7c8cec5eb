//! Ops that resample images.

use super::create::listed_shape;
use super::slice::listed_axes;
use crate::engine::error::Result;
use crate::engine::graph::call::{Call, Outputs, Step, dims, fail, needed, one, wrong_rank};
use crate::engine::graph::element::Element;
use crate::engine::graph::model::Attribute;
use crate::engine::graph::scalar::{self, Arithmetic};
use crate::engine::graph::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Order, indices};

/// `Resize` and `Upsample`.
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
    let mut shape = x.shape.clone();
    if scales.is_empty() {
        let sizes = listed_shape(call, 3)?;
        let axes = resized_axes(call, sizes.len(), x.rank())?;
        for (axis, size) in indices(&axes).zip(with_aspect_ratio(call, x, &axes, sizes)?) {
            if size != shape[axis] {
                let is_scaled = Condition::at_least(&size, &Size::ONE)?.or(Condition::is(&shape[axis], 0)?);
                call.require(is_scaled, || format!("dimension {axis} would be resized to nothing"))?;
            }
            shape[axis] = size;
        }
    } else {
        for (axis, scale) in indices(&resized_axes(call, scales.len(), x.rank())?).zip(scales.iter()) {
            shape[axis] = scaled(call, &shape[axis], scale)?;
        }
    }
    one(Tensor::new(x.dtype, shape))
}

fn resized_axes(call: &Call, count: usize, rank: usize) -> Step<Order> {
    if call.ints("axes")?.is_none() && count != rank {
        return fail(format!("it has {count} scales or sizes, but its input has {rank} dimensions"));
    }
    listed_axes(call, usize::MAX, count, rank)
}

/// The runtime multiplies in float32, and cuts the product to an integer.
fn scaled(call: &mut Call, size: &Size, scale: &Element) -> Step<Size> {
    match scale.as_number() {
        Some(1.0) => return Ok(size.clone()),
        Some(scale @ ..=0.0) => return fail(format!("a scale is {scale}, but must be positive")),
        _ => {}
    }
    let float = scalar::cast(call, &Element::Int(size.clone()), Dtype::Float32)?;
    let product = scalar::arithmetic(call, Arithmetic::Mul, &float, scale, Dtype::Float32)?;
    let product = scalar::cast(call, &product, Dtype::Int64)?;
    Ok(call.size_from("a scaled size", &product)?)
}

/// The sizes that `keep_aspect_ratio_policy` makes of those asked for.
fn with_aspect_ratio(call: &mut Call, x: &Tensor, axes: &Order, sizes: Dims) -> Step<Dims> {
    let pick = match call.text_or("keep_aspect_ratio_policy", "stretch")? {
        "stretch" => return Ok(sizes),
        "not_larger" => f32::min,
        "not_smaller" => f32::max,
        _ => return fail("its keep_aspect_ratio_policy is none of stretch, not_larger and not_smaller"),
    };
    let float = |size: &Size| size.as_int().filter(|&size| size > 0).map(|size| size as f32);
    let pairs: Option<Vec<_>> =
        indices(axes).zip(&sizes).map(|(axis, new)| float(&x.shape[axis]).zip(float(new))).collect();
    let Some(pairs) = pairs else { return Ok(sizes.iter().map(|_| call.data_size(None)).collect::<Result<_>>()?) };
    let scale = pairs.iter().map(|(old, new)| new / old).reduce(pick).unwrap_or(1.0);
    Ok(pairs.iter().map(|(old, _)| ((scale * old).round() as i64).into()).collect())
}

pub(super) fn grid_sample(call: &mut Call) -> Step<Outputs> {
    let (x, grid) = (call.input(0)?, call.input(1)?);
    let ([batch, channels, ..], [grids, spatial @ .., _]) = (&x.shape[..], &grid.shape[..]) else {
        return Err(wrong_rank(x, "a batch and channels"));
    };
    call.require_equal("the grid's batch", grids, batch)?;
    one(Tensor::of(x.dtype, [batch, channels].into_iter().chain(spatial)))
}

pub(super) fn affine_grid(call: &mut Call) -> Step<Outputs> {
    let (theta, image) = (call.input(0)?, listed_shape(call, 1)?);
    let [batch, _, spatial @ ..] = &image[..] else { return fail("its size must list a batch, channels and more") };
    one(Tensor::of(theta.dtype, [batch].into_iter().chain(spatial).chain([&Size::count(spatial.len())])))
}

/// One crop of `height` by `width` for each row of the second input.
fn crops(call: &mut Call, height: &Element, width: &Element) -> Step<Outputs> {
    let (x, [regions, _]) = (call.input(0)?, dims(call.input(1)?)?);
    let [_, channels, _, _] = dims(x)?;
    one(Tensor::of(
        x.dtype,
        [regions, channels, &call.size_from("the height", height)?, &call.size_from("the width", width)?],
    ))
}

pub(super) fn roi_align(call: &mut Call) -> Step<Outputs> {
    crops(call, &Element::int(call.int_or("output_height", 1)?), &Element::int(call.int_or("output_width", 1)?))
}

pub(super) fn max_roi_pool(call: &mut Call) -> Step<Outputs> {
    match needed("pooled_shape", call.ints("pooled_shape")?)? {
        &[height, width] => crops(call, &Element::int(height), &Element::int(width)),
        _ => fail("its pooled_shape must have 2 values"),
    }
}

pub(super) fn crop_and_resize(call: &mut Call) -> Step<Outputs> {
    match &*call.list(3)? {
        [height, width] => crops(call, height, width),
        _ => fail("its crop_size must have 2 values"),
    }
}
