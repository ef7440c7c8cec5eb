//! Convolutions and pools.

use super::create::listed_shape;
use crate::engine::error::{Error, Result};
use crate::engine::graph::call::{Call, Outputs, Step, dims, fail, needed, one, several, wrong_rank};
use crate::engine::graph::element::Element;
use crate::engine::graph::value::Tensor;
use crate::engine::shape::Window;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype};

/// A batch of images of any number of dimensions.
struct Images<'t> {
    batch: &'t Size,
    channels: &'t Size,
    spatial: &'t [Size],
    is_channels_last: bool,
}

impl<'t> Images<'t> {
    fn of(call: &Call, x: &'t Tensor) -> Step<Self> {
        let is_channels_last = call.node.op.starts_with("Nhwc") || call.flag("channels_last")?;
        match (&x.shape[..], is_channels_last) {
            ([batch, channels, spatial @ ..], false) | ([batch, spatial @ .., channels], true) if x.rank() > 2 => {
                Ok(Self { batch, channels, spatial, is_channels_last })
            }
            _ => Err(wrong_rank(x, "3 dimensions or more")),
        }
    }

    /// The same batch and layout with other sizes.
    fn resized(&self, dtype: Dtype, channels: &Size, mut shape: Dims) -> Tensor {
        shape.insert(if self.is_channels_last { shape.len() } else { 0 }, channels.clone());
        shape.insert(0, self.batch.clone());
        Tensor::new(dtype, shape)
    }

    /// The sizes that `size_of` gives for each spatial dimension, from its index in the shape, its size and its window.
    fn slide(
        &self,
        windows: &[Window],
        mut size_of: impl FnMut(usize, &Size, &Window) -> Result<Size>,
    ) -> Result<Dims> {
        let first = if self.is_channels_last { 1 } else { 2 };
        (first..).zip(self.spatial).zip(windows).map(|((dim, size), window)| size_of(dim, size, window)).collect()
    }
}

/// An attribute with `count` numbers, none below `least`, that default to `default`.
fn per_axis(call: &Call, name: &str, count: usize, default: i64, least: i64) -> Step<Dims> {
    match call.ints(name)?.filter(|values| !values.is_empty()) {
        None => Ok(std::iter::repeat_n(default.into(), count).collect()),
        Some(values) if values.len() != count => {
            fail(format!("its {name} has {} values, but needs {count}", values.len()))
        }
        Some(values) if values.iter().any(|&value| value < least) => {
            fail(format!("its {name} must be {least} or more"))
        }
        Some(values) => Ok(values.iter().map(|&value| value.into()).collect()),
    }
}

/// A window for each size of the kernel, and whether `auto_pad` pads to keep the size.
fn windows(call: &Call, kernel: &[Size], rank: usize) -> Step<(Vec<Window>, bool)> {
    if kernel.len() != rank {
        return fail(format!("its kernel has {} dimensions, but its input has {rank} to slide along", kernel.len()));
    }
    let (strides, dilations) = (per_axis(call, "strides", rank, 1, 1)?, per_axis(call, "dilations", rank, 1, 1)?);
    let (pads, is_same) = match call.text_or("auto_pad", "NOTSET")? {
        "NOTSET" | "" => (per_axis(call, "pads", 2 * rank, 0, i64::MIN)?, false),
        mode @ ("VALID" | "SAME_UPPER" | "SAME_LOWER") => {
            (std::iter::repeat_n(Size::ZERO, 2 * rank).collect(), mode != "VALID")
        }
        _ => return fail("its auto_pad is none of NOTSET, VALID, SAME_UPPER and SAME_LOWER"),
    };
    let window = |axis: usize| Window {
        dilation: dilations[axis].clone(),
        pad_before: pads[axis].clone(),
        pad_after: pads[rank + axis].clone(),
        ..Window::plain(kernel[axis].clone(), strides[axis].clone())
    };
    Ok(((0..rank).map(window).collect(), is_same))
}

fn groups(call: &Call) -> Step<Size> {
    if call.int("group")?.is_some() { call.positive("group") } else { Ok(Size::ONE) }
}

/// A convolution whose weights are the input at `weights`.
pub(super) fn convolve(call: &mut Call, weights: usize, dtype: Dtype) -> Step<Outputs> {
    let (images, weights) = (Images::of(call, call.input(0)?)?, call.input(weights)?);
    let (filters, depth, kernel) = match &weights.shape[..] {
        [filters, kernel @ .., depth] if call.node.op == "NhwcConv" => (filters, depth, kernel),
        [filters, depth, kernel @ ..] => (filters, depth, kernel),
        _ => return Err(wrong_rank(weights, "3 dimensions or more")),
    };
    call.require_equal("the number of channels", images.channels, &call.cx.mul(depth, &groups(call)?)?)?;
    let (windows, is_same) = windows(call, kernel, images.spatial.len())?;
    let shape = images.slide(&windows, |dim, size, window| match is_same {
        true => call.cx.ceiling(size, &window.stride),
        false => count(call, window, size, dim),
    })?;
    one(images.resized(dtype, filters, shape))
}

/// `Window::count`, which requires nothing of data.
pub(super) fn count(call: &mut Call, window: &Window, size: &Size, dim: usize) -> Result<Size> {
    if !call.state.is_on_data(size) {
        return window.count(call.cx, size, dim);
    }
    let moved = call.cx.add(&window.room(call.cx, size)?, &window.stride)?;
    call.clamped_if_on_data(&call.cx.quotient(&moved, &window.stride)?)
}

