//! Lists of sizes, and arguments that name dimensions.

use smallvec::SmallVec;

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::MAX_RANK;
use crate::engine::symbolic::{Condition, Size};

/// One size for each dimension. Up to 8 are kept inline.
pub(crate) type Dims = SmallVec<[Size; 8]>;

/// Dimensions from outermost to innermost in memory.
pub(crate) type Order = SmallVec<[u8; 16]>;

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

pub(crate) fn indices(order: &[u8]) -> impl DoubleEndedIterator<Item = usize> + Clone {
    order.iter().map(|&dim| usize::from(dim))
}

#[inline]
pub(crate) fn all_static(sizes: &[Size]) -> bool {
    sizes.iter().all(|size| size.as_int().is_some())
}

/// The condition that a tensor of this shape has no elements.
pub(crate) fn is_empty(cx: &Context, shape: &[Size]) -> Result<Condition> {
    Condition::try_any(shape.iter().map(|size| {
        let is_zero = Condition::is(size, 0)?;
        Ok(if cx.prover().refutes(&is_zero)? { false.into() } else { is_zero })
    }))
}
