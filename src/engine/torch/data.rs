//! Ops whose result's size depends on the data, and so is a new, bounded symbol.

use smallvec::smallvec;

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::broadcast;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dtype, Tensor};
use crate::engine::torch::unbind;

/// A new symbol for how many of a shape's elements are picked, from none to all.
fn picked(cx: &mut Context, shape: &[Size]) -> Result<Size> {
    cx.data_symbol(None, Some(&cx.product(shape)?))
}

pub(super) fn nonzero(cx: &mut Context, x: &Tensor, as_tuple: bool) -> Result<Value> {
    let count = picked(cx, x.shape())?;
    let rank = Size::count(if as_tuple { x.rank().max(1) } else { x.rank() });
    // PyTorch writes each dimension's indices in a row, so the result is column-major.
    let indices = Tensor::allocated(cx, Dtype::Int64, smallvec![count.clone(), rank], smallvec![Size::ONE, count])?;
    Ok(if as_tuple { unbind(cx, &indices, 1)?.into() } else { indices.into() })
}

pub(super) fn masked_select(cx: &mut Context, x: &Tensor, mask: &Tensor) -> Result<Tensor> {
    if mask.dtype != Dtype::Bool {
        let error = Error::argument(format!("the mask must be bool, but it is {}", mask.dtype));
        return Err(error.expected(Dtype::Bool).actual(mask.dtype));
    }
    let shape = broadcast(cx, mask.shape(), x.shape())?;
    let count = picked(cx, &shape)?;
    Tensor::allocated(cx, x.dtype, smallvec![count], smallvec![Size::ONE])
}