pub(super) fn conv(call: &mut Call) -> Step<Outputs> {
    convolve(call, 1, call.input(0)?.dtype)
}

pub(super) fn conv_transpose(call: &mut Call) -> Step<Outputs> {
    let (x, weights) = (call.input(0)?, call.input(1)?);
    let (images, filters) = (Images::of(call, x)?, Images::of(call, weights)?);
    call.require_equal("the number of channels", images.channels, filters.batch)?;
    let rank = images.spatial.len();
    let (windows, is_same) = windows(call, filters.spatial, rank)?;
    let extra = per_axis(call, "output_padding", rank, 0, 0)?;
    let stated = call.ints("output_shape")?.and_then(|sizes| sizes.get(sizes.len().checked_sub(rank)?..));
    let shape = images.slide(&windows, |dim, size, window| {
        let cx = &*call.cx;
        let covered = cx.add(&window.covered(cx, size)?, &extra[dim - 2])?;
        let size = match stated {
            Some(sizes) => sizes[dim - 2].into(),
            None if is_same => cx.min(&covered, &cx.mul(size, &window.stride)?)?,
            None => covered,
        };
        call.require_at_least("an output size", &size, &Size::ONE)?;
        call.clamped_if_on_data(&size)
    })?;
    one(images.resized(x.dtype, &call.cx.mul(filters.channels, &groups(call)?)?, shape))
}

fn kernel_attribute(call: &Call, rank: usize) -> Step<Dims> {
    needed("kernel_shape", call.ints("kernel_shape")?)?;
    per_axis(call, "kernel_shape", rank, 1, 1)
}

/// Of a pool's input, only the batch may be empty.
fn require_pixels(call: &mut Call, images: &Images) -> Result<()> {
    let has_pixels = Condition::try_all(images.spatial.iter().map(|size| Condition::at_least(size, &Size::ONE)))?;
    let batch = std::slice::from_ref(images.batch);
    call.require_unless_empty(batch, has_pixels, || Error::argument("a dimension that it pools is empty"))
}

pub(super) fn pool(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let (images, rounds_up) = (Images::of(call, x)?, call.flag("ceil_mode")?);
    let (windows, is_same) = windows(call, &kernel_attribute(call, images.spatial.len())?, images.spatial.len())?;
    require_pixels(call, &images)?;
    let shape = images.slide(&windows, |_, size, window| {
        let (cx, stride) = (&*call.cx, &window.stride);
        // The runtime pads for the kernel without its dilation.
        let room = match is_same {
            true => {
                let moved = cx.mul(&cx.sub(&cx.ceiling(size, stride)?, &Size::ONE)?, stride)?;
                cx.add(&moved, &cx.sub(&window.kernel, &window.extent(cx)?)?)?
            }
            false => window.room(cx, size)?,
        };
        if !rounds_up {
            let is_long_enough = Condition::greater(&room, &cx.mul(stride, &(-2).into())?)?;
            call.require(is_long_enough, || {
                format!("a size of {size} is too short for a window of {}", window.kernel)
            })?;
        }
        let cx = &*call.cx;
        let rounded_up = || cx.add(&cx.ceiling(&room, stride)?, &Size::ONE);
        let count = match (rounds_up, is_same) {
            (true, false) => window.count_rounded_up(cx, size)?,
            (true, true) => rounded_up()?,
            // It divides toward zero, so a window that overhangs by less than a stride still counts.
            (false, _) if call.is_nonnegative(&room)? => cx.add(&cx.quotient(&room, stride)?, &Size::ONE)?,
            (false, _) => {
                cx.max(&cx.add(&cx.quotient(&room, stride)?, &Size::ONE)?, &cx.min(&rounded_up()?, &Size::ONE)?)?
            }
        };
        call.size_from("a pooled size", &Element::Int(count))
    })?;
    let values = images.resized(x.dtype, images.channels, shape);
    let indices = Tensor::new(Dtype::Int64, values.shape.clone());
    several([values, indices])
}

pub(super) fn global_pool(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let images = Images::of(call, x)?;
    one(images.resized(x.dtype, images.channels, images.spatial.iter().map(|_| Size::ONE).collect()))
}

pub(super) fn max_unpool(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if call.has_input(2) {
        return one(Tensor::new(x.dtype, listed_shape(call, 2)?));
    }
    let images = Images::of(call, x)?;
    let (windows, _) = windows(call, &kernel_attribute(call, images.spatial.len())?, images.spatial.len())?;
    let shape = images.slide(&windows, |_, size, window| {
        call.size_from("an output size", &Element::Int(window.covered(call.cx, size)?))
    })?;
    one(images.resized(x.dtype, images.channels, shape))
}

pub(super) fn col2im(call: &mut Call) -> Step<Outputs> {
    let (x, image, block) = (call.input(0)?, listed_shape(call, 1)?, listed_shape(call, 2)?);
    let [batch, depth, _] = dims(x)?;
    let channels = call.cx.quotient(depth, &call.cx.product(&block)?)?;
    one(Tensor::of(x.dtype, [batch, &channels].into_iter().chain(&image)))
}

pub(super) fn causal_conv(call: &mut Call) -> Step<Outputs> {
    let (x, [_, _, kernel]) = (call.input(0)?, dims(call.input(1)?)?);
    let [batch, channels, _] = dims(x)?;
    let history = call.cx.mul(&call.cx.sub(kernel, &Size::ONE)?, &call.int_or("dilation", 1)?.into())?;
    let history = call.size_from("the length of the state", &Element::Int(history))?;
    several([Tensor::of(x.dtype, &x.shape), Tensor::of(x.dtype, [batch, channels, &history])])
}
