//! The images and the sliding windows that convolutions and pools share.

use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Step, fail, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::shape::Window;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dims, Dtype};

/// A batch of images of any number of dimensions.
pub(super) struct Images<'t> {
    pub batch: &'t Size,
    pub channels: &'t Size,
    pub spatial: &'t [Size],
    is_channels_last: bool,
}

impl<'t> Images<'t> {
    pub fn of(call: &Call, x: &'t Tensor) -> Step<Self> {
        let is_channels_last = call.node.op.starts_with("Nhwc") || call.flag("channels_last")?;
        match (&x.shape[..], is_channels_last) {
            ([batch, channels, spatial @ ..], false) | ([batch, spatial @ .., channels], true) if x.rank() > 2 => {
                Ok(Self { batch, channels, spatial, is_channels_last })
            }
            _ => Err(wrong_rank(x, "3 dimensions or more")),
        }
    }

    /// The same batch and layout with other sizes.
    pub fn resized(&self, dtype: Dtype, channels: &Size, mut shape: Dims) -> Tensor {
        shape.insert(if self.is_channels_last { shape.len() } else { 0 }, channels.clone());
        shape.insert(0, self.batch.clone());
        Tensor::new(dtype, shape)
    }

    /// Collects the result's spatial sizes. `size_of` is given a dimension's index in the shape, its size and its
    /// window.
    pub fn slide(
        &self,
        windows: &[Window],
        mut size_of: impl FnMut(usize, &Size, &Window) -> Result<Size>,
    ) -> Result<Dims> {
        let first = if self.is_channels_last { 1 } else { 2 };
        (first..).zip(self.spatial).zip(windows).map(|((dim, size), window)| size_of(dim, size, window)).collect()
    }
}

/// Reads an attribute of `count` numbers, each `least` or more. If it is missing or empty, every number is `default`.
pub(super) fn per_axis(call: &Call, name: &str, count: usize, default: i64, least: i64) -> Step<Dims> {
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

/// The window along each spatial axis, and whether `auto_pad` asks for SAME padding.
pub(super) fn windows(call: &Call, kernel: &[Size], rank: usize) -> Step<(Vec<Window>, bool)> {
    if kernel.len() != rank {
        return fail(format!("its kernel has {} dimensions, but its input has {rank} to slide along", kernel.len()));
    }
    let strides = per_axis(call, "strides", rank, 1, 1)?;
    let dilations = per_axis(call, "dilations", rank, 1, 1)?;
    let (pads, has_same_padding) = match call.text_or("auto_pad", "NOTSET")? {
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
    Ok(((0..rank).map(window).collect(), has_same_padding))
}

/// The number of places that a window takes along a dimension. Unlike `Window::count`, it refuses no request for a size
/// that the data decides.
pub(super) fn window_count(call: &mut Call, window: &Window, size: &Size, dim: usize) -> Result<Size> {
    let room = window.room(call.cx, size)?;
    if !call.state.is_on_data(&room) {
        return window.count(call.cx, size, dim);
    }
    call.require_at_least("the room that a window has", &room, &Size::ZERO)?;
    call.clamped_if_on_data(&call.cx.quotient(&call.cx.add(&room, &window.stride)?, &window.stride)?)
}
