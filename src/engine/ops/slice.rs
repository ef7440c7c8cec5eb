//! Views of some of a tensor's elements.

use super::value::Value;
use crate::engine::bytes::bytes_of;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::{Dims, Layout, check_rank};
use crate::engine::symbolic::{Condition, Function, Size};
use crate::engine::tensor::{Tensor, check_fits};
use crate::engine::wording::{counted, listed};

/// The index counted from the start, if it counts from the end.
fn from_start(cx: &Context, index: &Size, size: &Size) -> Result<Size> {
    cx.wide_add(index, &cx.mul(&cx.one_if_positive(&index.neg())?, size)?)
}

fn out_of_range(x: &Tensor, dim: usize, message: String) -> Error {
    Error::new(Reason::IndexOutOfRange, message).shape(x.shape()).dim(dim).expected(&x.shape()[dim])
}

pub(super) fn narrowed(cx: &Context, x: &Tensor, dim: usize, start: &Size, length: Size) -> Result<Tensor> {
    let mut result = x.unchanged();
    result.layout.advance(cx, dim, start)?;
    result.layout.shape[dim] = length;
    Ok(result)
}

pub(super) fn narrow(cx: &mut Context, x: &Tensor, dim: i64, start: Size, length: Size) -> Result<Tensor> {
    let dim = x.layout.dim(dim)?;
    let size = &x.shape()[dim];
    cx.require(Condition::is_nonnegative(&length)?, || {
        Error::new(Reason::NegativeSize, format!("the length {length} is negative"))
            .shape(x.shape())
            .dim(dim)
            .actual(&length)
    })?;
    cx.require(Condition::at_least(&start, &size.neg())?.and(Condition::at_least(size, &start)?), || {
        out_of_range(x, dim, format!("start {start} is outside dimension {dim}, of size {size}")).actual(&start)
    })?;
    let first = from_start(cx, &start, size)?;
    let end = cx.wide_add(&first, &length)?;
    cx.require(Condition::at_least(size, &end)?, || {
        let message = format!("start {start} and length {length} reach {end}, past dimension {dim}, of size {size}");
        out_of_range(x, dim, message).actual(&end)
    })?;
    narrowed(cx, x, dim, &first, length)
}

/// Drops `layout`'s dimension `at`, which is `x`'s dimension `dim`, and keeps the elements at `index`.
fn select_in(cx: &mut Context, x: &Tensor, dim: usize, layout: &mut Layout, at: usize, index: &Size) -> Result<()> {
    let size = &x.shape()[dim];
    cx.require(Condition::at_least(index, &size.neg())?.and(Condition::greater(size, index)?), || {
        out_of_range(x, dim, format!("index {index} is outside dimension {dim}, of size {size}")).actual(index)
    })?;
    layout.advance(cx, at, &from_start(cx, index, size)?)?;
    layout.remove(at);
    Ok(())
}

pub(super) fn select(cx: &mut Context, x: &Tensor, dim: i64, index: Size) -> Result<Tensor> {
    let (dim, mut layout) = (x.layout.dim(dim)?, x.layout.clone());
    select_in(cx, x, dim, &mut layout, dim, &index)?;
    x.view(layout)
}

fn require_step(cx: &mut Context, step: &Size) -> Result<()> {
    cx.require(Condition::at_least(step, &Size::ONE)?, || {
        Error::argument(format!("the step is {step}, but PyTorch takes only steps of 1 or more")).actual(step)
    })
}

fn slice_in(cx: &mut Context, layout: &mut Layout, at: usize, [start, stop, step]: &[Option<Size>; 3]) -> Result<()> {
    let size = layout.shape[at].clone();
    if start.is_some() || stop.is_some() {
        let start = start.as_ref().map_or(Ok(Size::ZERO), |start| from_start(cx, start, &size))?;
        let stop = stop.as_ref().map_or(Ok(size.clone()), |stop| from_start(cx, stop, &size))?;
        // min(stop, size) - max(start, 0), as one `min` so that `x[-128:]` has min(s, 128) rows.
        let ends = [cx.wide_add(&stop, &start.neg())?, cx.wide_add(&size, &start.neg())?, stop, size.clone()];
        layout.shape[at] = cx.max(&cx.prover().extremum(Function::Min, &ends)?, &Size::ZERO)?;
        layout.advance(cx, at, &cx.min(&cx.max(&start, &Size::ZERO)?, &size)?)?;
    }
    if let Some(step) = step {
        require_step(cx, step)?;
        layout.shape[at] = cx.ceiling(&layout.shape[at], &step.clone().fitted()?)?;
        layout.strides[at] = cx.mul(&layout.strides[at], step)?;
    }
    Ok(())
}

