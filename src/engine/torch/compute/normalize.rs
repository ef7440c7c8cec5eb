//! Normalizations.

use super::dtypes::{FLOATING, INEXACT, is_half, same_dtype};
use super::elementwise::{Promotion, of_tensors};
use super::layout::{exact_format, formatted, in_format_of, row_major};
use super::reduce::vector_norm;
use super::rules::{check_ranks, divided, require_at_least, require_filled, require_match, require_shape};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Tensor, is_empty};
use crate::engine::torch::argument::DimList;

/// Checks that the parameters have the input's dtype. With a 16-bit input, they may instead all be float32.
fn check_dtypes(x: &Tensor, parameters: &[Option<&Tensor>]) -> Result<()> {
    FLOATING.check(x.dtype)?;
    let mut given = parameters.iter().flatten().peekable();
    let model = given.peek().filter(|first| is_half(x.dtype) && first.dtype == Dtype::Float32).map_or(x, |first| first);
    given.try_for_each(|parameter| same_dtype(model, parameter).map(drop))
}

fn require_trailing(cx: &mut Context, x: &Tensor, shape: &[Size], parameters: &[Option<&Tensor>]) -> Result<()> {
    if shape.is_empty() {
        return Err(Error::argument("normalized_shape needs at least one size"));
    }
    let trailing = &x.shape()[x.rank().saturating_sub(shape.len())..];
    require_shape(cx, "the end of the input's shape", trailing, shape)
        .map_err(|error| error.shapes(x.shape(), shape))?;
    parameters
        .iter()
        .flatten()
        .try_for_each(|parameter| require_shape(cx, "the weight or bias", parameter.shape(), shape))
}

pub(crate) fn layer_norm(
    cx: &mut Context,
    x: &Tensor,
    shape: Dims,
    weight: Option<&Tensor>,
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    require_trailing(cx, x, &shape, &[weight, bias])?;
    check_dtypes(x, &[weight, bias])?;
    row_major(cx, x.dtype, x.layout.shape.clone())
}

pub(crate) fn rms_norm(cx: &mut Context, x: &Tensor, shape: Dims, weight: Option<&Tensor>) -> Result<Tensor> {
    require_trailing(cx, x, &shape, &[weight])?;
    INEXACT.check(x.dtype)?;
    in_format_of(cx, x, x.layout.shape.clone())
}

fn require_one_per_channel(cx: &mut Context, x: &Tensor, parameters: &[Option<&Tensor>]) -> Result<()> {
    check_ranks("the input", x, 2..=usize::MAX)?;
    for parameter in parameters.iter().flatten() {
        check_ranks("each parameter", parameter, 1..=1).map_err(Error::mark_unsupported)?;
        require_match(cx, "their channels", [x, parameter], [&x.shape()[1], &parameter.shape()[0]])?;
    }
    check_dtypes(x, parameters)
}

pub(crate) fn group_norm(
    cx: &mut Context,
    x: &Tensor,
    groups: Size,
    weight: Option<&Tensor>,
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    require_one_per_channel(cx, x, &[weight, bias])?;
    require_at_least(cx, "num_groups", &groups, 1)?;
    require_filled(cx, x, 1)?;
    let members = divided(cx, "the channels", x, &x.shape()[1], &groups)?;
    let count = cx.product(x.shape()[2..].iter().chain([&x.shape()[0], &members]))?;
    cx.require(!Condition::is(&count, 1)?, || Error::argument("a group needs more than one value").shape(x.shape()))?;
    in_format_of(cx, x, x.layout.shape.clone())
}

/// `parameters` are the running mean and variance, the weight and the bias.
pub(crate) fn batch_norm(
    cx: &mut Context,
    x: &Tensor,
    parameters: [Option<&Tensor>; 4],
    is_training: bool,
) -> Result<Tensor> {
    check_dtypes(x, &parameters)?;
    // For an empty input, PyTorch requires only that the weight and the bias are not empty.
    cx.under(!is_empty(cx, x.shape())?, |cx| {
        require_one_per_channel(cx, x, &parameters)?;
        let samples = is_training.then(|| x.shape()[2..].iter().chain(&x.shape()[..1]).cloned().collect());
        check_statistics(cx, x, parameters, samples)
    })?;
    parameters[2..].iter().flatten().try_for_each(|parameter| require_filled(cx, parameter, 0))?;
    match exact_format(cx, &x.layout)? {
        Some(format) => formatted(cx, x.dtype, x.layout.shape.clone(), format),
        None => in_format_of(cx, x, x.layout.shape.clone()),
    }
}

/// `parameters` are as for `batch_norm`.
pub(crate) fn instance_norm(
    cx: &mut Context,
    x: &Tensor,
    parameters: [Option<&Tensor>; 4],
    is_training: bool,
) -> Result<Tensor> {
    let is_filled = !is_empty(cx, x.shape())?;
    cx.under(is_filled.clone(), |cx| {
        require_one_per_channel(cx, x, &parameters)?;
        check_statistics(cx, x, parameters, is_training.then(|| x.shape()[2..].into()))
    })?;
    if !cx.assume(is_filled)? {
        return Err(Error::unsupported("instance_norm of an empty tensor is not run").shape(x.shape()));
    }
    row_major(cx, x.dtype, x.layout.shape.clone())
}

/// `samples` has the sizes that the statistics are computed over. It is `None` if the running statistics are used.
fn check_statistics(
    cx: &mut Context,
    x: &Tensor,
    [mean, variance, ..]: [Option<&Tensor>; 4],
    samples: Option<Dims>,
) -> Result<()> {
    if let Some(sizes) = &samples {
        cx.require(!Condition::is(&cx.product(sizes)?, 1)?, || {
            Error::argument("statistics need more than one value for each channel").shape(x.shape())
        })?;
    }
    if mean.is_some() != variance.is_some() || (samples.is_none() && mean.is_none()) {
        return Err(Error::argument("it needs running_mean and running_var, or in training neither"));
    }
    Ok(())
}

pub(crate) fn normalize(cx: &mut Context, x: &Tensor, order: f64, dims: Option<DimList>) -> Result<Tensor> {
    let norm = vector_norm(cx, x, order, dims, true, None)?;
    of_tensors(INEXACT, Promotion::Common)(cx, x, &norm)
}
