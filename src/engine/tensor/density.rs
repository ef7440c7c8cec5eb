//! The conditions under which a layout is contiguous, or dense in any order.

use super::dims::{indices, is_empty};
use super::layout::Layout;
use super::memory_format::MemoryFormat;
use super::strides::channels_last_order;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};

impl Layout {
    pub fn is_contiguous(&self, cx: &Context, format: MemoryFormat) -> Result<Condition> {
        match format {
            MemoryFormat::Contiguous | MemoryFormat::Preserve => {
                let empty = is_empty(cx, &self.shape)?;
                if empty == true.into() { Ok(empty) } else { Ok(empty.or(self.is_nested(cx, 0..self.rank())?)) }
            }
            _ if MemoryFormat::channels_last(self.rank()) == Some(format) => {
                self.is_nested(cx, indices(&channels_last_order(self.rank())))
            }
            _ => Ok(false.into()),
        }
    }

    /// The condition that each stride is the product of the sizes after it in `order`. Size-1 dimensions may have any
    /// stride.
    fn is_nested(&self, cx: &Context, order: impl DoubleEndedIterator<Item = usize>) -> Result<Condition> {
        let mut inside = Size::ONE;
        Condition::try_all(order.rev().map(|dim| {
            let fits = match Condition::equal(&self.strides[dim], &inside)? {
                always @ Condition::Constant(true) => always,
                fits => Condition::is(&self.shape[dim], 1)?.or(fits),
            };
            inside = cx.wide_mul(&inside, &self.shape[dim])?;
            Ok(fits)
        }))
    }

    /// The condition that the elements fill a block of memory with no gaps or overlaps, in any order.
    pub fn is_dense(&self, cx: &Context) -> Result<Condition> {
        let contiguous = self.is_contiguous(cx, MemoryFormat::Contiguous)?;
        if contiguous == true.into() {
            return Ok(contiguous);
        }
        // A permuted dense tensor needs no proof, and the general condition grows with the square of the rank.
        if self.is_nested(cx, indices(&self.typical_order(cx)?))? == true.into() {
            return Ok(true.into());
        }
        cx.budget.charge(self.rank() as u64 * self.sizes().map(Size::complexity).sum::<u64>())?;
        let moves = |dim: usize| Condition::at_least(&self.shape[dim], &2.into());
        let others = |dim: usize| (0..self.rank()).filter(move |&other| other != dim);
        // The dimensions longer than 1 are dense if their strides all differ, and each stride is either 1 or another
        // such dimension's size times its stride.
        let chained = Condition::try_all((0..self.rank()).map(|dim| {
            let stride = &self.strides[dim];
            let follows = Condition::try_any(others(dim).map(|inner| {
                Ok(moves(inner)?
                    .and(Condition::equal(stride, &cx.wide_mul(&self.strides[inner], &self.shape[inner])?)?))
            }))?;
            let has_twin = Condition::try_any(
                (0..dim).map(|twin| Ok(moves(twin)?.and(Condition::equal(stride, &self.strides[twin])?))),
            )?;
            Ok((!moves(dim)?).or(Condition::is(stride, 1)?.or(follows).and(!has_twin)))
        }))?;
        Ok(is_empty(cx, &self.shape)?.or(chained))
    }
}
