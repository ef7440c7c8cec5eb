//! Matrix products.

use super::dtypes::{ANY, NUMERIC, same_dtype};
use super::elementwise::{Promotion, of_tensors};
use super::layout::row_major;
use super::rules::{check_ranks, require_expands, require_match};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Tensor};
use crate::engine::torch::views::permute::unsqueeze;
use crate::engine::wording::listed;

/// The product of `a` and `b`, once its shape is known.
fn product(cx: &mut Context, a: &Tensor, b: &Tensor, shape: Dims) -> Result<Tensor> {
    row_major(cx, NUMERIC.check(same_dtype(a, b)?)?, shape)
}

pub(crate) fn matmul(cx: &mut Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let shape = shape::matmul(cx, a.shape(), b.shape())?;
    product(cx, a, b, shape)
}

fn check_both(a: &Tensor, b: &Tensor, rank: usize) -> Result<()> {
    [a, b]
        .iter()
        .try_for_each(|x| check_ranks("each operand", x, rank..=rank))
        .map_err(|error| error.shapes(a.shape(), b.shape()))
}

pub(crate) fn mm(cx: &mut Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_both(a, b, 2)?;
    matmul(cx, a, b)
}

pub(crate) fn bmm(cx: &mut Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_both(a, b, 3)?;
    require_match(cx, "their batch size", [a, b], [&a.shape()[0], &b.shape()[0]])?;
    let mut right = b.layout.shape.clone();
    right[0] = a.shape()[0].clone();
    let shape = shape::matmul(cx, a.shape(), &right)?;
    product(cx, a, b, shape)
}

fn plus(cx: &mut Context, product: Tensor, addend: &Tensor) -> Result<Tensor> {
    same_dtype(&product, addend)?;
    require_expands(cx, addend.shape(), product.shape()).map(|()| product)
}

pub(crate) fn addmm(cx: &mut Context, x: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    mm(cx, a, b).and_then(|product| plus(cx, product, x))
}

pub(crate) fn baddbmm(cx: &mut Context, x: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    bmm(cx, a, b).and_then(|product| plus(cx, product, x))
}

pub(crate) fn outer(cx: &mut Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_both(a, b, 1)?;
    let column = unsqueeze(cx, a, 1)?;
    of_tensors(ANY, Promotion::Common)(cx, &column, b)
}

pub(crate) fn linear(cx: &mut Context, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    check_ranks("the input", x, 1..=usize::MAX)?;
    check_ranks("the weight", weight, 1..=2)?;
    let (width, leading) = split_last(x);
    let (features, outputs) = split_last(weight);
    cx.require(Condition::equal(width, features)?, || {
        let input = listed(x.shape());
        let weights = listed(weight.shape());
        let message = format!(
            "the input {input} has {width} features in its last dimension, but the weight {weights} takes {features}"
        );
        Error::argument(message).shapes(x.shape(), weight.shape()).dim(leading.len()).expected(features).actual(width)
    })?;
    let result = product(cx, x, weight, leading.iter().chain(outputs).cloned().collect())?;
    let Some(bias) = bias else { return Ok(result) };
    // PyTorch adds such a bias by one of two rules, chosen by the input's strides. We do not model the choice.
    let is_unusual = weight.rank() == 1 || (x.rank() != 2 && bias.rank() > 1);
    if is_unusual || (bias.dtype != x.dtype && x.rank() != 2 && !(x.rank() == 3 && x.layout.follows(cx, 0..3))) {
        return Err(Error::unsupported("the bias must be a vector of the input's dtype, and the weight a matrix")
            .shapes(weight.shape(), bias.shape()));
    }
    plus(cx, result, bias)
}

fn split_last(x: &Tensor) -> (&Size, &[Size]) {
    x.shape().split_last().unwrap_or((&Size::ONE, &[]))
}
