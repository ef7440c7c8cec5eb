//! Ops that change a tensor's dtype.

use super::broadcast::map_elements;
use super::elementwise::retyped;
use crate::engine::error::Result;
use crate::engine::graph::ranges::Span;
use crate::engine::onnx::call::{Call, Outputs, Step, needed, one};
use crate::engine::onnx::element::{Element, is_index};
use crate::engine::onnx::scalar;
use crate::engine::onnx::value::{Contents, Tensor};
use crate::engine::symbolic::Size;
use crate::engine::tensor::Dtype;

pub(super) fn cast(call: &mut Call) -> Step<Outputs> {
    cast_to(call, needed("to", call.dtype("to")?)?)
}

pub(super) fn cast_like(call: &mut Call) -> Step<Outputs> {
    cast_to(call, call.input(1)?.dtype)
}

pub(super) fn bit_cast(call: &mut Call) -> Step<Outputs> {
    let from = call.input(0)?.dtype;
    let to = needed("to", call.dtype("to")?)?;
    if from.bits().is_some() && from.bits() == to.bits() {
        call.mark_checked();
    }
    retyped(call, to)
}

fn cast_to(call: &mut Call, dtype: Dtype) -> Step<Outputs> {
    let x = call.input(0)?;
    // A cast of text fails if the text is not a number, so it stays unchecked.
    if x.dtype != Dtype::String || dtype == Dtype::String {
        call.mark_checked();
    }
    if dtype == x.dtype {
        return one(x.clone());
    }
    let result = Tensor::new(dtype, x.shape.clone());
    one(match &x.contents {
        Contents::Elements(_) | Contents::Fill(_) => {
            map_elements(call, [x], result, |call, [element]| scalar::cast(call, element, dtype))?
        }
        Contents::Span(_) | Contents::Input(_) if dtype == Dtype::Int64 => result.with(x.contents.clone()),
        Contents::Span(span) if is_index(dtype) => result.spanning(fitting_span(call, Span::clone(span), dtype)?),
        _ => result,
    })
}

/// The span, if both of its ends fit the dtype. Otherwise the elements may wrap, and there is no span.
pub(super) fn fitting_span(call: &mut Call, span: Span, dtype: Dtype) -> Result<Option<Span>> {
    let mut fits = |end: &Size| Ok(scalar::fitting(call, Some(end.clone()), dtype)? != Element::Unknown) as Result<_>;
    Ok((fits(&span.least)? && fits(&span.greatest)?).then_some(span))
}
