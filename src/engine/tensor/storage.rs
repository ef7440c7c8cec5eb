//! Element and byte counts, which are exact expressions where sizes are dynamic.

use super::dtype::{Block, Dtype};
use super::layout::Layout;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};

/// The bytes that this many elements take, rounded up. Strings have no byte size.
#[inline]
pub(crate) fn bytes_of(cx: &Context, elements: &Size, dtype: Dtype) -> Result<Option<Size>> {
    let Some(bits) = dtype.bits() else { return bytes_of_blocks(cx, elements, dtype) };
    if let Some(count) = elements.as_int() {
        return Ok(Some(static_bytes(count, bits, dtype)?.into()));
    }
    if elements.as_wide().is_some() {
        return Err(too_many_bytes(elements, dtype));
    }
    if bits % 8 == 0 {
        return cx.mul(elements, &i64::from(bits / 8).into()).map(Some);
    }
    cx.ceiling(&cx.mul(elements, &i64::from(bits).into())?, &8.into()).map(Some)
}

#[cold]
fn bytes_of_blocks(cx: &Context, elements: &Size, dtype: Dtype) -> Result<Option<Size>> {
    let bytes = |block: Block| cx.mul(&cx.ceiling(elements, &block.elements.into())?, &block.bytes.into());
    dtype.block().map(bytes).transpose()
}

#[inline]
pub(super) fn static_bytes(count: i64, bits: u32, dtype: Dtype) -> Result<i64> {
    i64::try_from((i128::from(count) * i128::from(bits) + 7) >> 3).map_err(|_| too_many_bytes(&count.into(), dtype))
}

fn too_many_bytes(elements: &Size, dtype: Dtype) -> Error {
    Error::overflow(format_args!("the byte count of {elements} {dtype} elements"))
}

pub(crate) fn no_byte_size() -> Error {
    Error::argument("a string tensor has no byte size, since its elements vary in length")
}

impl Dtype {
    /// Like `bits`, but an error for a dtype that has no element width.
    pub(crate) fn element_bits(self) -> Result<u32> {
        self.bits().ok_or_else(|| match self.block() {
            Some(Block { elements, bytes }) => Error::argument(format!(
                "an element of {self} has no size of its own: a block of {elements} takes {bytes} bytes; use nbytes"
            )),
            None => no_byte_size(),
        })
    }

    pub(crate) fn item_size(self) -> Result<Size> {
        match self.element_bits()? {
            bits if bits % 8 == 0 => Ok(i64::from(bits / 8).into()),
            bits => Err(Error::argument(format!("an element of {self} has {bits} bits, not whole bytes; use nbytes"))),
        }
    }
}

impl Layout {
    /// The number of elements from the start of the buffer to the last element addressed, or 0 for an empty tensor.
    #[inline]
    pub fn extent(&self, cx: &Context) -> Result<Size> {
        if self.shape.iter().any(|size| size.as_int() == Some(0)) {
            return Ok(Size::ZERO);
        }
        let mut dims = self.shape.iter().zip(&self.strides);
        let number = self.offset.as_int().and_then(|offset| {
            dims.try_fold(offset.checked_add(1)?, |sum, (size, stride)| {
                sum.checked_add((size.as_int()? - 1).checked_mul(stride.as_int()?)?)
            })
        });
        match number {
            Some(number) => Ok(number.into()),
            None if self.is_static() => Err(Error::overflow("the position of the last element")),
            None => self.dynamic_extent(cx),
        }
    }

    fn dynamic_extent(&self, cx: &Context) -> Result<Size> {
        if self.offset == Size::ZERO && self.follows(cx, 0..self.rank()) {
            return cx.product(&self.shape);
        }
        let mut extent = cx.wide_add(&self.offset, &Size::ONE)?;
        for (size, stride) in self.shape.iter().zip(&self.strides) {
            extent = cx.wide_add(&extent, &cx.wide_mul(&cx.sub(size, &Size::ONE)?, stride)?)?;
        }
        for size in &self.shape {
            if !cx.proves(&(!Condition::is(size, 0)?).or(Condition::is(&extent, 0)?))? {
                extent = cx.wide_mul(&extent, &cx.min(size, &Size::ONE)?)?;
            }
        }
        extent.check_i64()
    }
}