/// Basic indexing.
pub(super) fn getitem(cx: &mut Context, x: &Tensor, indices: &[Value]) -> Result<Tensor> {
    let too_many = |count: usize| {
        let message =
            format!("the index addresses {}, but {} has {}", counted(count, "dimension"), listed(x.shape()), x.rank());
        Error::new(Reason::IndexOutOfRange, message).shape(x.shape()).expected(x.rank()).actual(count)
    };
    let addressed = indices.iter().filter(|index| matches!(index, Value::Int(_) | Value::Slice(_))).count();
    let skipped = x.rank().checked_sub(addressed).ok_or_else(|| too_many(addressed))?;
    check_rank(
        x.rank() + indices.iter().filter(|i| **i == Value::None).count()
            - indices.iter().filter(|i| matches!(i, Value::Int(_))).count(),
    )?;
    // `dim` walks the tensor's dimensions, and `at` the result's.
    let (mut layout, mut dim, mut at) = (x.layout.clone(), 0, 0);
    for index in indices {
        let is_past_the_end = if *index == Value::None { dim > x.rank() } else { dim >= x.rank() };
        match index {
            Value::Ellipsis => (dim, at) = (dim + skipped, at + skipped),
            Value::None | Value::Int(_) | Value::Slice(_) if is_past_the_end => return Err(too_many(dim + 1)),
            Value::None => {
                super::permute::insert_unit(cx, &mut layout, at)?;
                at += 1;
            }
            Value::Int(position) => {
                select_in(cx, x, dim, &mut layout, at, position)?;
                dim += 1;
            }
            Value::Slice(ends) => {
                slice_in(cx, &mut layout, at, ends)?;
                (dim, at) = (dim + 1, at + 1);
            }
            other => {
                let message = format!(
                    "indexing with {} is advanced indexing, which is not run; use integers, slices, None and ...",
                    other.kind()
                );
                return Err(Error::argument(message));
            }
        }
    }
    x.view(layout)
}

pub(super) fn diagonal(cx: &mut Context, x: &Tensor, offset: Size, dim1: i64, dim2: i64) -> Result<Tensor> {
    let (rows, columns) = (x.layout.dim_or_scalar(dim1)?, x.layout.dim_or_scalar(dim2)?);
    if rows == columns {
        return Err(Error::argument(format!("dim1 and dim2 are both dimension {rows}, but a diagonal needs two"))
            .shape(x.shape()));
    }
    let (down, right) = (cx.max(&offset.neg(), &Size::ZERO)?, cx.max(&offset, &Size::ZERO)?);
    let room = |dim: usize, skipped: &Size| cx.wide_add(&x.shape()[dim], &skipped.neg());
    let length = cx.max(&cx.min(&room(rows, &down)?, &room(columns, &right)?)?, &Size::ZERO)?;
    let mut layout = x.layout.clone();
    // An empty diagonal keeps the offset.
    let moves = cx.one_if_positive(&length)?;
    layout.advance(cx, rows, &cx.mul(&moves, &down)?)?;
    layout.advance(cx, columns, &cx.mul(&moves, &right)?)?;
    let (_, first) = layout.remove(rows.max(columns));
    let (_, second) = layout.remove(rows.min(columns));
    layout.push(length, cx.add(&first, &second)?);
    x.view(layout)
}

pub(super) fn unfold(cx: &mut Context, x: &Tensor, dimension: i64, size: Size, step: Size) -> Result<Tensor> {
    let dim = x.layout.dim_or_scalar(dimension)?;
    let length = x.shape().get(dim).unwrap_or(&Size::ONE);
    cx.require(Condition::is_nonnegative(&size)?, || {
        Error::new(Reason::NegativeSize, format!("the window size {size} is negative")).shape(x.shape()).actual(&size)
    })?;
    cx.require(Condition::at_least(length, &size)?, || {
        let message = format!("a window of {size} does not fit in dimension {dim}, of size {length}");
        Error::argument(message).shape(x.shape()).dim(dim).expected(length).actual(&size)
    })?;
    require_step(cx, &step)?;
    let mut layout = x.layout.clone();
    let stride = layout.strides.get(dim).cloned().unwrap_or(Size::ONE);
    if x.rank() > 0 {
        layout.shape[dim] = cx.add(&cx.quotient(&cx.sub(length, &size)?, &step)?, &Size::ONE)?;
        layout.strides[dim] = cx.mul(&stride, &step)?;
    }
    layout.push(size, stride);
    x.view(layout)
}

pub(super) fn as_strided(
    cx: &mut Context,
    x: &Tensor,
    shape: Dims,
    strides: Dims,
    offset: Option<Size>,
) -> Result<Tensor> {
    if shape.len() != strides.len() {
        let message = format!("size has {}, but stride has {}", counted(shape.len(), "item"), strides.len());
        return Err(Error::argument(message).expected(shape.len()).actual(strides.len()));
    }
    check_rank(shape.len())?;
    super::broadcast::require_sizes(cx, &shape)?;
    let layout = Layout { shape, strides, offset: offset.unwrap_or_else(|| x.layout.offset.clone()) };
    for (what, size) in
        layout.strides.iter().map(|stride| ("stride", stride)).chain([("storage offset", &layout.offset)])
    {
        cx.require(Condition::is_nonnegative(size)?, || {
            Error::new(Reason::NegativeSize, format!("the {what} {size} is negative")).actual(size)
        })?;
    }
    check_fits(x.dtype, &layout)?;
    let Some((needed, buffer)) = bytes_of(cx, &layout.extent(cx)?, x.dtype)?.zip(x.buffer.as_ref()) else {
        return Err(Error::argument("a string tensor has no buffer size to check the view against"));
    };
    cx.require(Condition::at_least(buffer, &needed)?, || {
        let (shape, strides, offset) = (listed(&layout.shape), listed(&layout.strides), &layout.offset);
        let message = format!(
            "{shape} with strides {strides} and offset {offset} reaches {needed} bytes into a buffer of {buffer}"
        );
        Error::new(Reason::OutOfBuffer, message).shapes(x.shape(), &layout.shape).expected(&needed).actual(buffer)
    })?;
    x.view(layout)
}
