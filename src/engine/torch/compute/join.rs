//! Ops that join, repeat and rearrange elements.

use super::dtypes::check_dtype;
use super::layout::{formatted, in_format_of, like, no_kernel_for_layout, row_major, suggested_format};
use super::rules::{check_ranks, divided, require_at_least, require_expands, require_shape};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::{can_join, cannot_join, require_sizes};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{
    Dims, Dtype, MemoryFormat, Tensor, check_rank, is_empty, resolve_dim, resolve_distinct_dims,
};
use crate::engine::torch::argument::{DimList, Operand, Sizes};
use crate::engine::torch::promote::common_dtype;
use crate::engine::torch::value::Value;
use crate::engine::torch::views::permute::unsqueeze;

pub(crate) fn cat(cx: &mut Context, tensors: Vec<&Tensor>, dim: i64) -> Result<Tensor> {
    let dtype = common_dtype(&tensors.iter().copied().map(Operand::Tensor).collect::<Vec<_>>())?;
    tensors.iter().try_for_each(|x| check_ranks("each tensor", x, 1..=usize::MAX))?;
    let first = tensors.iter().rev().max_by_key(|x| x.rank()).unwrap_or(&tensors[0]);
    // A tensor of shape [0] is skipped, whatever the rank of the others.
    if let (1, Err(error)) = (first.rank(), first.layout.dim(dim)) {
        cx.require(Condition::try_all(tensors.iter().map(|x| Condition::is(&x.shape()[0], 0)))?, || error)?;
        return row_major(cx, dtype, first.layout.shape.clone());
    }
    let dim = first.layout.dim(dim)?;
    let mut shape = first.layout.shape.clone();
    let mut format = suggested_format(cx, &first.layout)?;
    shape[dim] = Size::ZERO;
    for x in &tensors {
        let refusal = || cannot_join(first.shape(), x.shape(), dim);
        if x.rank() == 1 && first.rank() > 1 {
            cx.require(Condition::is(&x.shape()[0], 0)?, refusal)?;
        } else {
            cx.require(can_join(first.shape(), x.shape(), dim)?, refusal)?;
            shape[dim] = cx.add(&shape[dim], &x.shape()[dim])?;
        }
        if format != MemoryFormat::Contiguous && suggested_format(cx, &x.layout)? != format {
            format = MemoryFormat::Contiguous;
        }
    }
    formatted(cx, dtype, shape, format)
}

pub(crate) fn stack(cx: &mut Context, tensors: Vec<&Tensor>, dim: i64) -> Result<Tensor> {
    tensors.iter().try_for_each(|x| require_shape(cx, "each tensor", x.shape(), tensors[0].shape()))?;
    if let Some(first) = tensors.first()
        && let dim = resolve_dim(dim, first.rank() + 1).map_err(|error| error.shape(first.shape()))?
        && dim < first.rank()
        && MemoryFormat::channels_last(first.rank()).is_some()
    {
        // PyTorch concatenates the tensors as they are, which keeps their memory format, and then splits dimension
        // `dim`.
        let mut joined = cat(cx, tensors.clone(), dim as i64)?;
        let size = &first.shape()[dim];
        let stride = joined.layout.strides[dim].clone();
        joined.layout.shape[dim] = size.clone();
        joined.layout.shape.insert(dim, Size::count(tensors.len()));
        joined.layout.strides.insert(dim, cx.mul(&stride, size)?);
        return Ok(joined);
    }
    let slabs = tensors.iter().map(|x| unsqueeze(cx, x, dim)).collect::<Result<Vec<_>>>()?;
    cat(cx, slabs.iter().collect(), dim)
}

pub(crate) fn repeat(cx: &mut Context, x: &Tensor, repeats: Dims) -> Result<Tensor> {
    if repeats.len() < x.rank() {
        return Err(Error::argument("it needs a count for each of the tensor's dimensions").shapes(x.shape(), &repeats));
    }
    tile(cx, x, repeats)
}

pub(crate) fn tile(cx: &mut Context, x: &Tensor, repeats: Dims) -> Result<Tensor> {
    check_rank(repeats.len())?;
    require_sizes(cx, &repeats)?;
    let (long, short) = if repeats.len() > x.rank() { (&*repeats, x.shape()) } else { (x.shape(), &*repeats) };
    let mut shape = Dims::from(long);
    for (size, factor) in shape.iter_mut().rev().zip(short.iter().rev()) {
        *size = cx.mul(size, factor)?;
    }
    row_major(cx, x.dtype, shape)
}

