//! `x[...]` and `x[...] = value`. Integers and slices make a view, and tensors, lists and masks then pick from it.

use smallvec::smallvec;

use super::dtypes::{BITS, check_dtype, same_dtype};
use super::factory::nested_shape;
use super::gather::require_indexable;
use super::in_place::{fill, require_writable};
use super::layout::{elementwise, row_major};
use super::rules::{broadcast_all, require_expands, same_shape};
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::is_in_bounds;
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::{Dims, Dtype, Layout, Tensor, check_rank};
use crate::engine::torch::argument::Operand;
use crate::engine::torch::value::Value;
use crate::engine::torch::views::permute::insert_unit;
use crate::engine::torch::views::slice::{select_in, slice_in};
use crate::engine::wording::{counted, listed};

/// The indices into one dimension of the view.
struct Pick {
    dim: usize,
    indices: Layout,
    /// Whether the number of indices is a mask's count of true elements, which depends on data.
    is_counted: bool,
}

fn is_mask(tensor: &Tensor) -> bool {
    matches!(tensor.dtype, Dtype::Bool | Dtype::Uint8)
}

/// How many of the tensor's dimensions an index addresses.
fn addressed(index: &Value) -> Result<usize> {
    Ok(match index {
        Value::None | Value::Ellipsis | Value::Truth(_) => 0,
        Value::Tensor(mask) if is_mask(mask) => mask.rank(),
        Value::Tuple(_) if let (shape, Some(Dtype::Bool)) = nested_shape(index)? => shape.len(),
        Value::Int(_) | Value::Slice(_) | Value::Tensor(_) | Value::Tuple(_) => 1,
        other => return Err(other.mismatch("an integer, slice, tensor, list, None or ... as an index")),
    })
}

/// Walks an index from left to right.
struct Walk<'a> {
    x: &'a Tensor,
    layout: Layout,
    /// The next dimension of `x`.
    dim: usize,
    /// The position in `layout` of the next dimension of `x`.
    at: usize,
    picks: Vec<Pick>,
}

impl Walk<'_> {
    fn pick(&mut self, indices: Layout, is_counted: bool) {
        self.picks.push(Pick { dim: self.at, indices, is_counted });
        self.at += 1;
    }

    /// Applies a boolean mask of this shape. `count` is its number of true elements, if known.
    fn mask(&mut self, cx: &mut Context, shape: &[Size], count: Option<Size>) -> Result<()> {
        let covered = self.x.shape().get(self.dim..self.dim + shape.len()).unwrap_or_default();
        cx.require(same_shape(shape, covered)?, || {
            let message = format!(
                "the mask {} does not match {} from dimension {}",
                listed(shape),
                listed(self.x.shape()),
                self.dim
            );
            Error::new(Reason::IndexOutOfRange, message).shapes(self.x.shape(), shape).dim(self.dim)
        })?;
        if shape.is_empty() {
            insert_unit(cx, &mut self.layout, self.at)?;
        }
        let is_counted = count.is_none();
        let count = count.map_or_else(|| cx.data_symbol(None, Some(&cx.product(shape)?)), Ok)?;
        let indices = Layout { shape: smallvec![count], strides: smallvec![Size::ONE], offset: Size::ZERO };
        (0..shape.len().max(1)).for_each(|_| self.pick(indices.clone(), is_counted));
        self.dim += shape.len();
        Ok(())
    }

    fn list(&mut self, cx: &mut Context, list: &Value) -> Result<()> {
        let (shape, dtype) = nested_shape(list)?;
        if dtype == Some(Dtype::Bool) {
            let mut count = 0;
            list.visit_leaves(&mut |leaf| leaf.read().map(|holds: bool| count += usize::from(holds)))?;
            return self.mask(cx, &shape, Some(Size::count(count)));
        }
        let x = self.x;
        let dim = self.dim;
        list.visit_leaves(&mut |leaf| {
            let index = leaf.read::<Size>().map_err(Error::mark_unsupported)?;
            let size = &x.shape()[dim];
            cx.require(is_in_bounds(&index, &index, size)?, || {
                let message = format!("index {index} is outside dimension {dim}, of size {size}");
                Error::new(Reason::IndexOutOfRange, message).shape(x.shape()).dim(dim).expected(size).actual(&index)
            })
        })?;
        self.pick(row_major(cx, Dtype::Int64, shape)?.layout, false);
        self.dim += 1;
        Ok(())
    }

    fn tensor(&mut self, cx: &mut Context, index: &Tensor) -> Result<()> {
        if index.rank() == 0 && BITS.has(index.dtype) {
            // PyTorch reads a scalar index tensor as an integer, so the result is a view at an offset that depends on
            // data.
            require_indexable(cx, self.x, self.dim, &[])?;
            let position = cx.data_symbol(None, Some(&cx.sub(&self.x.shape()[self.dim], &Size::ONE)?))?;
            self.layout.advance(cx, self.at, &position)?;
            self.layout.remove(self.at);
        } else {
            check_dtype("an index", index, &[Dtype::Int64, Dtype::Int32, Dtype::Bool])?;
            self.pick(index.layout.clone(), false);
        }
        self.dim += 1;
        Ok(())
    }
}

