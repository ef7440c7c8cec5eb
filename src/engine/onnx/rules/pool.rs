//! Pools, and the op that undoes one.

use super::operands::{are_nonempty, has_output, is_one, listed_shape, require_like, require_per_tensor};
use super::value_range::require_values;
use super::window::{Images, per_axis, windows};
use crate::engine::error::{Error, Result};
use crate::engine::onnx::call::{Call, Outputs, Step, fail, needed, one, several};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::Tensor;
use crate::engine::shape::Window;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype};
use crate::engine::wording::listed;

const MOST_POOLED_DIMENSIONS: usize = 3;

fn kernel_attribute(call: &Call, rank: usize) -> Step<Dims> {
    needed("kernel_shape", call.ints("kernel_shape")?)?;
    per_axis(call, "kernel_shape", rank, 1, 1)
}

/// Requires a pool's input to have pixels and channels, unless its batch is empty.
fn require_pixels(call: &mut Call, images: &Images) -> Step<()> {
    if images.spatial.len() > MOST_POOLED_DIMENSIONS && call.node.op != "NhwcMaxPool" {
        return fail(format!("it pools {} dimensions, and {MOST_POOLED_DIMENSIONS} is the most", images.spatial.len()));
    }
    let has_pixels = are_nonempty(images.spatial.iter().chain([images.channels]))?;
    let batch = std::slice::from_ref(images.batch);
    Ok(call.require_unless_empty(batch, has_pixels, || Error::argument("a dimension other than the batch is empty"))?)
}

/// Whether the runtime hands the node to its vectorised kernel, which takes no negative padding.
fn pads_only_outwards(call: &mut Call, x: &Tensor, windows: &[Window]) -> Step<bool> {
    if call.node.op == "AveragePool" {
        return Ok(call.opset() < 19);
    }
    let is_plain = !call.flag("storage_order")? && windows.iter().all(|window| window.dilation == Size::ONE);
    let is_float = matches!(x.dtype, Dtype::Float32 | Dtype::Float16);
    Ok(call.node.op == "MaxPool" && is_plain && is_float && !has_output(call, 1))
}

/// SAME padding adds as much as the last window overhangs the end. That amount is negative if a long stride leaves the
/// last window short of the end.
fn require_outward_padding(call: &mut Call, batch: &Size, size: &Size, window: &Window) -> Result<()> {
    let last_start =
        call.cx.mul(&call.cx.quotient(&call.cx.sub(size, &Size::ONE)?, &window.stride)?, &window.stride)?;
    let reaches_the_end = Condition::at_least(&window.kernel, &window.stride)?
        .or(Condition::at_least(&call.cx.add(&last_start, &window.kernel)?, size)?);
    call.require_unless_empty(std::slice::from_ref(batch), reaches_the_end, || {
        let Window { kernel, stride, .. } = window;
        Error::argument(format!(
            "SAME padding is negative for a size of {size}, a window of {kernel} and a stride of {stride}"
        ))
    })
}

pub(super) fn pool(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let images = Images::of(call, x)?;
    let rounds_up = is_one(call, "ceil_mode", 0)?;
    let kernel = kernel_attribute(call, images.spatial.len())?;
    let (windows, has_same_padding) = windows(call, &kernel, images.spatial.len())?;
    require_pixels(call, &images)?;
    let pads_only_outwards = has_same_padding && pads_only_outwards(call, x, &windows)?;
    let shape = images.slide(&windows, |_, size, window| {
        if pads_only_outwards {
            require_outward_padding(call, images.batch, size, window)?;
        }
        pooled_size(call, size, window, has_same_padding, rounds_up)
    })?;
    let values = images.resized(x.dtype, images.channels, shape);
    let indices = Tensor::new(Dtype::Int64, values.shape.clone());
    call.mark_checked();
    several([values, indices])
}

