//! Elementwise ops. Each is defined by the dtypes that it has kernels for, and by how it promotes them.

use smallvec::SmallVec;

use super::dtypes::*;
use super::layout::{elementwise, like, row_major};
use super::rules::{broadcast_all, check_ranks, divided, require_expands};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dtype, Tensor, is_empty};
use crate::engine::torch::argument::{Number, Operand};
use crate::engine::torch::limits::float_range;
use crate::engine::torch::promote::common_dtype;
use crate::engine::torch::value::Value;
use crate::engine::torch::views::slice::narrowed;

#[derive(Clone, Copy)]
pub(crate) enum Promotion {
    /// The result has the operands' common dtype.
    Common,
    /// Like `Common`, but integers and bools become floats.
    ToFloat,
    ToBool,
}
use Promotion::{Common, ToBool, ToFloat};

/// Broadcasts operands that are converted to `common`, and gives a result of `dtype`.
fn mapped(cx: &mut Context, operands: &[Operand], common: Dtype, dtype: Dtype) -> Result<Tensor> {
    let tensors = || operands.iter().filter_map(|operand| operand.tensor());
    let shape = broadcast_all(cx, tensors().map(Tensor::shape))?;
    let layouts: SmallVec<[_; 3]> = tensors().map(|tensor| (&tensor.layout, tensor.dtype != common)).collect();
    elementwise(cx, dtype, shape, &layouts)
}

pub(super) fn promoting(
    cx: &mut Context,
    kernels: Kernels,
    promotion: Promotion,
    operands: &[Operand],
) -> Result<Tensor> {
    let common = common_dtype(operands)?;
    let common = kernels.check(if let ToFloat = promotion { at_least_floating(common) } else { common })?;
    mapped(cx, operands, common, if let ToBool = promotion { Dtype::Bool } else { common })
}

pub(crate) fn unary(kernels: Kernels, promotion: Promotion) -> impl Fn(&mut Context, &Tensor) -> Result<Tensor> {
    move |cx, x| promoting(cx, kernels, promotion, &[Operand::Tensor(x)])
}

pub(crate) fn binary(
    kernels: Kernels,
    promotion: Promotion,
) -> impl Fn(&mut Context, Operand, Operand) -> Result<Tensor> {
    move |cx, a, b| match (a, b, promotion) {
        (Operand::Number(_), Operand::Number(_), _) | (Operand::Number(_), _, ToBool) => Err(needs_tensor()),
        _ => promoting(cx, kernels, promotion, &[a, b]),
    }
}

fn needs_tensor() -> Error {
    Error::argument("the first argument must be a tensor")
}

pub(crate) fn mul(cx: &mut Context, a: Operand, b: Operand) -> Result<Tensor> {
    promoting(cx, ANY, Common, &[a, b])
}

/// A binary op that takes no numbers.
pub(crate) fn of_tensors(
    kernels: Kernels,
    promotion: Promotion,
) -> impl Fn(&mut Context, &Tensor, &Tensor) -> Result<Tensor> {
    move |cx, a, b| promoting(cx, kernels, promotion, &[Operand::Tensor(a), Operand::Tensor(b)])
}

/// A unary op that allocates with `empty_like`.
pub(crate) fn preserving(kernels: Kernels) -> impl Fn(&mut Context, &Tensor) -> Result<Tensor> {
    move |cx, x| like(cx, x, kernels.check(x.dtype)?)
}

pub(crate) fn abs(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    mapped(cx, &[Operand::Tensor(x)], NUMERIC.check(x.dtype)?, real(x.dtype))
}

pub(crate) fn square(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    pow(cx, Operand::Tensor(x), Operand::Number(Number(&Size::from(2).into())))
}

pub(crate) fn round(cx: &mut Context, x: &Tensor, decimals: Option<i64>) -> Result<Tensor> {
    unary(if decimals.is_some() { FLOATING } else { REAL }, Common)(cx, x)
}

pub(crate) fn gelu(cx: &mut Context, x: &Tensor, approximate: &str) -> Result<Tensor> {
    if !matches!(approximate, "none" | "tanh") {
        return Err(Error::argument("approximate must be \"none\" or \"tanh\""));
    }
    unary(FLOATING, Common)(cx, x)
}

pub(crate) fn hardtanh(cx: &mut Context, x: &Tensor, min: f64, max: f64) -> Result<Tensor> {
    if min > max || (x.dtype == Dtype::Uint8 && min <= -1.0) {
        return Err(Error::argument(format!("{min} to {max} is no range of {}", x.dtype)));
    }
    preserving(REAL)(cx, x)
}

pub(crate) fn celu(cx: &mut Context, x: &Tensor, alpha: f64) -> Result<Tensor> {
    if alpha == 0.0 {
        return Err(Error::argument("alpha must not be 0"));
    }
    unary(FLOATING, Common)(cx, x)
}

