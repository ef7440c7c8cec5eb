//! Ops that sample images at grids of points or in regions.

use super::operands::are_nonempty;
use super::value_range::require_values;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, needed, one, wrong_rank};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dims;

pub(super) fn grid_sample(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let grid = call.input(1)?;
    let ([batch, channels, image @ ..], 4 | 5) = (&x.shape[..], x.rank()) else {
        return Err(wrong_rank(x, "4 or 5 dimensions"));
    };
    let ([grids, points @ .., coordinates], true) = (&grid.shape[..], grid.rank() == x.rank()) else {
        return Err(wrong_rank(grid, format_args!("{} dimensions", x.rank())));
    };
    if image.len() == 3 && call.text_or("mode", "")?.ends_with("cubic") {
        return fail("its mode is cubic, which takes only images of 2 dimensions");
    }
    call.require_equal("the grid's batch", grids, batch)?;
    call.require_equal("the number of a point's coordinates", coordinates, &Size::count(image.len()))?;
    call.require(are_nonempty(image)?, || "a dimension that it samples is empty".into())?;
    call.mark_checked();
    one(Tensor::of(x.dtype, [batch, channels].into_iter().chain(points)))
}

pub(super) fn affine_grid(call: &mut Call) -> Step<Outputs> {
    let theta = call.input(0)?;
    let sizes = call.list(1)?;
    let ([batch, _, image @ ..], 4 | 5) = (&sizes[..], sizes.len()) else {
        return fail("its size must list a batch, channels, and 2 or 3 more");
    };
    let batch = call.size_from("the batch", batch)?;
    let rank = Size::count(image.len());
    call.require_shape("the matrix", 0, &[&batch, &rank, &Size::count(image.len() + 1)])?;
    let image: Dims = image.iter().map(|size| call.size_from("a size", size)).collect::<Result<_, _>>()?;
    call.require(are_nonempty(&image)?, || "a size of its grid is 0".into())?;
    call.mark_checked();
    one(Tensor::of(theta.dtype, [&batch].into_iter().chain(&image).chain([&rank])))
}

/// Gives one crop of `height` by `width` for each region. The second input has a row of `columns` numbers for each.
fn crops(call: &mut Call, columns: i64, height: &Element, width: &Element) -> Step<Outputs> {
    let x = call.input(0)?;
    let [regions, numbers] = dims(call.input(1)?)?;
    let [_, channels, _, _] = dims(x)?;
    call.require_equal("the number of values in a region", numbers, &columns.into())?;
    let height = call.size_from("the height", height)?;
    let width = call.size_from("the width", width)?;
    let is_safe = are_nonempty(x.shape[2..].iter().chain([&height, &width]))?.or(Condition::is(regions, 0)?);
    call.leave_unchecked_unless(is_safe, "it may read outside an empty image or crop")?;
    call.mark_checked();
    one(Tensor::of(x.dtype, [regions, channels, &height, &width]))
}

/// Requires the third input to name an image of the batch for each region.
fn require_images(call: &mut Call) -> Step<()> {
    let [batch, _, _, _] = dims(call.input(0)?)?;
    let [regions, _] = dims(call.input(1)?)?;
    call.require_shape("the list of each region's image", 2, &[regions])?;
    let last = call.cx.sub(batch, &Size::ONE)?;
    Ok(require_values(call, call.input(2)?, &Size::ZERO, &last, &[])?)
}

/// The numbers of all regions, if they are fixed and finite. Otherwise there are none, and the node is left unchecked
/// wherever it has a region.
fn fixed_regions(call: &mut Call, cause: &str) -> Step<Vec<f64>> {
    let regions = call.input(1)?;
    let finite = |element: &Element| element.as_number().filter(|number| number.is_finite());
    let numbers: Option<Vec<_>> = regions.elements().and_then(|elements| elements.iter().map(finite).collect());
    if numbers.is_none() {
        call.leave_unchecked_unless(!are_nonempty(&regions.shape)?, cause)?;
    }
    Ok(numbers.unwrap_or_default())
}

pub(super) fn roi_align(call: &mut Call) -> Step<Outputs> {
    require_images(call)?;
    fixed_regions(call, "its regions depend on data, and it fails if one is not finite")?;
    crops(call, 4, &Element::int(call.int_or("output_height", 1)?), &Element::int(call.int_or("output_width", 1)?))
}

pub(super) fn max_roi_pool(call: &mut Call) -> Step<Outputs> {
    let &[height, width] = needed("pooled_shape", call.ints("pooled_shape")?)? else {
        return fail("its pooled_shape must have 2 values");
    };
    let outputs = crops(call, 5, &Element::int(height), &Element::int(width))?;
    let batch = &call.input(0)?.shape[0];
    // Each region starts with the index of its image.
    for &image in fixed_regions(call, "its regions depend on data, and may name no image")?.iter().step_by(5) {
        let image = Size::from(i64::from(image as i32));
        let is_there = Condition::is_nonnegative(&image)?.and(Condition::greater(batch, &image)?);
        call.require(is_there, || format!("a region is in image {image} of {batch}"))?;
    }
    Ok(outputs)
}

pub(super) fn crop_and_resize(call: &mut Call) -> Step<Outputs> {
    require_images(call)?;
    call.require_shape("its crop_size", 3, &[&2.into()])?;
    match &*call.list(3)? {
        [height, width] => crops(call, 4, height, width),
        _ => fail("its crop_size must have 2 values"),
    }
}