/// The number of places that a pool's window takes along one dimension.
fn pooled_size(call: &mut Call, size: &Size, window: &Window, has_same_padding: bool, rounds_up: bool) -> Result<Size> {
    let cx = &*call.cx;
    let stride = &window.stride;
    // How far the window can move. For SAME, the runtime pads as if the kernel had no dilation.
    let room = if has_same_padding {
        let last_start = cx.mul(&cx.sub(&cx.ceiling(size, stride)?, &Size::ONE)?, stride)?;
        cx.add(&last_start, &cx.sub(&window.kernel, &window.extent(cx)?)?)?
    } else {
        window.room(cx, size)?
    };
    if !rounds_up {
        let is_long_enough = Condition::greater(&room, &cx.mul(stride, &(-2).into())?)?;
        call.require(is_long_enough, || format!("a size of {size} is too short for a window of {}", window.kernel))?;
    }
    let cx = &*call.cx;
    let rounded_up = || cx.add(&cx.ceiling(&room, stride)?, &Size::ONE);
    let rounded_down = || cx.add(&cx.quotient(&room, stride)?, &Size::ONE);
    let count = match (rounds_up, has_same_padding) {
        (true, false) => window.count_rounded_up(cx, size)?,
        (true, true) => rounded_up()?,
        (false, _) if call.is_nonnegative(&room)? => rounded_down()?,
        // The runtime divides toward zero, so a window that overhangs by less than a stride still counts.
        (false, _) => cx.max(&rounded_down()?, &cx.min(&rounded_up()?, &Size::ONE)?)?,
    };
    call.size_from("a pooled size", &Element::Int(count))
}

pub(super) fn quantized_pool(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, 1..=4)?;
    let outputs = pool(call)?;
    let is_channels_last = call.flag("channels_last")?;
    if is_channels_last && let Some(result) = outputs[0].tensor() {
        call.leave_unchecked_unless(are_nonempty(&result.shape[1..])?, "it may crash if it gives no pixels")?;
    }
    Ok(outputs)
}

fn one_pixel(images: &Images, dtype: Dtype) -> Tensor {
    images.resized(dtype, images.channels, images.spatial.iter().map(|_| Size::ONE).collect())
}

pub(super) fn global_pool(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let images = Images::of(call, x)?;
    require_pixels(call, &images)?;
    call.mark_checked();
    one(one_pixel(&images, x.dtype))
}

/// The kernel needs fewer than 2^24 pixels, and `input_scale / (output_scale * pixels)` from 2^-32 to under 256.
pub(super) fn quantized_global_pool(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let images = Images::of(call, x)?;
    require_per_tensor(call, 1..=4)?;
    call.require(are_nonempty(images.spatial)?, || "a dimension that it pools is empty".into())?;
    let pixels = call.cx.product(images.spatial)?;
    let scales = call.scalar(1)?.as_number().zip(call.scalar(3)?.as_number());
    let is_in_range = match scales.map(|(given, wanted)| given / wanted) {
        Some(ratio) if ratio.is_normal() => {
            // Both limits are a little tighter than the kernel's, so that its rounding in float32 cannot matter.
            let least = (ratio / 255.0).ceil() as i32;
            let most = (ratio * 2_f64.powi(31)).min(16_777_215.0) as i32;
            let is_enough = Condition::at_least(&pixels, &i64::from(least).into())?;
            is_enough.and(Condition::at_least(&i64::from(most).into(), &pixels)?)
        }
        _ => false.into(),
    };
    call.leave_unchecked_unless(is_in_range, "its scales and its number of pixels may be past what it can compute")?;
    call.mark_checked();
    one(one_pixel(&images, x.dtype))
}

pub(super) fn max_unpool(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let images = Images::of(call, x)?;
    require_like(call, "the tensor of indices", 1, &x.shape)?;
    let (windows, _) = windows(call, &kernel_attribute(call, images.spatial.len())?, images.spatial.len())?;
    let shape = images.slide(&windows, |_, size, window| {
        let covered = window.covered(call.cx, size)?;
        call.require_at_least("an output size", &covered, &Size::ONE)?;
        call.clamped_if_on_data(&covered)
    })?;
    let mut result = images.resized(x.dtype, images.channels, shape);
    if call.has_input(2) {
        let stated = listed_shape(call, 2)?;
        if stated.len() != x.rank() {
            return fail(format!("its output_shape is {}, but needs {} sizes", listed(&stated), x.rank()));
        }
        call.require_equal("the batch in its output_shape", &stated[0], images.batch)?;
        call.require_equal("the number of channels in its output_shape", &stated[1], images.channels)?;
        let count = call.cx.product(&stated)?;
        let least = call.cx.product(&result.shape)?;
        call.require_at_least("the number of elements in its output_shape", &count, &least)?;
        result.shape = stated;
    }
    let last = call.cx.sub(&call.cx.product(&result.shape)?, &Size::ONE)?;
    require_values(call, call.input(1)?, &Size::ZERO, &last, &[])?;
    call.mark_checked();
    one(result)
}