/// The view that the integers and slices make, and what is then picked from it.
fn walk(cx: &mut Context, x: &Tensor, indices: &[Value]) -> Result<(Tensor, Vec<Pick>)> {
    let too_many = |count: usize| {
        let message =
            format!("the index addresses {}, but {} has {}", counted(count, "dimension"), listed(x.shape()), x.rank());
        Error::new(Reason::IndexOutOfRange, message).shape(x.shape()).expected(x.rank()).actual(count)
    };
    let count = indices.iter().map(addressed).sum::<Result<usize>>()?;
    let skipped = x.rank().checked_sub(count).ok_or_else(|| too_many(count))?;
    let mut walk = Walk { x, layout: x.layout.clone(), dim: 0, at: 0, picks: Vec::new() };
    for index in indices {
        let reach = walk.dim + addressed(index)?;
        match index {
            Value::Ellipsis => (walk.dim, walk.at) = (walk.dim + skipped, walk.at + skipped),
            _ if reach > x.rank() => return Err(too_many(reach.max(walk.dim + 1))),
            Value::None => {
                insert_unit(cx, &mut walk.layout, walk.at)?;
                walk.at += 1;
            }
            Value::Int(position) => {
                select_in(cx, x, walk.dim, &mut walk.layout, walk.at, position)?;
                walk.dim += 1;
            }
            Value::Slice(ends) => {
                slice_in(cx, &mut walk.layout, walk.at, ends)?;
                (walk.dim, walk.at) = (walk.dim + 1, walk.at + 1);
            }
            Value::Truth(_) => walk.mask(cx, &[], Some(i64::from(index.read::<bool>()?).into()))?,
            Value::Tensor(mask) if is_mask(mask) => walk.mask(cx, mask.shape(), None)?,
            Value::Tensor(index) => walk.tensor(cx, index)?,
            list => walk.list(cx, list)?,
        }
        check_rank(walk.layout.rank().saturating_sub(x.rank()))?;
    }
    Ok((x.view(walk.layout)?, walk.picks))
}

/// The result of applying the picks to the view, and the range of its dimensions that come from their indices.
fn picked(cx: &mut Context, view: &Tensor, picks: &[Pick]) -> Result<(Tensor, std::ops::Range<usize>)> {
    let common = broadcast_all(cx, picks.iter().map(|pick| &*pick.indices.shape))?;
    // Masks need no check: a mask over an empty dimension picks nothing.
    picks.iter().filter(|pick| !pick.is_counted).try_for_each(|pick| require_indexable(cx, view, pick.dim, &common))?;
    // Picked dimensions that are side by side keep their place. Otherwise they go to the front.
    let is_adjacent = picks.windows(2).all(|pair| pair[0].dim + 1 == pair[1].dim);
    let before = if is_adjacent { picks[0].dim } else { 0 };
    let mut source = view.layout.select_dims((0..view.rank()).filter(|&dim| picks.iter().all(|pick| pick.dim != dim)));
    let after = source.rank() - before;
    source.shape.insert_many(before, common.iter().cloned());
    source.strides.insert_many(before, common.iter().map(|_| Size::ZERO));
    let padded = |pick: &Pick| {
        let mut indices = pick.indices.clone();
        (0..after).for_each(|_| indices.push(Size::ONE, Size::ZERO));
        indices
    };
    let indices: Vec<Layout> = picks.iter().map(padded).collect();
    let operands: Vec<_> = [&source].into_iter().chain(&indices).map(|layout| (layout, false)).collect();
    Ok((elementwise(cx, view.dtype, source.shape.clone(), &operands)?, before..before + common.len()))
}

pub(crate) fn getitem(cx: &mut Context, x: &Tensor, indices: &[Value]) -> Result<Tensor> {
    let (view, picks) = walk(cx, x, indices)?;
    if picks.is_empty() { Ok(view) } else { picked(cx, &view, &picks).map(|(result, _)| result) }
}

pub(crate) fn setitem(cx: &mut Context, x: &Tensor, value: Operand, indices: &[Value]) -> Result<Tensor> {
    let (view, picks) = walk(cx, x, indices)?;
    let (target, from_indices) = if picks.is_empty() { (view, 0..0) } else { picked(cx, &view, &picks)? };
    cx.copies = Truth::Never;
    let Operand::Tensor(source) = value else {
        // The number becomes a tensor of one element first.
        fill(cx, &x.bare_view(), value)?;
        return Ok(x.unchanged());
    };
    let (extra, sizes) = source.shape().split_at(source.rank().saturating_sub(target.rank()));
    cx.require(Condition::try_all(extra.iter().map(|size| Condition::is(size, 1)))?, || {
        let message = format!("{} does not broadcast to {}", listed(source.shape()), listed(target.shape()));
        Error::new(Reason::BroadcastMismatch, message).shapes(source.shape(), target.shape())
    })?;
    let mut room: Dims = target.layout.shape.clone();
    if picks.iter().any(|pick| pick.is_counted)
        && let Some(own) = (from_indices.end - 1 + sizes.len()).checked_sub(room.len())
    {
        // Whether the source has a value for each true element depends on data, so its size is accepted.
        room[from_indices.end - 1] = sizes[own].clone();
    }
    require_expands(cx, sizes, &room)?;
    if picks.is_empty() {
        require_writable(cx, &target, (source.rank() > 0).then_some(source))?;
    } else {
        same_dtype(x, source).map_err(|error| {
            if sizes.iter().all(|size| *size == Size::ONE) { error.mark_unsupported() } else { error }
        })?;
    }
    Ok(x.unchanged())
}