pub(crate) fn softshrink(cx: &mut Context, x: &Tensor, threshold: f64) -> Result<Tensor> {
    if let Some((largest, ..)) = float_range(x.dtype)
        && !(0.0..=largest).contains(&threshold)
    {
        return Err(Error::argument(format!("lambd must be from 0 to the largest {}, but is {threshold:?}", x.dtype)));
    }
    unary(FLOATING, Common)(cx, x)
}

pub(crate) fn prelu(cx: &mut Context, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    FLOATING.check(same_dtype(x, weight)?)?;
    check_ranks("the weight", weight, 0..=1)?;
    let channels = x.shape().get(1).map_or(&[][..], std::slice::from_ref);
    require_expands(cx, weight.shape(), if channels.is_empty() { std::slice::from_ref(&Size::ONE) } else { channels })?;
    unary(FLOATING, Common)(cx, x)
}

pub(crate) fn logsigmoid(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    row_major(cx, FLOATING.check(x.dtype)?, x.layout.shape.clone())
}

pub(crate) fn glu(cx: &mut Context, x: &Tensor, dim: i64) -> Result<Tensor> {
    check_ranks("the input", x, 1..=usize::MAX)?;
    let dim = x.layout.dim(dim)?;
    let length = divided(cx, "the halved dimension", x, &x.shape()[dim], &2.into())?;
    let half = narrowed(cx, x, dim, &Size::ZERO, length)?;
    of_tensors(FLOATING, Common)(cx, &half, &half)
}

pub(crate) fn dropout(cx: &mut Context, x: &Tensor, p: f64, is_training: bool) -> Result<Tensor> {
    if !(0.0..=1.0).contains(&p) {
        return Err(Error::argument(format!("the probability {p} is not between 0 and 1")));
    }
    let empty = is_empty(cx, x.shape())?;
    if !is_training || p == 0.0 || empty == true.into() {
        return Ok(x.unchanged());
    }
    if p < 1.0 {
        INEXACT.check_unless(cx, x.dtype, |_| Ok(empty.clone()))?;
    }
    let noise = like(cx, x, x.dtype)?;
    let result = if p < 1.0 { of_tensors(ANY, Common)(cx, x, &noise)? } else { unary(ANY, Common)(cx, x)? };
    Ok(if empty == false.into() { result } else { x.sometimes_copied_to(cx, result) })
}

pub(crate) fn add(cx: &mut Context, a: Operand, b: Operand, alpha: Number) -> Result<Tensor> {
    let result = promoting(cx, ANY, Common, &[a, b])?;
    match alpha.dtype() {
        Dtype::Bool if result.dtype != Dtype::Bool => Err(Error::argument("only bool tensors take a bool for alpha")),
        Dtype::Float32 if BITS.has(result.dtype) => Err(Error::argument("alpha cannot be a float for integer tensors")),
        _ => require_holds(cx, result.dtype, alpha).map(|()| result),
    }
}

pub(crate) fn sub(cx: &mut Context, a: Operand, b: Operand, alpha: Number) -> Result<Tensor> {
    if a.dtype() == Dtype::Bool || b.dtype() == Dtype::Bool {
        return Err(Error::argument("PyTorch does not subtract bools; write ~mask to invert one, or ^ for two"));
    }
    add(cx, a, b, alpha)
}

pub(crate) fn div(cx: &mut Context, a: Operand, b: Operand, rounding_mode: Option<&str>) -> Result<Tensor> {
    match rounding_mode {
        None => promoting(cx, ANY, ToFloat, &[a, b]),
        Some("floor" | "trunc") => floor_divide(cx, a, b),
        Some(_) => Err(Error::argument("rounding_mode must be None, \"floor\" or \"trunc\"")),
    }
}

pub(crate) fn floor_divide(cx: &mut Context, a: Operand, b: Operand) -> Result<Tensor> {
    let result = promoting(cx, REAL, Common, &[a, b])?;
    if let Operand::Number(Number(Value::Int(divisor))) = b
        && BITS.has(result.dtype)
    {
        let is_defined = (!Condition::is(divisor, 0)?).or(is_empty(cx, result.shape())?);
        cx.require(is_defined, || Error::argument("an integer tensor is divided by zero"))?;
    }
    Ok(result)
}

/// A remainder has the metadata of the quotient. Unlike the quotient, it needs one operand to be a tensor.
pub(crate) fn remainder(cx: &mut Context, a: Operand, b: Operand) -> Result<Tensor> {
    if let (Operand::Number(_), Operand::Number(_)) = (a, b) {
        return Err(needs_tensor());
    }
    floor_divide(cx, a, b)
}

