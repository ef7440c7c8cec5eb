//! Where a tensor's elements lie: shape, strides and offset, all in elements.

use std::fmt;

use smallvec::SmallVec;

use super::context::Context;
use super::error::{Error, Reason, Result};
use super::limits::MAX_RANK;
use super::symbolic::{Condition, Size};
use super::wording::counted;

/// One size for each dimension. Up to 8 are kept inline.
pub(crate) type Dims = SmallVec<[Size; 8]>;
/// Dimensions from outermost to innermost in memory.
pub(crate) type Order = SmallVec<[u8; 16]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryFormat {
    Contiguous,
    ChannelsLast,
    ChannelsLast3d,
    Preserve,
}

impl MemoryFormat {
    pub(crate) const ALL: [Self; 4] = [Self::Contiguous, Self::ChannelsLast, Self::ChannelsLast3d, Self::Preserve];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Contiguous => "contiguous_format",
            Self::ChannelsLast => "channels_last",
            Self::ChannelsLast3d => "channels_last_3d",
            Self::Preserve => "preserve_format",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|format| format.name() == name)
            .or((name == "contiguous").then_some(Self::Contiguous))
    }

    /// The channels-last format of this rank, if it has one.
    pub(crate) fn channels_last(rank: usize) -> Option<Self> {
        [(4, Self::ChannelsLast), (5, Self::ChannelsLast3d)]
            .into_iter()
            .find_map(|(r, format)| (r == rank).then_some(format))
    }
}

impl fmt::Display for MemoryFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "torch.{}", self.name())
    }
}

pub(crate) fn check_rank(rank: usize) -> Result<()> {
    if rank <= MAX_RANK { Ok(()) } else { Err(Error::limit("dimensions in a tensor", MAX_RANK).actual(rank)) }
}

/// A dimension argument as an index below `count`. Negative ones count from the end.
pub(crate) fn resolve_dim(dim: i64, count: usize) -> Result<usize> {
    let wrapped = if dim < 0 { dim.saturating_add_unsigned(count as u64) } else { dim };
    usize::try_from(wrapped).ok().filter(|&index| index < count).ok_or_else(|| {
        let error = match count.checked_sub(1) {
            None => Error::new(Reason::DimOutOfRange, format!("a scalar has no dimension {dim}, nor any other")),
            Some(last) => {
                let message = format!("dimension {dim} is out of range; write one from -{count} to {last}");
                Error::new(Reason::DimOutOfRange, message).expected(format_args!("-{count} <= dim <= {last}"))
            }
        };
        error.actual(dim)
    })
}

/// Resolves dimension arguments that must all differ.
pub(crate) fn resolve_distinct_dims(dims: &[i64], count: usize) -> Result<Order> {
    let mut resolved = Order::new();
    for &dim in dims {
        let index = resolve_dim(dim, count)?;
        if resolved.contains(&(index as u8)) {
            return Err(Error::argument(format!("dimension {index} is named twice")).dim(index));
        }
        resolved.push(index as u8);
    }
    Ok(resolved)
}

pub(crate) fn row_major_order(rank: usize) -> Order {
    (0..=u8::MAX).take(rank).collect()
}

pub(crate) fn channels_last_order(rank: usize) -> Order {
    let mut order = row_major_order(rank);
    order[1..].rotate_left(1);
    order
}

/// Dense strides for an order. A size of 0 counts as 1, and a dynamic size as itself.
pub(crate) fn dense_strides(
    cx: &Context,
    shape: &[Size],
    order: impl DoubleEndedIterator<Item = usize>,
) -> Result<Dims> {
    let mut strides = Dims::new();
    running_products(cx, shape, order, true, &mut strides).map(|()| strides)
}

#[inline]
fn running_products(
    cx: &Context,
    shape: &[Size],
    order: impl DoubleEndedIterator<Item = usize>,
    skips_zeros: bool,
    strides: &mut Dims,
) -> Result<()> {
    strides.extend(shape.iter().map(|_| Size::ONE));
    let (strides, mut inner) = (strides.as_mut_slice(), None::<usize>);
    for dim in order.rev() {
        strides[dim] = match inner.replace(dim) {
            None => continue,
            Some(inner) if skips_zeros && shape[inner].as_int() == Some(0) => strides[inner].clone(),
            Some(inner) => cx.mul(&strides[inner], &shape[inner])?,
        };
    }
    Ok(())
}

pub(crate) fn indices(order: &[u8]) -> impl DoubleEndedIterator<Item = usize> + Clone {
    order.iter().map(|&dim| usize::from(dim))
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

#[derive(Clone, Debug, PartialEq, Eq)]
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

    /// For the ops that accept 0 and -1 on a scalar.
    pub fn dim_or_scalar(&self, dim: i64) -> Result<usize> {
        resolve_dim(dim, self.rank().max(1)).map_err(|error| error.shape(&self.shape))
    }

    /// Gives a layout that has only its shape so far the row-major strides.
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

    pub fn sizes(&self) -> impl Iterator<Item = &Size> + Clone {
        self.shape.iter().chain(&self.strides).chain([&self.offset])
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        all_static(&self.shape) && all_static(&self.strides) && self.offset.as_int().is_some()
    }

    /// Whether the strides are the dense ones of this order.
    pub fn follows(&self, cx: &Context, order: impl DoubleEndedIterator<Item = usize>) -> bool {
        dense_strides(cx, &self.shape, order).is_ok_and(|strides| strides == self.strides)
    }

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

    /// Where each stride, size-1 dimensions aside, is the product of the sizes inside it.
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

    /// Where the elements fill a block of memory exactly once, in any order.
    pub fn is_dense(&self, cx: &Context) -> Result<Condition> {
        let contiguous = self.is_contiguous(cx, MemoryFormat::Contiguous)?;
        if contiguous == true.into() {
            return Ok(contiguous);
        }
        // A permuted dense tensor needs no proof, and the general condition grows with the square of the rank.
        if self.is_nested(cx, indices(&self.typical_order(cx)))? == true.into() {
            return Ok(true.into());
        }
        cx.budget.charge(self.rank() as u64 * self.sizes().map(Size::parts).sum::<u64>())?;
        let moves = |dim: usize| Condition::at_least(&self.shape[dim], &2.into());
        let others = |dim: usize| (0..self.rank()).filter(move |&other| other != dim);
        // Dimensions that move form one chain if their strides differ, and each starts it or follows another.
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

#[inline]
pub(crate) fn all_static(sizes: &[Size]) -> bool {
    sizes.iter().all(|size| size.as_int().is_some())
}

/// Where a tensor of this shape has no elements.
pub(crate) fn is_empty(cx: &Context, shape: &[Size]) -> Result<Condition> {
    Condition::try_any(shape.iter().map(|size| {
        let is_zero = Condition::is(size, 0)?;
        Ok(if cx.prover().refutes(&is_zero)? { false.into() } else { is_zero })
    }))
}
