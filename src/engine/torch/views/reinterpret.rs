//! Views of the same bytes as another dtype.

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dtype, Layout, Tensor};

fn require_unit_last_stride(cx: &mut Context, layout: &Layout) -> Result<usize> {
    let last = layout.rank().checked_sub(1);
    let last = last.ok_or_else(|| Error::argument("a scalar has no last dimension to take up the change of width"))?;
    let stride = &layout.strides[last];
    cx.require(Condition::is(stride, 1)?, || {
        let message =
            format!("changing the element width needs a last stride of 1, but it is {stride}; call contiguous() first");
        Error::argument(message).shape(&layout.shape).dim(last).expected(1).actual(stride)
    })?;
    Ok(last)
}

/// Requires `size` to be a multiple of `ratio`, except where `excused` holds. `what` names the size in the message.
fn require_multiple(
    cx: &mut Context,
    size: &Size,
    ratio: &Size,
    what: &dyn Fn() -> String,
    excused: Condition,
) -> Result<()> {
    let divides = Condition::equal(&cx.mul(&cx.quotient(size, ratio)?, ratio)?, size)?;
    cx.require(excused.or(divides), || {
        let message =
            format!("each new element takes {ratio} old ones, but {} is {size}, which is not a multiple", what());
        Error::argument(message).actual(size)
    })
}

/// The layout with `scale` applied to its strides and offset, to count them in elements of another width.
fn rescaled(layout: &Layout, scale: impl Fn(&Size) -> Result<Size>) -> Result<Layout> {
    let strides = layout.strides.iter().map(&scale).collect::<Result<_>>()?;
    Ok(Layout { shape: layout.shape.clone(), strides, offset: scale(&layout.offset)? })
}

pub(crate) fn view_dtype(cx: &mut Context, x: &Tensor, dtype: Dtype) -> Result<Tensor> {
    let old = x.dtype.element_bits()?;
    let new = dtype.element_bits()?;
    if old == new {
        return x.view_as(dtype, x.layout.clone());
    }
    cx.reads_offset(x.storage)?;
    if old.max(new) % old.min(new) != 0 {
        let message =
            format!("{} has {old} bits and {dtype} has {new}, and neither is a multiple of the other", x.dtype);
        return Err(Error::argument(message));
    }
    let ratio = Size::from(i64::from(old.max(new) / old.min(new)));
    let exact = x.layout_when_bound(cx)?;
    let last = require_unit_last_stride(cx, &exact)?;
    if new > old {
        require_multiple(cx, &exact.shape[last], &ratio, &|| "the last size".into(), false.into())?;
        require_multiple(cx, &exact.offset, &ratio, &|| "the storage offset".into(), false.into())?;
        for (dim, stride) in exact.strides[..last].iter().enumerate() {
            require_multiple(cx, stride, &ratio, &|| format!("the stride of dimension {dim}"), false.into())?;
        }
    }
    let scale = |size: &Size| if new > old { cx.quotient(size, &ratio) } else { cx.mul(size, &ratio) };
    let mut layout = rescaled(&x.layout, scale)?;
    (layout.shape[last], layout.strides[last]) = (scale(&x.shape()[last])?, Size::ONE);
    x.view_as(dtype, layout)
}

pub(crate) fn view_as_real(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    let Some(dtype) = x.dtype.real_part() else {
        return Err(Error::argument(format!("view_as_real needs a complex tensor, but this one is {}", x.dtype))
            .actual(x.dtype));
    };
    let mut layout = rescaled(&x.layout, |size| cx.mul(size, &2.into()))?;
    layout.push(2.into(), Size::ONE);
    x.view_as(dtype, layout)
}

pub(crate) fn view_as_complex(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    cx.reads_offset(x.storage)?;
    let Some(dtype) = x.dtype.complex_pair().filter(|_| x.dtype != Dtype::Bfloat16) else {
        let message = format!("view_as_complex needs float16, float32 or float64, but the tensor is {}", x.dtype);
        return Err(Error::argument(message).actual(x.dtype));
    };
    let two = Size::from(2);
    let exact = x.layout_when_bound(cx)?;
    let last = require_unit_last_stride(cx, &exact)?;
    let pair = &exact.shape[last];
    cx.require(Condition::equal(pair, &two)?, || {
        let message =
            format!("the last dimension holds a real and an imaginary part, so its size must be 2, not {pair}");
        Error::argument(message).shape(x.shape()).dim(last).expected(2).actual(pair)
    })?;
    require_multiple(cx, &exact.offset, &two, &|| "the storage offset".into(), false.into())?;
    for (dim, stride) in exact.strides[..last].iter().enumerate() {
        let is_unit = Condition::is(&exact.shape[dim], 1)?;
        require_multiple(cx, stride, &two, &|| format!("the stride of dimension {dim}"), is_unit)?;
    }
    let mut layout = rescaled(&x.layout, |size| cx.quotient(size, &two))?;
    layout.remove(last);
    x.view_as(dtype, layout)
}
