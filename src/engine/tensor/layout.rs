//! Where a tensor's elements lie: shape, strides and offset, all in elements.

use super::dims::{Dims, all_static, is_empty, resolve_dim};
use super::strides::{dense_strides, running_products};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub shape: Dims,
    pub strides: Dims,
    pub offset: Size,
}

impl Layout {
    /// A layout with no dimensions yet, to `push` them onto.
    #[inline]
    pub fn at(offset: Size) -> Self {
        Self { shape: Dims::new(), strides: Dims::new(), offset }
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn dim(&self, dim: i64) -> Result<usize> {
        resolve_dim(dim, self.rank()).map_err(|error| error.shape(&self.shape))
    }

    /// Like `dim`, for the ops that accept 0 and -1 on a scalar.
    pub fn dim_or_scalar(&self, dim: i64) -> Result<usize> {
        resolve_dim(dim, self.rank().max(1)).map_err(|error| error.shape(&self.shape))
    }

    /// Fills in row-major strides, for a layout that has only its shape so far.
    #[inline]
    pub fn lay_out_row_major(&mut self, cx: &Context) -> Result<()> {
        running_products(cx, &self.shape, 0..self.shape.len(), true, &mut self.strides)
    }

    #[inline]
    pub fn push(&mut self, size: Size, stride: Size) {
        self.shape.push(size);
        self.strides.push(stride);
    }

    pub fn remove(&mut self, dim: usize) -> (Size, Size) {
        (self.shape.remove(dim), self.strides.remove(dim))
    }

    /// The layout of these dimensions alone, in this order.
    pub fn select_dims(&self, dims: impl Iterator<Item = usize>) -> Self {
        let mut selected = Self::at(self.offset.clone());
        dims.for_each(|dim| selected.push(self.shape[dim].clone(), self.strides[dim].clone()));
        selected
    }

    /// Moves the offset `steps` along a dimension.
    pub fn advance(&mut self, cx: &Context, dim: usize, steps: &Size) -> Result<()> {
        self.offset = cx.add(&self.offset, &cx.mul(steps, &self.strides[dim])?)?;
        Ok(())
    }

    pub fn map_sizes(&self, mut change: impl FnMut(&Size) -> Result<Size>) -> Result<Self> {
        let shape = self.shape.iter().map(&mut change).collect::<Result<_>>()?;
        let strides = self.strides.iter().map(&mut change).collect::<Result<_>>()?;
        Ok(Self { shape, strides, offset: change(&self.offset)? })
    }

    /// Runs `reason` on the premise that the layout has elements. Returns its result, and the condition for the empty
    /// case if that case was excluded. An empty tensor's strides do not matter, and proofs are much shorter without the
    /// case.
    pub fn unless_empty<T>(
        &self,
        cx: &Context,
        reason: impl FnOnce(&Context, &Self) -> Result<T>,
    ) -> Result<(T, Condition)> {
        let empty = is_empty(cx, &self.shape)?;
        if !matches!(empty, Condition::Constant(_))
            && let Some(inner) = cx.supposing(&!empty.clone())?
        {
            return Ok((reason(&inner, &self.map_sizes(|size| inner.simplify(size))?)?, empty));
        }
        Ok((reason(cx, self)?, false.into()))
    }

    pub fn sizes(&self) -> impl Iterator<Item = &Size> + Clone {
        self.shape.iter().chain(&self.strides).chain([&self.offset])
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        all_static(&self.shape) && all_static(&self.strides) && self.offset.as_int().is_some()
    }

    /// Whether the strides are exactly the dense strides for this order of dimensions.
    pub fn follows(&self, cx: &Context, order: impl DoubleEndedIterator<Item = usize>) -> bool {
        dense_strides(cx, &self.shape, order).is_ok_and(|strides| strides == self.strides)
    }
}
