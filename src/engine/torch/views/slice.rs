//! Views of some of a tensor's elements.

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::{from_start, require_sizes, slice_range};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Layout, Tensor, bytes_of, check_fits, check_rank};
use crate::engine::torch::value::Value;
use crate::engine::wording::{counted, listed};

fn out_of_range(x: &Tensor, dim: usize, message: String) -> Error {
    Error::new(Reason::IndexOutOfRange, message).shape(x.shape()).dim(dim).expected(&x.shape()[dim])
}

pub(crate) fn narrowed(cx: &Context, x: &Tensor, dim: usize, start: &Size, length: Size) -> Result<Tensor> {
    let mut result = x.unchanged();
    result.layout.advance(cx, dim, start)?;
    result.layout.shape[dim] = length;
    Ok(result)
}

pub(crate) fn narrow(cx: &mut Context, x: &Tensor, dim: i64, start: &Value, length: Size) -> Result<Tensor> {
    let dim = x.layout.dim(dim)?;
    let size = &x.shape()[dim];
    let start: Size = match start {
        Value::Tensor(start) if start.rank() == 0 && start.dtype == Dtype::Int64 => {
            // The view's offset depends on data.
            let room = cx.max(&cx.sub(size, &length)?, &Size::ZERO)?;
            cx.data_symbol(None, Some(&room))?
        }
        number => number.read().map_err(|error| error.within("argument", "start"))?,
    };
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

/// Selects `index` along dimension `at` of `layout`, and drops the dimension. The same dimension is `dim` in `x`.
pub(crate) fn select_in(
    cx: &mut Context,
    x: &Tensor,
    dim: usize,
    layout: &mut Layout,
    at: usize,
    index: &Size,
) -> Result<()> {
    let size = &x.shape()[dim];
    cx.require(Condition::at_least(index, &size.neg())?.and(Condition::greater(size, index)?), || {
        out_of_range(x, dim, format!("index {index} is outside dimension {dim}, of size {size}")).actual(index)
    })?;
    layout.advance(cx, at, &from_start(cx, index, size)?)?;
    layout.remove(at);
    Ok(())
}

pub(crate) fn select(cx: &mut Context, x: &Tensor, dim: i64, index: Size) -> Result<Tensor> {
    let dim = x.layout.dim(dim)?;
    let mut layout = x.layout.clone();
    select_in(cx, x, dim, &mut layout, dim, &index)?;
    x.view(layout)
}

fn require_step(cx: &mut Context, step: &Size) -> Result<()> {
    cx.require(Condition::at_least(step, &Size::ONE)?, || {
        Error::argument(format!("the step is {step}, but PyTorch takes only steps of 1 or more")).actual(step)
    })
}

pub(crate) fn slice_in(
    cx: &mut Context,
    layout: &mut Layout,
    at: usize,
    [start, stop, step]: &[Option<Size>; 3],
) -> Result<()> {
    let size = layout.shape[at].clone();
    if start.is_some() || stop.is_some() {
        let (first, length) = slice_range(cx, &size, start.as_ref(), stop.as_ref())?;
        layout.shape[at] = length;
        layout.advance(cx, at, &first)?;
    }
    if let Some(step) = step {
        require_step(cx, step)?;
        layout.shape[at] = cx.ceiling(&layout.shape[at], &step.clone().check_i64()?)?;
        layout.strides[at] = cx.mul(&layout.strides[at], step)?;
    }
    Ok(())
}

pub(crate) fn diagonal(cx: &mut Context, x: &Tensor, offset: Size, dim1: i64, dim2: i64) -> Result<Tensor> {
    let rows = x.layout.dim_or_scalar(dim1)?;
    let columns = x.layout.dim_or_scalar(dim2)?;
    if rows == columns {
        return Err(Error::argument(format!("dim1 and dim2 are both dimension {rows}, but a diagonal needs two"))
            .shape(x.shape()));
    }
    let down = cx.max(&offset.neg(), &Size::ZERO)?;
    let right = cx.max(&offset, &Size::ZERO)?;
    let room = |dim: usize, skipped: &Size| cx.wide_add(&x.shape()[dim], &skipped.neg());
    let length = cx.max(&cx.min(&room(rows, &down)?, &room(columns, &right)?)?, &Size::ZERO)?;
    let mut layout = x.layout.clone();
    // PyTorch does not move the offset of an empty diagonal.
    let moves = cx.one_if_positive(&length)?;
    layout.advance(cx, rows, &cx.mul(&moves, &down)?)?;
    layout.advance(cx, columns, &cx.mul(&moves, &right)?)?;
    let (_, first) = layout.remove(rows.max(columns));
    let (_, second) = layout.remove(rows.min(columns));
    layout.push(length, cx.add(&first, &second)?);
    x.view(layout)
}

pub(crate) fn unfold(cx: &mut Context, x: &Tensor, dimension: i64, size: Size, step: Size) -> Result<Tensor> {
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

pub(crate) fn as_strided(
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
    require_sizes(cx, &shape)?;
    cx.reads_offset(x.storage)?;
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
        let shape = listed(&layout.shape);
        let strides = listed(&layout.strides);
        let offset = &layout.offset;
        let message = format!(
            "{shape} with strides {strides} and offset {offset} reaches {needed} bytes into a buffer of {buffer}"
        );
        Error::new(Reason::OutOfBuffer, message).shapes(x.shape(), &layout.shape).expected(&needed).actual(buffer)
    })?;
    x.view(layout)
}
