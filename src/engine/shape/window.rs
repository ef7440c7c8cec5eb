//! A window that slides along one dimension, as in convolution and pooling.

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};

/// The caller has checked that the kernel, the stride and the dilation are positive.
pub(crate) struct Window {
    pub kernel: Size,
    pub stride: Size,
    pub dilation: Size,
    pub pad_before: Size,
    pub pad_after: Size,
}

impl Window {
    /// With no gaps and no padding.
    pub fn plain(kernel: Size, stride: Size) -> Self {
        Self { kernel, stride, dilation: Size::ONE, pad_before: Size::ZERO, pad_after: Size::ZERO }
    }

    /// The elements from its first to its last, gaps included.
    pub fn extent(&self, cx: &Context) -> Result<Size> {
        cx.add(&cx.mul(&self.dilation, &cx.sub(&self.kernel, &Size::ONE)?)?, &Size::ONE)
    }

    /// How far it can move inside the padded dimension. It is negative if the window does not fit.
    pub fn room(&self, cx: &Context, size: &Size) -> Result<Size> {
        cx.add(size, &cx.sub(&cx.add(&self.pad_before, &self.pad_after)?, &self.extent(cx)?)?)
    }

    /// The places that it takes in dimension `dim`, where it must fit at least once.
    pub fn count(&self, cx: &mut Context, size: &Size, dim: usize) -> Result<Size> {
        let room = self.room(cx, size)?;
        let extent = self.extent(cx)?;
        cx.require(Condition::is_nonnegative(&room)?, || {
            let padding = format!("padded by {} and {}", self.pad_before, self.pad_after);
            let message = format!("a window of {extent} does not fit in dimension {dim}, of size {size} {padding}");
            Error::argument(message).dim(dim).expected(&extent).actual(size)
        })?;
        cx.quotient(&cx.add(&room, &self.stride)?, &self.stride)
    }

    /// The places with `ceil_mode`: the last may hang over the end, but none starts in the padding after it.
    /// The caller decides what a count below 1 means.
    pub fn count_rounded_up(&self, cx: &Context, size: &Size) -> Result<Size> {
        // min(ceil(room / stride) + 1, ceil((size + pad_before) / stride)), with the minimum taken first.
        let overhang = cx.sub(&cx.add(&self.pad_after, &self.stride)?, &self.extent(cx)?)?;
        cx.ceiling(&cx.add(&cx.add(size, &self.pad_before)?, &cx.min(&overhang, &Size::ZERO)?)?, &self.stride)
    }

    /// The size that a transposed convolution gives: the least one in which the window takes `count` places.
    pub fn covered(&self, cx: &Context, count: &Size) -> Result<Size> {
        let moved = cx.mul(&cx.sub(count, &Size::ONE)?, &self.stride)?;
        cx.sub(&cx.add(&moved, &self.extent(cx)?)?, &cx.add(&self.pad_before, &self.pad_after)?)
    }
}
