//! Ops that make a tensor from attributes, sizes or numbers.

use smallvec::smallvec;

use super::operands::{listed_shape, require_scalar, scalar_size};
use super::vectors;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::ranges::{Span, axis_bit};
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, needed, one};
use crate::engine::onnx::element::{Element, Real};
use crate::engine::onnx::model::Attribute;
use crate::engine::onnx::real::{Rounding, precision};
use crate::engine::onnx::scalar::{self, Arithmetic, or_unknown};
use crate::engine::onnx::value::{Tensor, listable, strides};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, check_rank};

pub(super) fn constant(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    let float = |value: &f32| Element::Float((*value).into());
    one(match call.node.attributes.iter().find_map(|(name, _)| call.attribute(name)) {
        Some(Attribute::Tensor(constant)) => Tensor::stored(constant),
        Some(Attribute::Int(value)) => Tensor::scalar(Dtype::Int64, Element::int(*value)),
        Some(Attribute::Ints(values)) => Tensor::vector(Dtype::Int64, values.iter().map(|&value| Element::int(value))),
        Some(Attribute::Float(value)) => Tensor::scalar(Dtype::Float32, float(value)),
        Some(Attribute::Floats(values)) => Tensor::vector(Dtype::Float32, values.iter().map(float)),
        Some(Attribute::Text(_)) => Tensor::of(Dtype::String, []),
        Some(Attribute::Texts { count, .. }) => Tensor::of(Dtype::String, [&Size::count(*count)]),
        _ => return fail("it has no attribute that holds a value"),
    })
}

pub(super) fn identity(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    one(call.value(0)?.clone())
}

pub(super) fn shape(call: &mut Call) -> Step<Outputs> {
    let shape = &call.input(0)?.shape;
    let rank = shape.len() as i64;
    let clamped = |index: i64| (if index < 0 { index + rank } else { index }).clamp(0, rank) as usize;
    let sizes = shape.get(clamped(call.int_or("start", 0)?)..clamped(call.int_or("end", rank)?)).unwrap_or_default();
    call.mark_checked();
    one(Tensor::vector(Dtype::Int64, sizes.iter().cloned().map(Element::Int)))
}

pub(super) fn size(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    one(Tensor::scalar(Dtype::Int64, Element::Int(call.cx.product(&call.input(0)?.shape)?)))
}

pub(super) fn constant_of_shape(call: &mut Call) -> Step<Outputs> {
    let value = match call.attribute("value") {
        None => Tensor::scalar(Dtype::Float32, Element::Float(0.0)),
        Some(Attribute::Tensor(constant)) => Tensor::stored(constant),
        Some(_) => return fail("its attribute value is not a tensor"),
    };
    let shape = listed_shape(call, 0)?;
    call.mark_checked();
    one(Tensor::new(value.dtype, shape).filled(value.uniform().cloned().unwrap_or(Element::Unknown)))
}

/// Gives the tensor the integers `first`, `first + step` and so on along one axis.
pub(super) fn ramp(cx: &Context, tensor: Tensor, axis: usize, first: Size, step: i64) -> Result<Tensor> {
    let contents = || match listable(tensor.dtype, &tensor.shape) {
        Some(counts) => {
            let stride = strides(&counts)[axis];
            let element = |at: usize| cx.add(&first, &cx.mul(&Size::count(at / stride % counts[axis]), &step.into())?);
            let elements = (0..counts.iter().product()).map(|at| element(at).map(Element::Int));
            Ok(Some(tensor.clone().holding(elements.collect::<Result<Vec<_>>>()?)))
        }
        None => {
            let span = Span::ramp(cx, first.clone(), step, &tensor.shape[axis], axis_bit(axis, tensor.rank()))?;
            Ok(Some(tensor.clone().spanning(Some(span))))
        }
    };
    Ok(or_unknown(contents())?.unwrap_or(tensor))
}

pub(super) fn range(call: &mut Call) -> Step<Outputs> {
    let dtype = call.input(0)?.dtype;
    let start = call.scalar(0)?;
    let limit = call.scalar(1)?;
    let delta = if call.has_input(2) { call.scalar(2)? } else { scalar::cast(call, &Element::int(1), dtype)? };
    if delta.as_number() == Some(0.0) {
        return fail("its delta is 0");
    }
    require_scalar(call, "its start", 0)?;
    require_scalar(call, "its limit", 1)?;
    require_scalar(call, "its delta", 2)?;
    match &delta {
        Element::Int(delta) => call.require(!Condition::is(delta, 0)?, || "its delta is 0".into())?,
        Element::Float(_) => {}
        _ => call.leave_unchecked("its delta depends on data, and may be 0")?,
    }
    call.mark_checked();
    let count = match or_unknown(steps_between(call, &start, &limit, &delta, dtype))? {
        Some(count) => call.cx.max(&count, &Size::ZERO)?,
        // The data may ask for more elements than can be counted.
        None => call.size_from("its length", &Element::Unknown)?,
    };
    let result = Tensor::of(dtype, [&count]);
    one(match (start, delta.as_int()) {
        (Element::Int(first), Some(step)) if limit.size().is_some() => ramp(call.cx, result, 0, first, step)?,
        _ => result,
    })
}

