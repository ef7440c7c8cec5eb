//! Picking elements by a tensor of indices.

use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, check_rank};

/// The shape with dimension `dim` replaced by the shape of its indices.
pub(crate) fn indexed(shape: &[Size], dim: usize, indices: &[Size]) -> Result<Dims> {
    check_rank(shape.len() + indices.len() - 1)?;
    Ok(shape[..dim].iter().chain(indices).chain(&shape[dim + 1..]).cloned().collect())
}

/// The condition that every index from `least` to `greatest` is within `size`. Negative indexes count from the end.
pub(crate) fn is_in_bounds(least: &Size, greatest: &Size, size: &Size) -> Result<Condition> {
    let from_below = if least.is_plain() { true.into() } else { Condition::at_least(least, &size.neg())? };
    Ok(from_below.and(Condition::greater(size, greatest)?))
}
