//! Ops that take a tensor of indices. Whether the indices are in range depends on data, and is not checked.

use super::dtypes::{check_dtype, require_holds, same_dtype};
use super::layout::row_major;
use super::rules::{broadcast_all, check_ranks, require_at_least, require_shape};
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::indexed;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Tensor, is_empty};
use crate::engine::torch::argument::Operand;
use crate::engine::wording::listed;

const INDEX_DTYPES: &[Dtype] = &[Dtype::Int64, Dtype::Int32];

/// The shape, with a scalar counted as a vector of one element.
fn sizes(x: &Tensor) -> &[Size] {
    if x.rank() == 0 { std::slice::from_ref(&Size::ONE) } else { x.shape() }
}

/// Requires dimension `dim` to have elements unless there are no indices, since no index is valid in an empty
/// dimension.
pub(super) fn require_indexable(cx: &mut Context, x: &Tensor, dim: usize, indices: &[Size]) -> Result<()> {
    cx.require(Condition::greater(&sizes(x)[dim], &Size::ZERO)?.or(is_empty(cx, indices)?), || {
        let message = format!("dimension {dim} of {} is empty, so no index lies in it", listed(x.shape()));
        Error::new(Reason::IndexOutOfRange, message).shapes(x.shape(), indices).dim(dim)
    })
}

pub(crate) fn index_select(cx: &mut Context, x: &Tensor, dim: i64, index: &Tensor) -> Result<Tensor> {
    let shape = selected(cx, x, dim, index)?;
    require_indexable(cx, x, x.layout.dim_or_scalar(dim)?, index.shape())?;
    row_major(cx, x.dtype, shape)
}

fn selected(cx: &mut Context, x: &Tensor, dim: i64, index: &Tensor) -> Result<Dims> {
    let dim = x.layout.dim_or_scalar(dim)?;
    let mut shape = x.layout.shape.clone();
    check_ranks("the index", index, 0..=1)?;
    check_dtype("the index", index, INDEX_DTYPES)?;
    match shape.get_mut(dim) {
        Some(size) => size.clone_from(&sizes(index)[0]),
        None => require_shape(cx, "the index of a scalar", sizes(index), &[Size::ONE])?,
    }
    Ok(shape)
}

/// Requires the index, unless it is empty, to have an index dtype and `x`'s rank, and to be no longer than `x` in any
/// dimension but `dim`.
fn require_within(cx: &mut Context, index: &Tensor, x: &Tensor, dim: Option<usize>) -> Result<()> {
    let pairs = sizes(index).iter().zip(sizes(x)).enumerate().filter(|(own, _)| Some(*own) != dim);
    let fits = Condition::try_all(pairs.map(|(_, (count, size))| Condition::at_least(size, count)))?;
    let fits = fits.and((sizes(index).len() == sizes(x).len() && INDEX_DTYPES.contains(&index.dtype)).into());
    cx.require(fits.or(is_empty(cx, index.shape())?), || {
        let message = format!(
            "the index {}{} must be integers that fit within {}",
            index.dtype.short_name(),
            listed(index.shape()),
            listed(x.shape())
        );
        Error::argument(message).shapes(x.shape(), index.shape())
    })?;
    dim.map_or(Ok(()), |dim| require_indexable(cx, x, dim, index.shape()))
}

pub(crate) fn gather(cx: &mut Context, x: &Tensor, dim: i64, index: &Tensor) -> Result<Tensor> {
    require_within(cx, index, x, Some(x.layout.dim_or_scalar(dim)?))?;
    row_major(cx, x.dtype, index.layout.shape.clone())
}

pub(crate) fn scatter(cx: &mut Context, x: &Tensor, dim: i64, index: &Tensor, source: Operand) -> Result<Tensor> {
    require_within(cx, index, x, Some(x.layout.dim_or_scalar(dim)?))?;
    match source {
        Operand::Tensor(source) => same_dtype(x, source).and_then(|_| require_within(cx, index, source, None))?,
        Operand::Number(number) => require_holds(cx, x.dtype, number)?,
    }
    row_major(cx, x.dtype, x.layout.shape.clone())
}

pub(crate) fn index_add(cx: &mut Context, x: &Tensor, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
    let wanted = selected(cx, x, dim, index)?;
    require_shape(cx, "the source", source.shape(), &wanted)?;
    row_major(cx, same_dtype(x, source)?, x.layout.shape.clone())
}

pub(crate) fn masked_scatter(cx: &mut Context, x: &Tensor, mask: &Tensor, source: &Tensor) -> Result<Tensor> {
    check_dtype("the mask", mask, &[Dtype::Bool])?;
    let shape = broadcast_all(cx, [x.shape(), mask.shape()])?;
    row_major(cx, same_dtype(x, source)?, shape)
}

pub(crate) fn embedding(cx: &mut Context, ids: &Tensor, weight: &Tensor, padding: Option<Size>) -> Result<Tensor> {
    check_ranks("the weight", weight, 2..=2)?;
    check_dtype("the input", ids, INDEX_DTYPES)?;
    require_indexable(cx, weight, 0, ids.shape())?;
    if let Some(padding) = padding {
        let rows = &weight.shape()[0];
        let is_row = Condition::greater(rows, &padding)?.and(Condition::at_least(&padding, &rows.neg())?);
        cx.require(is_row.or(Condition::is(&padding, 0)?), || {
            Error::argument(format!("padding_idx {padding} is outside the {rows} rows")).shape(weight.shape())
        })?;
    }
    row_major(cx, weight.dtype, indexed(weight.shape(), 0, ids.shape())?)
}

pub(crate) fn one_hot(cx: &mut Context, x: &Tensor, classes: Size) -> Result<Tensor> {
    check_dtype("the input", x, &[Dtype::Int64])?;
    let classes = if classes.as_int() == Some(-1) {
        cx.require(!is_empty(cx, x.shape())?, || Error::argument("an empty tensor needs num_classes"))?;
        let largest = cx.data_symbol(None, None)?;
        cx.add(&largest, &Size::ONE)?
    } else {
        require_at_least(cx, "num_classes", &classes, 1).map(|()| classes)?
    };
    row_major(cx, Dtype::Int64, x.shape().iter().cloned().chain([classes]).collect::<Dims>())
}
