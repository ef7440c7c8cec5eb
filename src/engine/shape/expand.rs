//! The sizes of an expand, in which only a size of 1 can grow and -1 keeps a size.

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size, Truth};

pub(crate) fn expanded_size(cx: &mut Context, size: &Size, asked: &Size, dim: usize) -> Result<Size> {
    if size == asked || asked.as_int() == Some(-1) {
        return Ok(size.clone());
    }
    cx.require(Condition::at_least(asked, &(-1).into())?, || negative(asked, dim))?;
    let is_kept = Condition::is(asked, -1)?;
    let fits = Condition::is(size, 1)?.or(Condition::equal(size, asked)?).or(is_kept.clone());
    cx.require(fits, || {
        let message = format!(
            "dimension {dim} would go from {size} to {asked}, but only a size of 1 can grow; write {size} or -1 there"
        );
        Error::new(Reason::ExpandSizeMismatch, message).dim(dim).expected(size).actual(asked)
    })?;
    if cx.prover().refutes(&is_kept)? {
        return Ok(asked.clone());
    }
    cx.add(asked, &cx.mul(&cx.one_if_positive(&asked.neg())?, &cx.add(size, &Size::ONE)?)?)
}

/// Requires a size of 0 or more for a dimension that the expand adds, since -1 has no size to keep there.
pub(crate) fn require_new_size(cx: &mut Context, asked: &Size, dim: usize) -> Result<()> {
    let is_size = Condition::is_nonnegative(asked)?;
    let is_size_or_minus_one = Condition::at_least(asked, &(-1).into())?;
    let inferred = || {
        let message = format!("dimension {dim} is new, so -1 has no size to keep; write its size");
        Error::new(Reason::ExpandInferredNewDim, message).dim(dim).actual(asked)
    };
    match cx.prover().truth(&is_size)? {
        Truth::Always => Ok(()),
        Truth::Never => cx.require(is_size_or_minus_one, || negative(asked, dim)).and_then(|()| Err(inferred())),
        Truth::Depends if cx.proves(&is_size_or_minus_one)? => cx.require(is_size, inferred),
        Truth::Depends => cx.require(is_size, || negative(asked, dim)),
    }
}

fn negative(asked: &Size, dim: usize) -> Error {
    Error::new(Reason::NegativeSize, format!("dimension {dim} asks for the negative size {asked}"))
        .dim(dim)
        .actual(asked)
}
