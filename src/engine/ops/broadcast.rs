//! Expand and broadcasting.

use smallvec::smallvec;

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::{Dims, Layout, check_rank, is_empty};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Tensor, check_fits};
use crate::engine::wording::{counted, listed};

pub(crate) fn expand(cx: &mut Context, x: &Tensor, target: &[Size]) -> Result<Tensor> {
    let mut view = x.bare_view();
    expand_into(cx, x, target, &mut view.layout).map(|()| view)
}

/// Fills the layout of `x.bare_view()` in place, since moving a tensor costs as much as working this one out.
/// Every error, whatever its cause, holds both shapes.
#[inline]
pub(crate) fn expand_into(cx: &mut Context, x: &Tensor, target: &[Size], to: &mut Layout) -> Result<()> {
    cx.concluded(|cx| lay_out(cx, x, target, to)).map_err(|error| {
        let verb = if error.reason() == Reason::DependsOnSymbols { "expanding" } else { "cannot expand" };
        error.while_doing(format_args!("{verb} {} to {}", listed(x.shape()), listed(target))).shapes(x.shape(), target)
    })
}

fn lay_out(cx: &mut Context, x: &Tensor, target: &[Size], to: &mut Layout) -> Result<()> {
    let from = &x.layout;
    let Some(added) = target.len().checked_sub(from.rank()) else {
        let (has, asked) = (counted(from.rank(), "dimension"), target.len());
        let message =
            format!("the tensor has {has} and the target only {asked}; expand can add dimensions but not drop them");
        return Err(Error::new(Reason::ExpandRank, message).expected(from.rank()).actual(asked));
    };
    check_rank(target.len())?;
    to.shape.extend(target.iter().cloned());
    to.strides.extend(target.iter().map(|_| Size::ZERO));
    let (shape, strides) = (to.shape.as_mut_slice(), to.strides.as_mut_slice());
    for (dim, asked) in target.iter().enumerate().rev() {
        let size = dim.checked_sub(added).map(|old| &from.shape[old]);
        match (size, asked.as_int()) {
            (None, Some(0..)) => {}
            (None, _) => cx.require(Condition::is_nonnegative(asked)?, || negative(asked, dim, true))?,
            (Some(size), Some(0..)) if size == asked || size.as_int() == Some(1) => {}
            (Some(size), _) => shape[dim] = expanded_size(cx, size, asked, dim)?,
        }
    }
    for dim in (0..target.len()).rev() {
        match dim.checked_sub(added) {
            Some(old) if keeps_stride(cx, &from.shape[old], shape, dim)? => strides[dim] = from.strides[old].clone(),
            // A new dimension of size 1 sits just outside its neighbour, unless the tensor was a scalar.
            None if from.rank() > 0 && shape[dim] == Size::ONE => {
                strides[dim] = cx.mul(&shape[dim + 1], &strides[dim + 1])?
            }
            _ => {}
        }
    }
    check_fits(x.dtype, to)
}

fn expanded_size(cx: &mut Context, size: &Size, asked: &Size, dim: usize) -> Result<Size> {
    if size == asked || asked.as_int() == Some(-1) {
        return Ok(size.clone());
    }
    cx.require(Condition::at_least(asked, &(-1).into())?, || negative(asked, dim, false))?;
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

fn negative(asked: &Size, dim: usize, is_new: bool) -> Error {
    let error = if is_new && asked.as_int() == Some(-1) {
        let message = format!("dimension {dim} is new, so -1 has no size to keep; write its size");
        Error::new(Reason::ExpandInferredNewDim, message)
    } else {
        Error::new(Reason::NegativeSize, format!("dimension {dim} asks for the negative size {asked}"))
    };
    error.dim(dim).actual(asked)
}

/// Whether an old dimension stays as it is, rather than repeat its one element.
#[inline]
fn keeps_stride(cx: &mut Context, size: &Size, shape: &[Size], dim: usize) -> Result<bool> {
    if let (Some(old), Some(new)) = (size.as_int(), shape[dim].as_int()) {
        return Ok(old == new);
    }
    let same = Condition::equal(size, &shape[dim])?;
    if same == true.into() {
        return Ok(true);
    }
    let empty = is_empty(cx, shape)?;
    Ok(!cx.proves(&Condition::is(size, 1)?.or(empty.clone()))? && cx.assume(same.or(empty))?)
}

pub(super) fn expand_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    expand(cx, x, other.shape())
}

/// The shape that two shapes broadcast to.
pub(super) fn broadcast(cx: &mut Context, left: &[Size], right: &[Size]) -> Result<Dims> {
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut shape = Dims::from(long);
    for (dim, b) in (long.len() - short.len()..long.len()).zip(short).rev() {
        let a = &long[dim];
        let (same, a_is_one, b_is_one) = (Condition::equal(a, b)?, Condition::is(a, 1)?, Condition::is(b, 1)?);
        if cx.proves(&same.clone().or(b_is_one.clone()))? {
            continue;
        }
        if cx.proves(&same.clone().or(a_is_one.clone()))? {
            shape[dim] = b.clone();
            continue;
        }
        cx.require(Condition::any([same, a_is_one, b_is_one]), || {
            let (a, b) = if left.len() >= right.len() { (a, b) } else { (b, a) };
            let (first, second) = (listed(left), listed(right));
            let message = format!(
                "{first} and {second} do not broadcast: in dimension {dim} they have {a} and {b}, and neither is 1"
            );
            Error::new(Reason::BroadcastMismatch, message).shapes(left, right).dim(dim).expected(a).actual(b)
        })?;
        // The larger one, except that 1 gives way to 0.
        shape[dim] = cx.mul(&cx.max(a, b)?, &cx.min(&cx.min(a, b)?, &Size::ONE)?)?;
    }
    Ok(shape)
}

pub(super) fn broadcast_shapes(cx: &mut Context, shapes: &[Value]) -> Result<Dims> {
    shapes.iter().try_fold(Dims::new(), |so_far, value| {
        let shape: Dims = if let Value::Int(_) = value { smallvec![value.read()?] } else { value.read()? };
        check_rank(shape.len())?;
        require_sizes(cx, &shape)?;
        broadcast(cx, &so_far, &shape)
    })
}

pub(super) fn broadcast_tensors(cx: &mut Context, tensors: &[Value]) -> Result<Vec<Tensor>> {
    let tensors: Vec<&Tensor> = tensors.iter().map(Value::read).collect::<Result<_>>()?;
    let shape =
        cx.concluded(|cx| tensors.iter().try_fold(Dims::new(), |so_far, x| broadcast(cx, &so_far, x.shape())))?;
    super::split::charge_pieces(cx, tensors.len(), &shape)?;
    tensors.into_iter().map(|x| expand(cx, x, &shape)).collect()
}

/// A shape that is given outright has no negative size.
pub(super) fn require_sizes(cx: &mut Context, shape: &[Size]) -> Result<()> {
    shape.iter().enumerate().try_for_each(|(dim, size)| {
        cx.require(Condition::is_nonnegative(size)?, || {
            let message = format!("dimension {dim} of {} has the negative size {size}", listed(shape));
            Error::new(Reason::NegativeSize, message).shapes(&[], shape).dim(dim).actual(size)
        })
    })
}
