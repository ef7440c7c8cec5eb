//! Ops that cut a tensor into a tuple of views.

use super::slice::narrowed;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::slice_range;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Tensor};
use crate::engine::torch::value::{Value, check_items};
use crate::engine::wording::listed;

/// Charges for the memory that this many tensors hold, before any is made.
pub(crate) fn charge_pieces(cx: &Context, count: usize, shape: &[Size]) -> Result<()> {
    cx.budget.charge(count as u64 * (24 + 2 * shape.len() as u64))
}

/// The number of pieces as a constant. It takes the count at a typical point, which must then be proved or assumed for
/// all values. `is_count(cx, n)` is the condition that there are `n` pieces.
fn fixed_count(
    cx: &mut Context,
    x: &Tensor,
    count: &Size,
    is_count: impl Fn(&Context, &Size) -> Result<Condition>,
) -> Result<usize> {
    let typical = Size::wide(cx.prover().sample([count].into_iter())?(count));
    let condition = is_count(cx, &typical)?;
    if cx.finds_conditions() {
        cx.assume_form(condition)?;
    } else if !cx.proves(&condition)? {
        return Err(cx.depends(
            &format!("the number of pieces varies; there are {typical} if"),
            &cx.prover().readable(&condition)?,
        )?);
    }
    let count = check_items(typical.as_wide().unwrap_or(0))?;
    charge_pieces(cx, count, x.shape())?;
    Ok(count)
}

/// `count` pieces of `length` along a dimension. The last takes what is left.
fn even_pieces(cx: &Context, x: &Tensor, dim: usize, length: &Size, count: usize) -> Result<Vec<Tensor>> {
    let piece = |index: usize| {
        let start = cx.mul(length, &Size::count(index))?;
        let length = if index + 1 == count { cx.sub(&x.shape()[dim], &start)? } else { length.clone() };
        narrowed(cx, x, dim, &start, length)
    };
    (0..count).map(piece).collect()
}

/// The condition that `count` pieces of `length` cover `size`, and one piece fewer would not.
fn covers(cx: &Context, size: &Size, length: &Size, count: &Size) -> Result<Condition> {
    let reach = cx.wide_mul(length, count)?;
    Ok(Condition::greater(size, &cx.wide_add(&reach, &length.neg())?)?.and(Condition::at_least(&reach, size)?))
}

pub(crate) fn split(cx: &mut Context, x: &Tensor, split_size: &Value, dim: i64) -> Result<Vec<Tensor>> {
    let dim = x.layout.dim(dim)?;
    if let Value::Tuple(_) = split_size {
        return sized_pieces(cx, x, dim, &split_size.read()?);
    }
    let size = &x.shape()[dim];
    let length = split_size.read::<Size>()?;
    let is_empty = Condition::is(size, 0)?;
    cx.run_checked(|cx| {
        require_length(cx, &length)?;
        cx.require((!Condition::is(&length, 0)?).or(is_empty.clone()), || {
            Error::argument(format!("pieces of size 0 cannot cover dimension {dim}, of size {size}"))
                .shape(x.shape())
                .dim(dim)
        })
    })?;
    let count = cx.max(&cx.ceiling(size, &length)?, &Size::ONE)?;
    let count = fixed_count(cx, x, &count, |cx, count| {
        Ok(covers(cx, size, &length, count)?.or(is_empty.clone().and(Condition::is(count, 1)?)))
    })?;
    even_pieces(cx, x, dim, &length, count)
}

fn require_length(cx: &mut Context, length: &Size) -> Result<()> {
    cx.require(Condition::is_nonnegative(length)?, || {
        Error::new(Reason::NegativeSize, format!("the piece size {length} is negative")).actual(length)
    })
}

pub(crate) fn split_with_sizes(cx: &mut Context, x: &Tensor, lengths: Dims, dim: i64) -> Result<Vec<Tensor>> {
    sized_pieces(cx, x, x.layout.dim(dim)?, &lengths)
}

/// One data-dependent position, from 0 to `size`, for each element of the vector `cuts`.
fn cuts_from_data(cx: &mut Context, cuts: &Tensor, size: &Size) -> Result<Dims> {
    let ([count], Dtype::Int64) = (cuts.shape(), cuts.dtype) else {
        return Err(Error::unsupported("a tensor gives a known number of pieces only if it is a vector of int64"));
    };
    let count = check_items(Value::Int(count.clone()).read::<i64>()?)?;
    charge_pieces(cx, count, cuts.shape())?;
    (0..count).map(|_| cx.data_symbol(None, Some(size))).collect()
}

