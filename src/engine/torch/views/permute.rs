//! Ops that reorder dimensions, or add and drop those of size 1.

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Layout, Order, Tensor, indices, resolve_dim, resolve_distinct_dims};
use crate::engine::torch::argument::DimList;
use crate::engine::wording::counted;

fn distinct_dims(x: &Tensor, dims: &[i64]) -> Result<Order> {
    resolve_distinct_dims(dims, x.rank().max(1)).map_err(|error| error.shape(x.shape()))
}

fn wrong_rank(x: &Tensor, need: &str) -> Error {
    Error::argument(format!("{need}, but the tensor has {}", counted(x.rank(), "dimension"))).shape(x.shape())
}

pub(crate) fn permute(_: &mut Context, x: &Tensor, dims: &[i64]) -> Result<Tensor> {
    if dims.len() != x.rank() {
        let need = format!("permute names each dimension once and got {}", dims.len());
        return Err(wrong_rank(x, &need).expected(x.rank()).actual(dims.len()));
    }
    x.view(x.layout.select_dims(indices(&distinct_dims(x, dims)?)))
}

pub(crate) fn transpose(_: &mut Context, x: &Tensor, dim0: i64, dim1: i64) -> Result<Tensor> {
    let a = x.layout.dim_or_scalar(dim0)?;
    let b = x.layout.dim_or_scalar(dim1)?;
    let mut result = x.unchanged();
    if a != b {
        result.layout.shape.swap(a, b);
        result.layout.strides.swap(a, b);
    }
    Ok(result)
}

pub(crate) fn t(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    if x.rank() > 2 {
        return Err(wrong_rank(x, "t() takes at most 2 dimensions, unlike transpose(dim0, dim1)"));
    }
    reversed(cx, x)
}

pub(crate) fn reversed(_: &mut Context, x: &Tensor) -> Result<Tensor> {
    x.view(x.layout.select_dims((0..x.rank()).rev()))
}

pub(crate) fn matrix_transpose(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    match x.rank() {
        0 => Ok(x.unchanged()),
        1 => Err(wrong_rank(x, "mT swaps the last two dimensions")),
        _ => transpose(cx, x, -2, -1),
    }
}

pub(crate) fn movedim(_: &mut Context, x: &Tensor, source: DimList, destination: DimList) -> Result<Tensor> {
    if source.len() != destination.len() {
        let from = counted(source.len(), "dimension");
        let to = destination.len();
        return Err(Error::argument(format!("source names {from}, but destination names {to}")));
    }
    source.iter().chain(&destination).try_for_each(|&dim| x.layout.dim_or_scalar(dim).map(drop))?;
    let source = distinct_dims(x, &source)?;
    let destination = distinct_dims(x, &destination)?;
    let mut unmoved = (0..x.rank()).filter(|&dim| !indices(&source).any(|moved| moved == dim));
    let order = (0..x.rank()).filter_map(|place| match indices(&destination).position(|to| to == place) {
        Some(index) => Some(source[index].into()),
        None => unmoved.next(),
    });
    x.view(x.layout.select_dims(order))
}

pub(crate) fn squeeze(cx: &mut Context, x: &Tensor, dims: Option<DimList>) -> Result<Tensor> {
    let named = dims.map(|dims| distinct_dims(x, &dims)).transpose()?;
    let mut kept = Order::new();
    for (dim, size) in (0..).zip(x.shape()) {
        let is_named = named.as_ref().is_none_or(|named| named.contains(&dim));
        if !is_named || cx.assume(!Condition::is(size, 1)?)? {
            kept.push(dim);
        }
    }
    x.view(x.layout.select_dims(indices(&kept)))
}

pub(crate) fn insert_unit(cx: &Context, layout: &mut Layout, dim: usize) -> Result<()> {
    let stride = if dim < layout.rank() { cx.mul(&layout.shape[dim], &layout.strides[dim])? } else { Size::ONE };
    layout.shape.insert(dim, Size::ONE);
    layout.strides.insert(dim, stride);
    Ok(())
}

pub(crate) fn unsqueeze(cx: &mut Context, x: &Tensor, dim: i64) -> Result<Tensor> {
    let mut layout = x.layout.clone();
    insert_unit(cx, &mut layout, resolve_dim(dim, x.rank() + 1).map_err(|error| error.shape(x.shape()))?)?;
    x.view(layout)
}