pub(crate) fn pow(cx: &mut Context, base: Operand, exponent: Operand) -> Result<Tensor> {
    let common = common_dtype(&[base, exponent])?;
    match (base, exponent) {
        (Operand::Number(_), Operand::Number(_)) => Err(needs_tensor()),
        (Operand::Number(_), Operand::Tensor(x)) => row_major(cx, NUMERIC.check(common)?, x.layout.shape.clone()),
        (_, Operand::Number(number)) => {
            if let (Value::Int(power), true) = (number.0, BITS.has(common)) {
                cx.require(Condition::is_nonnegative(power)?, || {
                    Error::argument("an integer tensor has no negative powers")
                })?;
                if common != Dtype::Int64 {
                    require_holds(cx, common, number)?;
                }
            }
            mapped(cx, &[base], common, common)
        }
        _ => promoting(cx, NUMERIC, Common, &[base, exponent]),
    }
}

pub(crate) fn polar(cx: &mut Context, abs: &Tensor, angle: &Tensor) -> Result<Tensor> {
    let dtype = same_dtype(abs, angle)?;
    let complex = dtype.complex_pair().filter(|_| dtype != Dtype::Bfloat16).ok_or_else(|| no_kernel(dtype))?;
    mapped(cx, &[Operand::Tensor(abs), Operand::Tensor(angle)], dtype, complex)
}

pub(crate) fn clamp(cx: &mut Context, x: &Tensor, min: Option<Operand>, max: Option<Operand>) -> Result<Tensor> {
    let operands: SmallVec<[_; 3]> = [Some(Operand::Tensor(x)), min, max].into_iter().flatten().collect();
    let has_tensors = match operands[1..] {
        [] => return Err(Error::argument("it needs min or max")),
        [min, max] if min.tensor().is_some() != max.tensor().is_some() => {
            return Err(Error::argument("min and max must be two numbers or two tensors"));
        }
        [first, ..] => first.tensor().is_some(),
    };
    let result = promoting(cx, if has_tensors && operands.len() == 2 { ORDERED } else { REAL }, Common, &operands)?;
    for operand in operands {
        if let Operand::Number(limit) = operand {
            // PyTorch refuses only some limits that an integer dtype cannot hold, depending on which side they
            // overflow.
            let fits = holds_number(result.dtype, limit)?;
            if BITS.has(result.dtype) && fits == false.into() {
                return Err(overflows(result.dtype, limit).mark_unsupported());
            }
            cx.require(fits, || overflows(result.dtype, limit))?;
        }
    }
    Ok(result)
}

pub(crate) fn choose(cx: &mut Context, condition: &Tensor, a: Operand, b: Operand) -> Result<Tensor> {
    check_dtype("the condition", condition, &[Dtype::Bool, Dtype::Uint8])?;
    let dtype = common_dtype(&[a, b])?;
    let mut operands: SmallVec<[_; 3]> = smallvec::smallvec![(&condition.layout, condition.dtype != Dtype::Bool)];
    for operand in [a, b] {
        match operand {
            Operand::Tensor(tensor) => operands.push((&tensor.layout, tensor.dtype != dtype)),
            Operand::Number(number) if !is_half(dtype) => require_holds(cx, dtype, number)?,
            Operand::Number(_) => {}
        }
    }
    let shape = broadcast_all(cx, operands.iter().map(|(layout, _)| &*layout.shape))?;
    elementwise(cx, dtype, shape, &operands)
}

pub(crate) fn masked_fill(cx: &mut Context, x: &Tensor, mask: &Tensor, value: Operand) -> Result<Tensor> {
    check_dtype("the mask", mask, &[Dtype::Bool])?;
    match value {
        Operand::Tensor(value) => check_ranks("the value", value, 0..=0)?,
        Operand::Number(number) => require_holds(cx, x.dtype, number)?,
    }
    let shape = broadcast_all(cx, [x.shape(), mask.shape()])?;
    row_major(cx, x.dtype, shape)
}

pub(crate) fn lerp(cx: &mut Context, x: &Tensor, end: &Tensor, weight: Operand) -> Result<Tensor> {
    same_dtype(x, end)?;
    weight.tensor().filter(|weight| weight.rank() > 0).map(|weight| same_dtype(x, weight)).transpose()?;
    if let Operand::Number(number @ Number(Value::Complex)) = weight {
        require_holds(cx, x.dtype, number)?;
    }
    let operands = [Operand::Tensor(x), Operand::Tensor(end), weight];
    promoting(cx, INEXACT, Common, &operands[..if weight.tensor().is_some() { 3 } else { 2 }])
}

pub(crate) fn addcmul(cx: &mut Context, x: &Tensor, a: &Tensor, b: &Tensor, _value: Number) -> Result<Tensor> {
    promoting(cx, NUMERIC, Common, &[x, a, b].map(Operand::Tensor))
}
