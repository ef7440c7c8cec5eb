//! Expand and broadcasting.

use smallvec::smallvec;

use super::split::charge_pieces;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::{broadcast, expanded_size, require_new_size, require_sizes};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::{Dims, Layout, Tensor, check_fits, check_rank, is_empty};
use crate::engine::torch::value::Value;
use crate::engine::wording::{counted, listed};

pub(crate) fn expand(cx: &mut Context, x: &Tensor, target: &[Size]) -> Result<Tensor> {
    let mut view = x.bare_view();
    expand_into(cx, x, target, &mut view.layout).map(|()| view)
}

/// Fills `to`, the layout of `x.bare_view()`, in place, since moving a tensor costs as much as computing the result.
/// Every error carries both shapes.
#[inline]
pub(crate) fn expand_into(cx: &mut Context, x: &Tensor, target: &[Size], to: &mut Layout) -> Result<()> {
    cx.run_checked(|cx| lay_out(cx, x, target, to)).map_err(|error| {
        let verb = if error.reason() == Reason::DependsOnSymbols { "expanding" } else { "cannot expand" };
        error.while_doing(format_args!("{verb} {} to {}", listed(x.shape()), listed(target))).shapes(x.shape(), target)
    })
}

fn lay_out(cx: &mut Context, x: &Tensor, target: &[Size], to: &mut Layout) -> Result<()> {
    let from = &x.layout;
    let Some(added) = target.len().checked_sub(from.rank()) else {
        let has = counted(from.rank(), "dimension");
        let asked = target.len();
        let message =
            format!("the tensor has {has} and the target only {asked}; expand can add dimensions but not drop them");
        return Err(Error::new(Reason::ExpandRank, message).expected(from.rank()).actual(asked));
    };
    check_rank(target.len())?;
    to.shape.extend(target.iter().cloned());
    to.strides.extend(target.iter().map(|_| Size::ZERO));
    let shape = to.shape.as_mut_slice();
    let strides = to.strides.as_mut_slice();
    let old_shape = from.shape.as_slice();
    let old_strides = from.strides.as_slice();
    // The strides of dimensions below this index need the whole shape, so the second loop computes them.
    let mut unsettled = added;
    for (dim, asked) in target.iter().enumerate().rev() {
        match (dim.checked_sub(added), asked.as_int()) {
            (None, Some(0..)) => {}
            (None, _) => require_new_size(cx, asked, dim)?,
            (Some(old), Some(0..)) if old_shape[old] == *asked => strides[dim] = old_strides[old].clone(),
            (Some(old), Some(0..)) if old_shape[old].as_int() == Some(1) => {}
            (Some(old), _) => {
                shape[dim] = expanded_size(cx, &old_shape[old], asked, dim)?;
                unsettled = unsettled.max(dim + 1);
            }
        }
    }
    for dim in (0..unsettled).rev() {
        match dim.checked_sub(added) {
            Some(old) => strides[dim] = expanded_stride(cx, &old_shape[old], &old_strides[old], shape, dim)?,
            // A new dimension of size 1 gets the next dimension's size times its stride, unless the tensor was a
            // scalar.
            None if from.rank() > 0 && shape[dim] == Size::ONE => {
                strides[dim] = cx.mul(&shape[dim + 1], &strides[dim + 1])?
            }
            _ => {}
        }
    }
    check_fits(x.dtype, to)
}

/// The stride of an existing dimension: unchanged, or 0 if the dimension grows from size 1.
#[inline]
fn expanded_stride(cx: &mut Context, size: &Size, stride: &Size, shape: &[Size], dim: usize) -> Result<Size> {
    let kept_if = |is_kept: bool| if is_kept { stride.clone() } else { Size::ZERO };
    if let (Some(old), Some(new)) = (size.as_int(), shape[dim].as_int()) {
        return Ok(kept_if(old == new));
    }
    let same = Condition::equal(size, &shape[dim])?;
    if same == true.into() {
        return Ok(stride.clone());
    }
    let empty = is_empty(cx, shape)?;
    if cx.proves(&Condition::is(size, 1)?.or(empty.clone()))? {
        return Ok(Size::ZERO);
    }
    let is_kept = same.or(empty);
    if cx.finds_conditions() && cx.prover().truth(&is_kept)? == Truth::Depends {
        // One formula covers both cases, so there is no need to assume either.
        return cx.mul(stride, &cx.one_if_positive(&cx.sub(size, &Size::ONE)?)?);
    }
    cx.assume(is_kept).map(kept_if)
}

pub(crate) fn expand_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    expand(cx, x, other.shape())
}

pub(crate) fn broadcast_shapes(cx: &mut Context, shapes: &[Value]) -> Result<Dims> {
    shapes.iter().try_fold(Dims::new(), |so_far, value| {
        let shape: Dims = if let Value::Int(_) = value { smallvec![value.read()?] } else { value.read()? };
        check_rank(shape.len())?;
        require_sizes(cx, &shape)?;
        broadcast(cx, &so_far, &shape)
    })
}

pub(crate) fn broadcast_tensors(cx: &mut Context, tensors: &[Value]) -> Result<Vec<Tensor>> {
    let tensors: Vec<&Tensor> = tensors.iter().map(Value::read).collect::<Result<_>>()?;
    let shape =
        cx.run_checked(|cx| tensors.iter().try_fold(Dims::new(), |so_far, x| broadcast(cx, &so_far, x.shape())))?;
    charge_pieces(cx, tensors.len(), &shape)?;
    tensors.into_iter().map(|x| expand(cx, x, &shape)).collect()
}

pub(crate) fn meshgrid(cx: &mut Context, tensors: &[Value], indexing: Option<&str>) -> Result<Vec<Tensor>> {
    let tensors = if let [Value::Tuple(only)] = tensors { &only.items } else { tensors };
    let axes: Vec<&Tensor> = tensors.iter().map(Value::read).collect::<Result<_>>()?;
    check_rank(axes.len())?;
    if axes.is_empty() || axes.iter().any(|axis| axis.rank() > 1 || axis.dtype != axes[0].dtype) {
        return Err(Error::argument("it takes one or more vectors or scalars, all of one dtype"));
    }
    let swaps = match indexing {
        None | Some("ij") => false,
        Some("xy") => axes.len() > 1,
        Some(_) => return Err(Error::argument("indexing must be \"ij\" or \"xy\"")),
    };
    let place = |index: usize| if swaps && index < 2 { 1 - index } else { index };
    let length = |dim| axes[place(dim)].shape().first().cloned().unwrap_or(Size::ONE);
    let shape: Dims = (0..axes.len()).map(length).collect();
    charge_pieces(cx, axes.len(), &shape)?;
    let grid = |(index, axis): (usize, &&Tensor)| {
        let mut strides: Dims = smallvec![Size::ZERO; shape.len()];
        strides[place(index)] = axis.layout.strides.first().cloned().unwrap_or(Size::ONE);
        axis.view(Layout { shape: shape.clone(), strides, offset: axis.layout.offset.clone() })
    };
    axes.iter().enumerate().map(grid).collect()
}
