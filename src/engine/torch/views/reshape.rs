//! New shapes for the same elements: view, reshape and their kin.

use super::reinterpret::view_dtype;
use super::runs::{proved, seams, strides_by_runs, strides_of_varying_runs, viewable};
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::infer_shape;
use crate::engine::symbolic::{Size, Truth};
use crate::engine::tensor::{Dims, Layout, MemoryFormat, Tensor, all_static, check_rank, dense_strides};
use crate::engine::torch::copy::contiguous;
use crate::engine::torch::value::Value;
use crate::engine::wording::listed;

fn view_inferred(cx: &mut Context, x: &Tensor, shape: Dims, target: &[Size]) -> Result<Tensor> {
    let old = &x.layout;
    let strides = match strides_by_runs(cx, old, &shape, proved)? {
        Some(strides) => strides,
        None => {
            let seams = seams(cx, old, &shape)?;
            let mut blamed = (0, 0);
            for (outer, inner, allows) in seams.iter().rev() {
                if !cx.proves(allows)? {
                    blamed = (*outer, *inner);
                }
            }
            // Strides are worked out only once the view is known to exist.
            cx.run_checked(|cx| cx.require(viewable(cx, old, &seams)?, || needs_copy(old, target, blamed)))?;
            let old = old.map_sizes(|size| cx.simplify(size))?;
            let sizes = shape.iter().map(|size| cx.simplify(size));
            let shape = sizes.collect::<Result<Dims>>()?;
            match strides_by_runs(cx, &old, &shape, proved)? {
                Some(strides) => strides,
                None => strides_of_varying_runs(cx, &old, &shape)?,
            }
        }
    };
    x.view(Layout { shape, strides, offset: old.offset.clone() })
}

fn needs_copy(old: &Layout, target: &[Size], (outer, inner): (usize, usize)) -> Error {
    let shape = &old.shape;
    let strides = &old.strides;
    let message = format!(
        "cannot view {} with strides {} as {}: dimensions {outer} and {inner} cannot merge, since stride {} is not \
         size {} times stride {}; reshape would copy, and so would contiguous() before the view",
        listed(shape),
        listed(strides),
        listed(target),
        strides[outer],
        shape[inner],
        strides[inner]
    );
    let error = Error::new(Reason::ViewNeedsCopy, message).shapes(shape, target).dim(outer).actual(&strides[outer]);
    strides[inner].mul(&shape[inner]).into_iter().fold(error, Error::expected)
}

/// Whether each old size is the product of consecutive new sizes. It compares normal forms, and tries no proof.
fn only_splits(old: &[Size], new: &[Size], cx: &Context) -> Result<bool> {
    let mut new = new.iter();
    for size in old {
        let mut product = Size::ONE;
        while product != *size {
            let Some(part) = new.next() else { return Ok(false) };
            product = cx.wide_mul(&product, part)?;
        }
    }
    Ok(true)
}

pub(crate) fn view(cx: &mut Context, x: &Tensor, target: &[Size]) -> Result<Tensor> {
    let shape = infer_shape(cx, x.shape(), target)?;
    // A view that only splits dimensions is valid for any strides. Other views depend on the strides being right.
    if cx.finds_conditions() && !only_splits(x.shape(), &shape, cx)? {
        cx.reads_strides(x.storage)?;
    }
    view_inferred(cx, x, shape, target)
}

pub(crate) fn view_shape_or_dtype(cx: &mut Context, x: &Tensor, target: &Value) -> Result<Tensor> {
    match target {
        Value::Dtype(_) | Value::Builtin(_) => view_dtype(cx, x, target.read()?),
        _ => view(cx, x, &target.read::<Dims>()?),
    }
}

pub(crate) fn view_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    view(cx, x, other.shape())
}

pub(crate) fn reshape(cx: &mut Context, x: &Tensor, target: &[Size]) -> Result<Tensor> {
    let old = &x.layout;
    let shape = cx.run_checked(|cx| infer_shape(cx, x.shape(), target))?;
    let where_view = match strides_by_runs(cx, old, &shape, proved)? {
        Some(strides) => return x.view(Layout { shape, strides, offset: old.offset.clone() }),
        None if all_static(&old.shape) && all_static(&old.strides) && all_static(&shape) => false.into(),
        None => viewable(cx, old, &seams(cx, old, &shape)?)?,
    };
    let is_view = cx.prover().truth(&where_view)?;
    if is_view == Truth::Always {
        let strides = strides_of_varying_runs(cx, old, &shape)?;
        return x.view(Layout { shape, strides, offset: old.offset.clone() });
    }
    let strides = dense_strides(cx, &shape, 0..shape.len())?;
    let copy = Tensor::allocated(cx, x.dtype, shape, strides)?;
    if is_view == Truth::Never {
        return Ok(copy);
    }
    x.viewed_or_copied_to(cx, copy, &where_view, |cx| x.is_contiguous(cx, MemoryFormat::Contiguous))
}

pub(crate) fn reshape_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    reshape(cx, x, other.shape())
}

pub(crate) fn flatten(cx: &mut Context, x: &Tensor, start_dim: i64, end_dim: i64) -> Result<Tensor> {
    let start = x.layout.dim_or_scalar(start_dim)?;
    let end = x.layout.dim_or_scalar(end_dim)?;
    if start > end {
        return Err(Error::argument(format!("start_dim {start_dim} comes after end_dim {end_dim}")).shape(x.shape()));
    }
    if x.rank() == 0 {
        return reshape(cx, x, &[Size::ONE]);
    }
    if start == end {
        return Ok(x.unchanged());
    }
    let merged = [cx.product(&x.shape()[start..=end])?];
    reshape(cx, x, &[&x.shape()[..start], &merged, &x.shape()[end + 1..]].concat())
}

pub(crate) fn unflatten(cx: &mut Context, x: &Tensor, dim: i64, sizes: Dims) -> Result<Tensor> {
    x.layout.dim_or_scalar(dim)?;
    if sizes.is_empty() {
        return Err(Error::argument("sizes is empty, but a dimension unflattens into at least one"));
    }
    let dim = x.layout.dim(dim)?;
    let parts = cx.run_checked(|cx| infer_shape(cx, &x.shape()[dim..=dim], &sizes));
    let parts = parts
        .map_err(|error| error.while_doing(format_args!("in dimension {dim}")).shapes(x.shape(), &sizes).dim(dim))?;
    let shape = [&x.shape()[..dim], &parts, &x.shape()[dim + 1..]].concat();
    check_rank(shape.len())?;
    view_inferred(cx, x, shape.as_slice().into(), &shape)
}

pub(crate) fn ravel(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    let dense = contiguous(cx, x, MemoryFormat::Contiguous)?;
    let shape = [dense.numel(cx)?];
    view_inferred(cx, &dense, shape.as_slice().into(), &shape)
}
