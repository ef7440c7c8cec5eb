//! Reductions, running sums and losses.

use smallvec::SmallVec;

use super::create::ramp;
use super::vectors::vector;
use crate::engine::error::Result;
use crate::engine::graph::call::{Call, Outputs, Step, one, several, wrong_rank};
use crate::engine::graph::element::{Element, is_index};
use crate::engine::graph::scalar::{self, Arithmetic};
use crate::engine::graph::value::{Contents, Tensor, positions, strides};
use crate::engine::shape::reduced;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dtype, resolve_dim};

/// A reduction. With `op`, known elements are folded by it.
pub(super) fn reduce(call: &mut Call, op: Option<Arithmetic>) -> Step<Outputs> {
    let (x, axes) = (call.input(0)?, call.numbers("axes", 1)?.unwrap_or_default());
    if x.rank() == 0 || (axes.is_empty() && call.flag("noop_with_empty_axes")?) {
        return one(if op.is_some() { x.clone() } else { x.blank() });
    }
    let axes: SmallVec<[usize; 8]> = axes.iter().map(|&axis| resolve_dim(axis, x.rank())).collect::<Result<_>>()?;
    let is_reduced = |axis: usize| axes.is_empty() || axes.contains(&axis);
    let result = Tensor::new(x.dtype, reduced(&x.shape, is_reduced, call.int_or("keepdims", 1)? != 0));
    one(match (op, x.listed(), &x.contents) {
        (Some(op), Some((elements, counts)), _) if !elements.is_empty() && x.dtype != Dtype::Float32 => {
            let strides = strides(&counts);
            let part = |wanted: bool| -> Vec<_> {
                let axes = (0..x.rank()).filter(|&axis| is_reduced(axis) == wanted);
                axes.map(|axis| (counts[axis], strides[axis].cast_signed())).collect()
            };
            let (kept, folded) = (part(false), part(true));
            let fold = |start: usize| {
                let mut rest = positions(start, &folded).skip(1);
                rest.try_fold(elements[start].clone(), |sum, at| {
                    scalar::arithmetic(call, op, &sum, &elements[at], x.dtype)
                })
            };
            result.holding(positions(0, &kept).map(fold).collect::<Result<Vec<_>>>()?)
        }
        (Some(op @ (Arithmetic::Min | Arithmetic::Max)), _, Contents::Span(span))
            if (0..x.rank()).all(is_reduced) && call.is_positive(&call.cx.product(&x.shape)?)? =>
        {
            result.filled(Element::Int(if op == Arithmetic::Min { &span.least } else { &span.greatest }.clone()))
        }
        _ => result,
    })
}

pub(super) fn arg_reduce(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axis = call.axis_or(0, x.rank().max(1))?;
    one(Tensor::new(Dtype::Int64, reduced(&x.shape, |other| other == axis, call.int_or("keepdims", 1)? != 0)))
}

/// A running sum of ones is how some models count positions.
pub(super) fn cumulative_sum(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    match (x.uniform().and_then(Element::as_int), call.scalar(1)?.as_int()) {
        (Some(step), Some(axis)) if !call.flag("reverse")? => {
            let first = if call.flag("exclusive")? { Size::ZERO } else { step.into() };
            let result = Tensor::new(x.dtype, x.shape.clone());
            one(if is_index(x.dtype) {
                ramp(call.cx, result, resolve_dim(axis, x.rank())?, first, step)?
            } else {
                result
            })
        }
        _ if let Some(elements) = vector(x).filter(|_| x.dtype == Dtype::Int64)
            && !(call.flag("reverse")? || call.flag("exclusive")?) =>
        {
            let mut sum = Element::int(0);
            let sums = elements.iter().map(|element| {
                sum = scalar::arithmetic(call, Arithmetic::Add, &sum, element, x.dtype)?;
                Ok(sum.clone())
            });
            one(Tensor::of(x.dtype, &x.shape).holding(sums.collect::<Result<Vec<_>>>()?))
        }
        _ => one(x.blank()),
    }
}

pub(super) fn determinant(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [batch @ .., rows, columns] = &x.shape[..] else { return Err(wrong_rank(x, "2 dimensions or more")) };
    call.require_equal("the number of columns", columns, rows)?;
    one(Tensor::of(x.dtype, batch))
}

pub(super) fn loss(call: &mut Call) -> Step<Outputs> {
    let (scores, labels) = (call.input(0)?, call.input(1)?);
    let shape = if call.text_or("reduction", "mean")? == "none" { &labels.shape[..] } else { &[] };
    several([Tensor::of(scores.dtype, shape), Tensor::of(scores.dtype, &scores.shape)])
}
