//! Ops that work along axes: reductions, running sums, softmax, and functions of matrices.

use smallvec::SmallVec;

use super::create::ramp;
use super::operands::{is_empty, is_one, require_scalar, require_vector};
use super::vectors::vector;
use crate::engine::error::Result;
use crate::engine::limits::MAX_KNOWN_ELEMENTS;
use crate::engine::onnx::call::{Call, Outputs, Step, one, wrong_rank};
use crate::engine::onnx::element::{Element, is_index};
use crate::engine::onnx::scalar::{self, Arithmetic};
use crate::engine::onnx::value::{Contents, Tensor, positions, strides};
use crate::engine::shape::reduced;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dtype, resolve_dim};

/// The element, or an unknown one if it is too large to add or multiply exactly. The runtime reduces integers in
/// float64.
fn if_exact(op: Arithmetic, element: Element) -> Element {
    const LARGEST: u128 = (1 << f64::MANTISSA_DIGITS) / MAX_KNOWN_ELEMENTS as u128;
    // A symbol counts elements that are in memory, so only a size's coefficients can make it too large.
    let is_large = |size: &Size| size.evaluate(&|_| Some(1)).is_none_or(|value| value.unsigned_abs() > LARGEST);
    let is_rounded = matches!(op, Arithmetic::Add | Arithmetic::Mul) && element.size().is_some_and(is_large);
    if is_rounded { Element::Unknown } else { element }
}

/// The rule of the `Reduce` ops. If `op` is given, known elements are folded with it.
pub(super) fn reduce(call: &mut Call, op: Option<Arithmetic>) -> Step<Outputs> {
    let x = call.input(0)?;
    let axes = call.numbers("axes", 1)?.unwrap_or_default();
    require_vector(call, 1)?;
    call.mark_checked();
    if x.rank() == 0 || (axes.is_empty() && is_one(call, "noop_with_empty_axes", 0)?) {
        return one(if op.is_some() { x.clone() } else { x.blank() });
    }
    let axes: SmallVec<[usize; 8]> = axes.iter().map(|&axis| resolve_dim(axis, x.rank())).collect::<Result<_>>()?;
    let is_reduced = |axis: usize| axes.is_empty() || axes.contains(&axis);
    let result = Tensor::new(x.dtype, reduced(&x.shape, is_reduced, is_one(call, "keepdims", 1)?));
    if x.dtype == Dtype::Bool {
        let has_elements = !is_empty((0..x.rank()).filter(|&axis| is_reduced(axis)).map(|axis| &x.shape[axis]))?;
        let is_defined = has_elements.or(is_empty(&result.shape)?);
        call.require(is_defined, || "no truth values have a least or a greatest".into())?;
    }
    one(match (op, x.listed(), &x.contents) {
        (Some(op), Some((elements, counts)), _) if !elements.is_empty() && x.dtype != Dtype::Float32 => {
            result.holding(folded(call, op, x.dtype, elements, &counts, is_reduced)?)
        }
        (Some(op @ (Arithmetic::Min | Arithmetic::Max)), _, Contents::Span(span))
            if (0..x.rank()).all(is_reduced) && call.is_positive(&call.cx.product(&x.shape)?)? =>
        {
            result.filled(Element::Int(if op == Arithmetic::Min { &span.least } else { &span.greatest }.clone()))
        }
        _ => result,
    })
}

/// Folds listed elements, of which there is at least one, along the reduced axes. `counts` is their shape.
fn folded(
    call: &mut Call,
    op: Arithmetic,
    dtype: Dtype,
    elements: &[Element],
    counts: &[usize],
    is_reduced: impl Fn(usize) -> bool,
) -> Result<Vec<Element>> {
    let mut kept_axes = Vec::new();
    let mut reduced_axes = Vec::new();
    for (axis, stride) in strides(counts).into_iter().enumerate() {
        let axes = if is_reduced(axis) { &mut reduced_axes } else { &mut kept_axes };
        axes.push((counts[axis], stride.cast_signed()));
    }
    let mut results = Vec::new();
    for start in positions(0, &kept_axes) {
        let mut so_far = if_exact(op, elements[start].clone());
        for at in positions(start, &reduced_axes).skip(1) {
            let next = if_exact(op, elements[at].clone());
            so_far = if_exact(op, scalar::arithmetic(call, op, &so_far, &next, dtype)?);
        }
        results.push(so_far);
    }
    Ok(results)
}

pub(super) fn arg_reduce(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axis = call.axis_or(0, x.rank().max(1))?;
    let result = Tensor::new(Dtype::Int64, reduced(&x.shape, |other| other == axis, is_one(call, "keepdims", 1)?));
    if let Some(size) = x.shape.get(axis) {
        let has_elements = Condition::at_least(size, &Size::ONE)?;
        let is_empty = is_empty(&result.shape)?;
        call.require(has_elements.or(is_empty), || "the axis that it searches is empty".into())?;
        call.mark_checked();
    }
    one(result)
}

/// Before opset 13, `axis` says where the tensor is folded into a matrix. In every opset, the tensor must have the
/// axis.
pub(super) fn softmax(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axis = call.int_or("axis", if call.opset() < 13 { 1 } else { -1 })?;
    if resolve_dim(axis, x.rank()).is_ok() && x.rank() > 0 {
        call.mark_checked();
    }
    one(x.blank())
}

/// `Trilu`.
pub(super) fn triangle(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if x.rank() < 2 {
        return Err(wrong_rank(x, "2 dimensions or more"));
    }
    require_scalar(call, "its diagonal", 1)?;
    call.mark_checked();
    one(x.blank())
}

/// Requires the axis of a running sum or product to be one number. The node is checked if the axis is fixed and valid.
fn require_running_axis(call: &mut Call, x: &Tensor) -> Step<()> {
    require_scalar(call, "its axis", 1)?;
    if call.scalar(1)?.as_int().is_some_and(|axis| x.rank() > 0 && resolve_dim(axis, x.rank()).is_ok()) {
        call.mark_checked();
    }
    Ok(())
}

pub(super) fn cumulative_product(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    require_running_axis(call, x)?;
    one(x.blank())
}

/// The elements of a running sum are followed, since some models count positions as a running sum of ones.
pub(super) fn cumulative_sum(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    require_running_axis(call, x)?;
    match (x.uniform().and_then(Element::as_int), call.scalar(1)?.as_int()) {
        (Some(step), Some(axis)) if !call.flag("reverse")? => {
            let first = if call.flag("exclusive")? { Size::ZERO } else { step.into() };
            let result = Tensor::new(x.dtype, x.shape.clone());
            if !is_index(x.dtype) {
                return one(result);
            }
            let axis = resolve_dim(axis, x.rank())?;
            let total = scalar::or_unknown(call.cx.mul(&x.shape[axis], &step.into()).map(Some))?;
            let may_wrap = scalar::fitting(call, total, x.dtype)? == Element::Unknown;
            one(if may_wrap { result } else { ramp(call.cx, result, axis, first, step)? })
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
    call.mark_checked();
    one(Tensor::of(x.dtype, batch))
}