/// `ceil((limit - start) / delta)`. The runtime subtracts in the inputs' type, and divides in float64.
fn steps_between(
    call: &mut Call,
    start: &Element,
    limit: &Element,
    delta: &Element,
    dtype: Dtype,
) -> Result<Option<Size>> {
    if let (Element::Int(start), Element::Int(limit), Element::Int(delta)) = (start, limit, delta) {
        let distance = call.cx.sub(limit, start)?;
        return match delta.as_int() {
            Some(..0) => call.cx.ceiling(&distance.neg(), &delta.neg()).map(Some),
            _ if call.assume_positive(delta)? => call.cx.ceiling(&distance, delta).map(Some),
            _ => Ok(None),
        };
    }
    // The runtime widens narrower floats to float32 before it subtracts.
    let dtype = if precision(dtype).is_some() { dtype } else { Dtype::Float32 };
    let distance = scalar::arithmetic(call, Arithmetic::Sub, limit, start, dtype)?;
    let is_exact =
        |element: &Element| Ok(Real::of(call.cx, element, f64::MANTISSA_DIGITS)?.is_some_and(|x| x.is_exact()));
    let both_exact: Result<bool> = is_exact(&distance).and_then(|first| Ok(first && is_exact(delta)?));
    if distance.as_number().is_none() && !both_exact? {
        return Ok(None);
    }
    let steps = scalar::arithmetic(call, Arithmetic::Div, &distance, delta, Dtype::Float64)?;
    let steps = scalar::whole(call, &steps, Dtype::Float64, Rounding::Up)?;
    Ok(scalar::cast(call, &steps, Dtype::Int64)?.size().cloned())
}

/// A tensor whose shape is an attribute.
pub(super) fn shaped_by_attribute(call: &mut Call, dtype_attribute: &str) -> Step<Outputs> {
    let sizes = needed("shape", call.ints("shape")?)?;
    check_rank(sizes.len())?;
    let shape: Dims = sizes.iter().map(|&size| call.size_from("a size", &Element::int(size))).collect::<Result<_>>()?;
    one(Tensor::new(call.dtype(dtype_attribute)?.unwrap_or(Dtype::Float32), shape))
}

pub(super) fn random(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    shaped_by_attribute(call, "dtype")
}

pub(super) fn random_like(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    call.mark_checked();
    one(Tensor::of(call.dtype("dtype")?.unwrap_or(x.dtype), &x.shape))
}

pub(super) fn eye_like(call: &mut Call) -> Step<Outputs> {
    dims::<2>(call.input(0)?)?;
    random_like(call)
}

pub(super) fn multinomial(call: &mut Call) -> Step<Outputs> {
    let [batch, classes] = dims(call.input(0)?)?;
    call.require_at_least("the batch", batch, &Size::ONE)?;
    call.require_at_least("the number of classes", classes, &Size::ONE)?;
    call.mark_checked();
    let samples = call.size_from("sample_size", &Element::int(call.int_or("sample_size", 1)?))?;
    one(Tensor::of(call.dtype("dtype")?.unwrap_or(Dtype::Int32), [batch, &samples]))
}

pub(super) fn one_hot(call: &mut Call) -> Step<Outputs> {
    let mut shape = call.input(0)?.shape.clone();
    let depth = scalar_size(call, "the depth", 1)?;
    require_scalar(call, "the depth", 1)?;
    call.require_at_least("the depth", &depth, &Size::ONE)?;
    call.require_shape("the pair of values", 2, &[&2.into()])?;
    shape.insert(call.axis_or(-1, shape.len() + 1)?, depth.clone());
    call.mark_checked();
    one(vectors::holding(Tensor::new(call.input(2)?.dtype, shape), || vectors::one_hot(call, depth.as_int()?)))
}

pub(super) fn image_decoder(call: &mut Call) -> Step<Outputs> {
    let channels = if call.text_or("pixel_format", "RGB")? == "Grayscale" { 1 } else { 3 };
    let shape: Dims = smallvec![call.data_size(None)?, call.data_size(None)?, channels.into()];
    one(Tensor::new(Dtype::Uint8, shape))
}
