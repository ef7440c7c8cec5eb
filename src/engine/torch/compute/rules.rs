//! Requirements that many ops share. Their errors carry the shapes.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::{broadcast, broadcast_many};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Tensor, all_static};
use crate::engine::torch::argument::Sizes;
use crate::engine::wording::{counted, listed};

pub(super) fn check_ranks(what: &str, x: &Tensor, ranks: RangeInclusive<usize>) -> Result<()> {
    if ranks.contains(&x.rank()) {
        return Ok(());
    }
    let wanted = match (*ranks.start(), *ranks.end()) {
        (least, usize::MAX) => format!("at least {}", counted(least, "dimension")),
        (least, most) if least == most => counted(least, "dimension"),
        (least, most) => format!("{least} to {most} dimensions"),
    };
    let message = format!("{what} must have {wanted}, but its shape is {}", listed(x.shape()));
    Err(Error::argument(message).shape(x.shape()).expected(wanted).actual(x.rank()))
}

pub(super) fn require_at_least(cx: &mut Context, what: &str, size: &Size, least: i64) -> Result<()> {
    cx.require(Condition::at_least(size, &least.into())?, || {
        Error::argument(format!("{what} is {size}, but it must be at least {least}")).expected(least).actual(size)
    })
}

/// Requires that no dimension from `first` on is empty.
pub(super) fn require_filled(cx: &mut Context, x: &Tensor, first: usize) -> Result<()> {
    (first..x.rank()).try_for_each(|dim| require_elements(cx, x, dim))
}

pub(super) fn require_elements(cx: &mut Context, x: &Tensor, dim: usize) -> Result<()> {
    cx.require(Condition::at_least(&x.shape()[dim], &Size::ONE)?, || {
        Error::argument(format!("dimension {dim} of {} cannot be empty", listed(x.shape()))).shape(x.shape()).dim(dim)
    })
}

/// Requires two sizes to be equal. They come from the shapes of `a` and `b`, which the error shows.
pub(super) fn require_match(
    cx: &mut Context,
    what: &str,
    [a, b]: [&Tensor; 2],
    [wanted, found]: [&Size; 2],
) -> Result<()> {
    cx.require(Condition::equal(wanted, found)?, || {
        let message = format!("{} and {} differ in {what}: {wanted} and {found}", listed(a.shape()), listed(b.shape()));
        Error::argument(message).shapes(a.shape(), b.shape()).expected(wanted).actual(found)
    })
}

pub(super) fn same_shape(a: &[Size], b: &[Size]) -> Result<Condition> {
    if a.len() != b.len() {
        return Ok(false.into());
    }
    Condition::try_all(a.iter().zip(b).map(|(a, b)| Condition::equal(a, b)))
}

pub(super) fn require_shape(cx: &mut Context, what: &str, shape: &[Size], wanted: &[Size]) -> Result<()> {
    cx.require(same_shape(shape, wanted)?, || {
        Error::argument(format!("{what} must be {}, but it is {}", listed(wanted), listed(shape))).shapes(shape, wanted)
    })
}

/// Requires `shape` to broadcast to `target` without changing `target`.
pub(super) fn require_expands(cx: &mut Context, shape: &[Size], target: &[Size]) -> Result<()> {
    let pairs = shape.iter().rev().zip(target.iter().rev()).filter(|(size, wanted)| size != wanted);
    let fits = Condition::try_all(
        pairs.map(|(size, wanted)| Ok(Condition::equal(size, wanted)?.or(Condition::is(size, 1)?))),
    )?;
    cx.require(fits.and((shape.len() <= target.len()).into()), || {
        let message = format!("{} does not broadcast to {}", listed(shape), listed(target));
        Error::new(Reason::BroadcastMismatch, message).shapes(shape, target)
    })
}

pub(super) fn broadcast_all<'s>(cx: &mut Context, shapes: impl IntoIterator<Item = &'s [Size]>) -> Result<Dims> {
    let shapes: SmallVec<[&[Size]; 3]> = shapes.into_iter().collect();
    if shapes.iter().filter(|shape| !all_static(shape)).count() > 2 {
        return broadcast_many(cx, &shapes);
    }
    shapes.into_iter().try_fold(Dims::new(), |so_far, shape| match shape {
        _ if so_far.is_empty() => Ok(shape.into()),
        _ if so_far.ends_with(shape) => Ok(so_far),
        _ => broadcast(cx, &so_far, shape),
    })
}

/// One setting for each of `count` dimensions, none below `least`. A single value applies to every dimension.
pub(super) fn per_dimension(
    cx: &mut Context,
    what: &str,
    Sizes(sizes): &Sizes,
    count: usize,
    least: i64,
) -> Result<Dims> {
    if sizes.len() != 1 && sizes.len() != count {
        let message = format!("{what} is {}, but it needs {}", listed(sizes), counted(count, "item"));
        return Err(Error::argument(message).expected(count).actual(sizes.len()));
    }
    sizes.iter().try_for_each(|size| require_at_least(cx, what, size, least))?;
    Ok(sizes.iter().cycle().take(count).cloned().collect())
}

pub(super) fn is_multiple(cx: &Context, size: &Size, factor: &Size) -> Result<Condition> {
    Condition::equal(&cx.wide_mul(&cx.quotient(size, factor)?, factor)?, size)
}

/// `size / factor`, which must be whole.
pub(super) fn divided(cx: &mut Context, what: &str, x: &Tensor, size: &Size, factor: &Size) -> Result<Size> {
    cx.require(is_multiple(cx, size, factor)?, || {
        let message = format!("{what} of {} must be a multiple of {factor}, but that is {size}", listed(x.shape()));
        Error::argument(message).shape(x.shape()).expected(factor).actual(size)
    })?;
    cx.quotient(size, factor)
}
