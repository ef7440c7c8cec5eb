//! Joining tensors along a dimension.

use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::wording::listed;

/// The condition that two shapes can be joined along `dim`: they agree in rank and in every other dimension.
pub(crate) fn can_join(first: &[Size], other: &[Size], dim: usize) -> Result<Condition> {
    if first.len() != other.len() {
        return Ok(false.into());
    }
    let pairs = first.iter().zip(other).enumerate().filter(|&(index, (a, b))| index != dim && a != b);
    Condition::try_all(pairs.map(|(_, (a, b))| Condition::equal(a, b)))
}

pub(crate) fn cannot_join(first: &[Size], other: &[Size], dim: usize) -> Error {
    let a = listed(first);
    let b = listed(other);
    Error::argument(format!("cannot join {a} and {b} along dimension {dim}: their other sizes differ"))
        .shapes(first, other)
        .dim(dim)
}