/// Cuts at the given positions, or into a number of pieces of which the first ones are longer by 1.
pub(crate) fn tensor_split(cx: &mut Context, x: &Tensor, cuts: &Value, dim: i64) -> Result<Vec<Tensor>> {
    let dim = x.layout.dim(dim)?;
    let size = &x.shape()[dim];
    if matches!(cuts, Value::Tuple(_) | Value::Tensor(_)) {
        let cuts: Dims = if let Value::Tensor(cuts) = cuts { cuts_from_data(cx, cuts, size)? } else { cuts.read()? };
        charge_pieces(cx, cuts.len() + 1, x.shape())?;
        let piece = |index: usize| {
            let (start, length) = slice_range(cx, size, index.checked_sub(1).map(|last| &cuts[last]), cuts.get(index))?;
            narrowed(cx, x, dim, &start, length)
        };
        return (0..=cuts.len()).map(piece).collect();
    }
    let sections @ 1.. = cuts.read::<i64>()? else { return Err(Error::argument("there must be at least 1 section")) };
    let count = check_items(sections)?;
    charge_pieces(cx, count, x.shape())?;
    let mut start = Size::ZERO;
    let mut pieces = Vec::new();
    let shortest = cx.quotient(size, &sections.into())?;
    let spare = cx.sub(size, &cx.mul(&shortest, &sections.into())?)?;
    for index in (0..count).map(Size::count) {
        pieces.push(narrowed(cx, x, dim, &start, cx.ceiling(&cx.sub(size, &index)?, &sections.into())?)?);
        let done = cx.add(&index, &Size::ONE)?;
        start = cx.add(&cx.mul(&shortest, &done)?, &cx.min(&done, &spare)?)?;
    }
    Ok(pieces)
}

fn sized_pieces(cx: &mut Context, x: &Tensor, dim: usize, lengths: &Dims) -> Result<Vec<Tensor>> {
    let size = &x.shape()[dim];
    let mut starts = vec![Size::ZERO];
    for (index, length) in lengths.iter().enumerate() {
        require_length(cx, length)?;
        starts.push(cx.wide_add(&starts[index], length)?);
    }
    let total = &starts[lengths.len()];
    cx.require(Condition::equal(total, size)?, || {
        let message = format!("the sizes {} add up to {total}, but dimension {dim} has size {size}", listed(lengths));
        Error::argument(message).shape(x.shape()).dim(dim).expected(size).actual(total)
    })?;
    charge_pieces(cx, lengths.len(), x.shape())?;
    starts.iter().zip(lengths).map(|(start, length)| narrowed(cx, x, dim, start, length.clone())).collect()
}

pub(crate) fn chunk(cx: &mut Context, x: &Tensor, chunks: Size, dim: i64) -> Result<Vec<Tensor>> {
    let dim = x.layout.dim(dim)?;
    cx.run_checked(|cx| {
        cx.require(Condition::at_least(&chunks, &Size::ONE)?, || {
            Error::argument(format!("chunks is {chunks}, but there must be at least 1")).actual(&chunks)
        })
    })?;
    let size = &x.shape()[dim];
    let length = cx.ceiling(size, &chunks)?;
    let is_count = |cx: &Context, count: &Size| {
        Ok(covers(cx, size, &length, count)?.or(Condition::is(size, 0)?.and(Condition::equal(count, &chunks)?)))
    };
    // There are as many pieces as asked for, unless rounding their length up leaves no elements for the last piece.
    let may_be_all = !cx.prover().refutes(&is_count(cx, &chunks)?)?;
    let count = if may_be_all { chunks.clone() } else { cx.ceiling(size, &length)? };
    let count = fixed_count(cx, x, &count, is_count)?;
    even_pieces(cx, x, dim, &length, count)
}

pub(crate) fn unbind(cx: &mut Context, x: &Tensor, dim: i64) -> Result<Vec<Tensor>> {
    let dim = x.layout.dim(dim)?;
    let size = &x.shape()[dim];
    let count = fixed_count(cx, x, size, |_, count| Condition::equal(size, count))?;
    let row = |index| {
        let mut row = narrowed(cx, x, dim, &Size::count(index), Size::ONE)?;
        row.layout.remove(dim);
        Ok(row)
    };
    (0..count).map(row).collect()
}
