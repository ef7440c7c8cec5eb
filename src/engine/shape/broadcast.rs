//! Broadcasting: sizes must be equal, or one of them 1.

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Function, Size};
use crate::engine::tensor::Dims;
use crate::engine::wording::listed;

/// The shape that two shapes broadcast to.
pub(crate) fn broadcast(cx: &mut Context, left: &[Size], right: &[Size]) -> Result<Dims> {
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut shape = Dims::from(long);
    for (dim, b) in (long.len() - short.len()..long.len()).zip(short).rev() {
        let a = &long[dim];
        let same = Condition::equal(a, b)?;
        let a_is_one = Condition::is(a, 1)?;
        let b_is_one = Condition::is(b, 1)?;
        if cx.proves(&same.clone().or(b_is_one.clone()))? {
            continue;
        }
        if cx.proves(&same.clone().or(a_is_one.clone()))? {
            shape[dim] = b.clone();
            continue;
        }
        cx.require(Condition::any([same, a_is_one, b_is_one]), || {
            let (a, b) = if left.len() >= right.len() { (a, b) } else { (b, a) };
            let first = listed(left);
            let second = listed(right);
            let message = format!(
                "{first} and {second} do not broadcast: in dimension {dim} they have {a} and {b}, and neither is 1"
            );
            Error::new(Reason::BroadcastMismatch, message).shapes(left, right).dim(dim).expected(a).actual(b)
        })?;
        shape[dim] = broadcast_size(cx, a, b)?;
    }
    Ok(shape)
}

/// The shape that all the shapes broadcast to. They are checked in pairs, which is equivalent to broadcasting them one
/// after another, and gives far shorter conditions.
pub(crate) fn broadcast_many(cx: &mut Context, shapes: &[&[Size]]) -> Result<Dims> {
    for (index, right) in shapes.iter().enumerate() {
        for left in &shapes[..index] {
            cx.budget.charge(1 + right.len() as u64)?;
            if left != right {
                broadcast(cx, left, right)?;
            }
        }
    }
    let yields = |a: &Size, b: &Size| cx.proves(&Condition::equal(a, b)?.or(Condition::is(a, 1)?));
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let size_at = |from_end: usize| {
        let mut rivals: Vec<Size> = Vec::new();
        for size in shapes.iter().filter_map(|shape| shape.iter().rev().nth(from_end)) {
            if !rivals.iter().any(|rival| yields(size, rival) == Ok(true)) {
                rivals.retain(|rival| yields(rival, size) != Ok(true));
                rivals.push(size.clone());
            }
        }
        if let [only] = &rivals[..] {
            return cx.simplify(only);
        }
        let least = cx.prover().extremum(Function::Min, &rivals)?;
        cx.mul(&cx.prover().extremum(Function::Max, &rivals)?, &cx.min(&least, &Size::ONE)?)
    };
    (0..rank).rev().map(size_at).collect()
}

/// Requires that no size of a shape from the caller is negative.
pub(crate) fn require_sizes(cx: &mut Context, shape: &[Size]) -> Result<()> {
    shape.iter().enumerate().try_for_each(|(dim, size)| {
        cx.require(Condition::is_nonnegative(size)?, || {
            let message = format!("dimension {dim} of {} has the negative size {size}", listed(shape));
            Error::new(Reason::NegativeSize, message).shapes(&[], shape).dim(dim).actual(size)
        })
    })
}

/// The size that two sizes broadcast to, given that they do.
fn broadcast_size(cx: &Context, a: &Size, b: &Size) -> Result<Size> {
    if cx.finds_conditions() {
        // It is now a fact that the sizes broadcast, which may be enough to prove which of them is the result.
        for (winner, other) in [(a, b), (b, a)] {
            if cx.proves(&Condition::equal(a, b)?.or(Condition::is(other, 1)?))? {
                return cx.simplify(winner);
            }
        }
    }
    // The result is the larger size, except that 0 and 1 broadcast to 0.
    cx.mul(&cx.max(a, b)?, &cx.min(&cx.min(a, b)?, &Size::ONE)?)
}
