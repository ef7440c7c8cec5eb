//! The strides of dense tensors.

use super::dims::{Dims, Order, indices};
use super::memory_format::MemoryFormat;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::Size;
use crate::engine::wording::counted;

pub(crate) fn row_major_order(rank: usize) -> Order {
    (0..=u8::MAX).take(rank).collect()
}

pub(crate) fn channels_last_order(rank: usize) -> Order {
    let mut order = row_major_order(rank);
    order[1..].rotate_left(1);
    order
}

/// Dense strides for an order of dimensions. A size of 0 counts as 1, but a dynamic size is used as it is, even if it
/// can be 0.
pub(crate) fn dense_strides(
    cx: &Context,
    shape: &[Size],
    order: impl DoubleEndedIterator<Item = usize>,
) -> Result<Dims> {
    let mut strides = Dims::new();
    running_products(cx, shape, order, true, &mut strides).map(|()| strides)
}

#[inline]
pub(super) fn running_products(
    cx: &Context,
    shape: &[Size],
    order: impl DoubleEndedIterator<Item = usize>,
    skips_zeros: bool,
    strides: &mut Dims,
) -> Result<()> {
    strides.extend(shape.iter().map(|_| Size::ONE));
    let strides = strides.as_mut_slice();
    let mut inner = None::<usize>;
    for dim in order.rev() {
        strides[dim] = match inner.replace(dim) {
            None => continue,
            Some(inner) if skips_zeros && shape[inner].as_int() == Some(0) => strides[inner].clone(),
            Some(inner) => cx.mul(&strides[inner], &shape[inner])?,
        };
    }
    Ok(())
}

/// The strides that `torch.empty` gives in a format.
pub(crate) fn format_strides(cx: &Context, shape: &[Size], format: MemoryFormat) -> Result<Dims> {
    let rank = shape.len();
    match format {
        MemoryFormat::Contiguous => dense_strides(cx, shape, 0..rank),
        MemoryFormat::Preserve => Err(Error::argument(format!("{format} names no layout of its own"))),
        _ if MemoryFormat::channels_last(rank) == Some(format) => {
            let mut strides = Dims::new();
            running_products(cx, shape, indices(&channels_last_order(rank)), false, &mut strides).map(|()| strides)
        }
        _ => {
            let needed = if format == MemoryFormat::ChannelsLast { 4 } else { 5 };
            let message =
                format!("{format} needs {needed} dimensions, but the tensor has {}", counted(rank, "dimension"));
            Err(Error::argument(message).shape(shape).expected(needed).actual(rank))
        }
    }
}
