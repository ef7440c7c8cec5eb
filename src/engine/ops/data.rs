//! Ops whose result's size hangs on the data, and so is a new, bounded symbol.

use smallvec::smallvec;

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::dtype::Dtype;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Declaration, Size};
use crate::engine::tensor::Tensor;

/// How many of a shape's elements are picked: from none to the most that it can have.
fn picked(cx: &mut Context, shape: &[Size]) -> Result<Size> {
    let most = cx.prover().bounds(&cx.product(shape)?)?.upper;
    let name = cx.claim(&Declaration { name: "".into(), min: Some(0), max: most })?;
    cx.prover().settled(&Size::symbol(name))
}

pub(super) fn nonzero(cx: &mut Context, x: &Tensor, as_tuple: bool) -> Result<Value> {
    let count = picked(cx, x.shape())?;
    let rank = Size::count(if as_tuple { x.rank().max(1) } else { x.rank() });
    // PyTorch writes each dimension's indices in a row, so the result is column-major.
    let indices = Tensor::allocated(cx, Dtype::Int64, smallvec![count.clone(), rank], smallvec![Size::ONE, count])?;
    Ok(if as_tuple { super::split::unbind(cx, &indices, 1)?.into() } else { indices.into() })
}

pub(super) fn masked_select(cx: &mut Context, x: &Tensor, mask: &Tensor) -> Result<Tensor> {
    if mask.dtype != Dtype::Bool {
        let error = Error::argument(format!("the mask must be bool, but it is {}", mask.dtype));
        return Err(error.expected(Dtype::Bool).actual(mask.dtype));
    }
    let shape = super::broadcast::broadcast(cx, mask.shape(), x.shape())?;
    let count = picked(cx, &shape)?;
    Tensor::allocated(cx, x.dtype, smallvec![count], smallvec![Size::ONE])
}