pub(crate) fn repeat_interleave(
    cx: &mut Context,
    x: &Tensor,
    repeats: &Value,
    dim: Option<i64>,
    total: Option<Size>,
) -> Result<Tensor> {
    let (mut shape, dim) = match dim {
        Some(dim) => (x.layout.shape.clone(), x.layout.dim(dim)?),
        None => (smallvec::smallvec![x.numel(cx)?], 0),
    };
    shape[dim] = if let Ok(counts) = repeats.read::<&Tensor>() {
        check_ranks("repeats", counts, 0..=1)?;
        check_dtype("repeats", counts, &[Dtype::Int64, Dtype::Int32]).map_err(Error::mark_unsupported)?;
        require_expands(cx, counts.shape(), &shape[dim..=dim])?;
        match total {
            _ if shape[dim] == Size::ZERO => Size::ZERO,
            Some(total) => require_at_least(cx, "output_size", &total, 0).map(|()| total)?,
            None => cx.data_symbol(None, None)?,
        }
    } else {
        let count: Size = repeats.read()?;
        require_at_least(cx, "repeats", &count, 0)?;
        let length = cx.mul(&shape[dim], &count)?;
        total.map(|total| require_shape(cx, "output_size", &[total], std::slice::from_ref(&length))).transpose()?;
        length
    };
    row_major(cx, x.dtype, shape)
}

pub(crate) fn flip(cx: &mut Context, x: &Tensor, dims: DimList) -> Result<Tensor> {
    resolve_distinct_dims(&dims, x.rank().max(1)).map_err(|error| error.shape(x.shape()))?;
    like(cx, x, x.dtype)
}

pub(crate) fn roll(cx: &mut Context, x: &Tensor, Sizes(shifts): Sizes, dims: Option<DimList>) -> Result<Tensor> {
    let dims = dims.unwrap_or_default();
    if shifts.len() != dims.len().max(1) {
        return Err(Error::argument("it needs one shift for each dimension, or one for the whole tensor"));
    }
    if dims.is_empty() {
        return row_major(cx, x.dtype, x.layout.shape.clone());
    }
    if x.shape().contains(&Size::ZERO) {
        return like(cx, x, x.dtype);
    }
    let mut result = x.unchanged();
    for (dim, shift) in dims.into_iter().zip(&shifts) {
        let dim = x.layout.dim(dim)?;
        // PyTorch rolls by concatenating two slices. If one slice is empty, the result is row-major.
        let is_idle = x.shape()[dim].as_int().zip(shift.as_int()).is_some_and(|(size, shift)| shift % size == 0);
        let shape = x.layout.shape.clone();
        result = if is_idle || *shift == Size::ZERO {
            row_major(cx, x.dtype, shape)?
        } else {
            in_format_of(cx, &result, shape)?
        };
    }
    Ok(result)
}

pub(crate) fn tril(cx: &mut Context, x: &Tensor, _diagonal: Size) -> Result<Tensor> {
    check_ranks("the input", x, 2..=usize::MAX)?;
    row_major(cx, x.dtype, x.layout.shape.clone())
}

pub(crate) fn pixel_shuffle(cx: &mut Context, x: &Tensor, factor: Size) -> Result<Tensor> {
    check_ranks("the input", x, 3..=usize::MAX)?;
    require_at_least(cx, "the factor", &factor, 1)?;
    let mut shape = x.layout.shape.clone();
    let channels = x.rank() - 3;
    shape[channels] = divided(cx, "the channels", x, &shape[channels], &cx.mul(&factor, &factor)?)?;
    for size in &mut shape[channels + 1..] {
        *size = cx.mul(size, &factor)?;
    }
    shuffled(cx, x, shape)
}

pub(crate) fn pixel_unshuffle(cx: &mut Context, x: &Tensor, factor: Size) -> Result<Tensor> {
    check_ranks("the input", x, 3..=usize::MAX)?;
    require_at_least(cx, "the factor", &factor, 1)?;
    let mut shape = x.layout.shape.clone();
    let channels = x.rank() - 3;
    shape[channels] = cx.mul(&shape[channels], &cx.mul(&factor, &factor)?)?;
    for size in &mut shape[channels + 1..] {
        *size = divided(cx, "the height and width", x, size, &factor)?;
    }
    // PyTorch returns an empty tensor with its shape unchanged.
    if factor != Size::ONE && !cx.assume(!is_empty(cx, x.shape())?)? {
        return like(cx, x, x.dtype);
    }
    shuffled(cx, x, shape)
}

fn shuffled(cx: &mut Context, x: &Tensor, shape: Dims) -> Result<Tensor> {
    match suggested_format(cx, &x.layout)? {
        MemoryFormat::ChannelsLast3d => Err(no_kernel_for_layout(x)),
        format => formatted(cx, x.dtype, shape, format),
    }
}
