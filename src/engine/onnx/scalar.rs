//! Arithmetic, comparisons and casts on single elements, as ONNX Runtime computes them.

use super::call::Call;
pub(super) use super::derivation::{Arithmetic, Comparison};
use super::element::{Element, Real};
use super::real::{LEAST_ROOM, Rounding, floored, precision, truncated};
use crate::engine::context::Context;
use crate::engine::context::{either, indicator};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::ranges::integer_range;
use crate::engine::shape::round_to;
use crate::engine::size::Term;
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::Dtype;

/// Turns overflow and exceeded limits into an unknown element, so that the node still gets its shape.
pub(super) fn or_unknown<T>(outcome: Result<Option<T>>) -> Result<Option<T>> {
    let is_too_large = |error: &Error| matches!(error.reason(), Reason::Overflow | Reason::LimitExceeded);
    outcome.or_else(|error| if is_too_large(&error) { Ok(None) } else { Err(error) })
}

/// The integer as an element of this dtype. The runtime's integers wrap, so a symbolic value is assumed to fit. The
/// element is unknown if the value does not fit.
pub(super) fn fitting(call: &mut Call, size: Option<Size>, dtype: Dtype) -> Result<Element> {
    let Some((size, (least, most))) = size.zip(integer_range(dtype)) else { return Ok(Element::Unknown) };
    let fits = match size.as_wide() {
        Some(value) => (least.into()..=most.into()).contains(&value),
        // Assuming that this fits would cap the sizes below `LEAST_ROOM`, so it must be proved instead.
        None if size.evaluate(&|_| Some(LEAST_ROOM)).is_none_or(|value| i64::try_from(value).is_err())
            && may_pass_63_bits(&size) =>
        {
            let is_within = Condition::at_least(&size, &least.into())?.and(Condition::at_least(&most.into(), &size)?);
            call.cx.proves(&is_within)?
        }
        None => {
            let may_wrap = may_pass_63_bits(&size);
            ((least == i64::MIN && !may_wrap)
                || size.is_plain()
                || call.assume(Condition::at_least(&size, &least.into())?)?)
                && ((most == i64::MAX && !may_wrap) || call.assume(Condition::at_least(&most.into(), &size)?)?)
        }
    };
    Ok(if fits { Element::Int(size) } else { Element::Unknown })
}

/// Whether the integer can outgrow an `i64` for tensors that fit in memory. An element count cannot, nor can a modest
/// multiple of a count, but a power of a size can.
fn may_pass_63_bits(size: &Size) -> bool {
    const MODEST: u128 = 1 << 20;
    let is_large = |term: Term| {
        let symbols: Vec<_> = term.factors.iter().flat_map(|(atom, _)| Size::from(atom.clone()).symbols()).collect();
        let repeats = symbols.iter().enumerate().any(|(index, name)| symbols[..index].contains(name));
        let most = if term.factors.is_empty() { 1 << 62 } else { MODEST };
        repeats || term.factors.iter().any(|(_, power)| *power > 1) || term.coefficient.unsigned_abs() > most
    };
    size.as_symbol().is_none() && size.all_terms().any(is_large)
}

fn float(value: f64, dtype: Dtype) -> Element {
    precision(dtype).map_or(Element::Unknown, |precision| Element::Float(round_to(value, precision)))
}

fn real(value: Option<Real>) -> Element {
    value.map_or(Element::Unknown, |value| Element::Real(value.into()))
}

pub(super) fn arithmetic(call: &mut Call, op: Arithmetic, a: &Element, b: &Element, dtype: Dtype) -> Result<Element> {
    match (a, b, precision(dtype)) {
        (Element::Unknown, ..) | (_, Element::Unknown, _) => Ok(Element::Unknown),
        (Element::Int(a), Element::Int(b), _) => {
            let size = or_unknown(on_integers(call, op, a, b))?;
            fitting(call, size, dtype)
        }
        (Element::Real(_), _, Some(precision)) | (_, Element::Real(_), Some(precision)) => {
            or_unknown(on_reals(call, op, a, b, precision)).map(real)
        }
        _ => match a.as_number().zip(b.as_number()).and_then(|(a, b)| on_floats(op, a, b)) {
            Some(value) => cast(call, &Element::Float(value), dtype),
            None => Ok(Element::Unknown),
        },
    }
}

fn on_floats(op: Arithmetic, a: f64, b: f64) -> Option<f64> {
    let value = match op {
        Arithmetic::Add => a + b,
        Arithmetic::Sub => a - b,
        Arithmetic::Mul => a * b,
        Arithmetic::Div => a / b,
        Arithmetic::Fmod => a % b,
        Arithmetic::Pow => a.powf(b),
        Arithmetic::Min => a.min(b),
        Arithmetic::Max => a.max(b),
        Arithmetic::Mod => return None,
    };
    (!a.is_nan() && !b.is_nan()).then_some(value)
}

fn on_integers(call: &mut Call, op: Arithmetic, a: &Size, b: &Size) -> Result<Option<Size>> {
    let is_division = matches!(op, Arithmetic::Div | Arithmetic::Mod | Arithmetic::Fmod);
    let is_negated = is_division && b.as_int().is_some_and(i64::is_negative);
    if is_division && !is_negated && !call.assume_positive(b)? {
        return Ok(None);
    }
    let cx = &*call.cx;
    let divide = |by: fn(&Context, &Size, &Size) -> Result<Size>| match is_negated {
        true => by(cx, &a.neg(), &b.neg()),
        false => by(cx, a, b),
    };
    Ok(Some(match (op, b.as_int()) {
        (Arithmetic::Add, _) => cx.add(a, b)?,
        (Arithmetic::Sub, _) => cx.sub(a, b)?,
        (Arithmetic::Mul, _) => cx.mul(a, b)?,
        (Arithmetic::Div, _) => divide(truncated)?,
        (Arithmetic::Mod, _) => cx.sub(a, &cx.mul(b, &divide(floored)?)?)?,
        (Arithmetic::Fmod, _) => cx.sub(a, &cx.mul(b, &divide(truncated)?)?)?,
        (Arithmetic::Min, _) => cx.min(a, b)?,
        (Arithmetic::Max, _) => cx.max(a, b)?,
        (Arithmetic::Pow, Some(power @ 0..=32)) => {
            let product = (0..power).try_fold(Size::ONE, |product, _| cx.mul(&product, a))?;
            // The runtime computes powers above 3 in float64, which is exact only below 2**53.
            let is_exact = power <= 3 || product.as_int().is_some_and(|value| value.unsigned_abs() >> 53 == 0);
            return Ok(is_exact.then_some(product));
        }
        (Arithmetic::Pow, _) => return Ok(None),
    }))
}

fn on_reals(call: &mut Call, op: Arithmetic, a: &Element, b: &Element, precision: u32) -> Result<Option<Real>> {
    match (op, a, b) {
        (Arithmetic::Mul, Element::Real(x), Element::Float(scale))
        | (Arithmetic::Mul, Element::Float(scale), Element::Real(x))
        | (Arithmetic::Div, Element::Real(x), Element::Float(scale)) => {
            return x.scaled(call, *scale, op == Arithmetic::Div, precision);
        }
        _ => {}
    }
    let (Some(x), Some(y)) = (Real::of(call.cx, a, precision)?, Real::of(call.cx, b, precision)?) else {
        return Ok(None);
    };
    match op {
        Arithmetic::Add => x.plus(call.cx, &y).map(Some),
        Arithmetic::Sub => x.plus(call.cx, &y.negated()).map(Some),
        Arithmetic::Mul => x.times(call.cx, &y).map(Some),
        Arithmetic::Div => x.over(call, &y),
        Arithmetic::Pow if b.as_number() == Some(1.0) => Ok(Some(x)),
        Arithmetic::Pow if b.as_number() == Some(2.0) => x.times(call.cx, &x).map(Some),
        Arithmetic::Pow => Ok(None),
        Arithmetic::Min | Arithmetic::Max | Arithmetic::Mod | Arithmetic::Fmod => {
            let is_whole = |value: &Real| value.is_exact() && value.denominator == Size::ONE;
            if !(is_whole(&x) && is_whole(&y) && x.assume_accurate(call)? && y.assume_accurate(call)?) {
                return Ok(None);
            }
            let size = on_integers(call, op, &x.numerator, &y.numerator)?;
            size.map(|size| Real::integer(call.cx, &size, precision)).transpose()
        }
    }
}

pub(super) fn negated(call: &mut Call, element: &Element, dtype: Dtype) -> Result<Element> {
    Ok(match element {
        Element::Int(size) => fitting(call, Some(size.neg()), dtype)?,
        Element::Float(value) => Element::Float(-value),
        Element::Real(value) => real(Some(value.negated())),
        Element::Bool(_) | Element::Unknown => Element::Unknown,
    })
}

/// Applies a function to a constant float. The function must be one that IEEE 754 rounds correctly, so that our result
/// is the runtime's.
pub(super) fn on_float(element: &Element, dtype: Dtype, function: fn(f64) -> f64) -> Element {
    if let Element::Float(value) = element { float(function(*value), dtype) } else { Element::Unknown }
}

/// `Floor` or `Ceil`.
pub(super) fn whole(call: &mut Call, element: &Element, dtype: Dtype, rounding: Rounding) -> Result<Element> {
    let Element::Real(value) = element else {
        return Ok(on_float(element, dtype, if rounding == Rounding::Up { f64::ceil } else { f64::floor }));
    };
    let size = or_unknown(value.rounded(call, rounding))?;
    size.map_or(Ok(Element::Unknown), |size| cast(call, &Element::Int(size), dtype))
}

pub(super) fn compare_sizes(comparison: Comparison, a: &Size, b: &Size) -> Result<Condition> {
    match comparison {
        // A common case that needs no proof: exporters compare every size of an `expand` with -1.
        Comparison::Equal if a.is_plain() && b.as_int().is_some_and(i64::is_negative) => Ok(false.into()),
        Comparison::Equal => Condition::equal(a, b),
        Comparison::Less => Condition::greater(b, a),
        Comparison::LessOrEqual => Condition::at_least(b, a),
        Comparison::Greater => Condition::greater(a, b),
        Comparison::GreaterOrEqual => Condition::at_least(a, b),
    }
}

pub(super) fn compare(
    call: &mut Call,
    comparison: Comparison,
    a: &Element,
    b: &Element,
    dtype: Dtype,
) -> Result<Element> {
    let condition = match (a, b, precision(dtype)) {
        (Element::Int(a), Element::Int(b), _) => compare_sizes(comparison, a, b)?,
        (Element::Bool(a), Element::Bool(b), _) => !differ(a, b),
        (Element::Float(a), Element::Float(b), _) => Condition::from(match comparison {
            Comparison::Equal => a == b,
            Comparison::Less => a < b,
            Comparison::LessOrEqual => a <= b,
            Comparison::Greater => a > b,
            Comparison::GreaterOrEqual => a >= b,
        }),
        (.., Some(precision)) => match or_unknown(on_reals(call, Arithmetic::Sub, a, b, precision))? {
            Some(gap) if gap.is_exact() && gap.assume_accurate(call)? => {
                compare_sizes(comparison, &gap.numerator, &Size::ZERO)?
            }
            _ => return Ok(Element::Unknown),
        },
        _ => return Ok(Element::Unknown),
    };
    boolean(call.cx, condition)
}

pub(super) fn differ(a: &Condition, b: &Condition) -> Condition {
    a.clone().and(!b.clone()).or(b.clone().and(!a.clone()))
}

/// The condition as an element. It becomes a constant if the prover decides it.
pub(super) fn boolean(cx: &Context, condition: Condition) -> Result<Element> {
    let Ok(condition) = condition.within_limits() else { return Ok(Element::Unknown) };
    Ok(Element::Bool(match cx.prover().truth(&condition)? {
        Truth::Always => true.into(),
        Truth::Never => false.into(),
        Truth::Depends => condition,
    }))
}

pub(super) fn cast(call: &mut Call, element: &Element, to: Dtype) -> Result<Element> {
    let size = match (element, precision(to)) {
        (Element::Unknown, _) => None,
        (Element::Bool(_), _) if to == Dtype::Bool => return Ok(element.clone()),
        (Element::Int(size), _) if to == Dtype::Bool => return boolean(call.cx, !Condition::is(size, 0)?),
        (Element::Float(value), _) if to == Dtype::Bool => return Ok(Element::Bool((*value != 0.0).into())),
        (Element::Bool(condition), _) => {
            let size = or_unknown(indicator(call.cx, condition).map(Some))?;
            return cast(call, &size.map_or(Element::Unknown, Element::Int), to);
        }
        (Element::Float(value), Some(_)) => return Ok(float(*value, to)),
        (Element::Real(value), Some(precision)) => return Ok(real(Some(value.converted(precision)))),
        (Element::Int(size), Some(precision)) => {
            return Ok(match size.as_int() {
                Some(value) if to == Dtype::Float32 => Element::Float((value as f32).into()),
                Some(value) => Element::Float(value as f64),
                None => real(Some(Real::integer(call.cx, size, precision)?)),
            });
        }
        _ if integer_range(to).is_none() => None,
        (Element::Int(size), None) => Some(size.clone()),
        (Element::Float(value), None) => (value.abs() < 2f64.powi(63)).then(|| (*value as i64).into()),
        (Element::Real(value), None) => or_unknown(value.rounded(call, Rounding::TowardZero))?,
    };
    fitting(call, size, to)
}

/// `a if test else b`.
pub(super) fn select(cx: &Context, test: &Element, a: &Element, b: &Element) -> Result<Element> {
    Ok(match (test, a, b) {
        (Element::Bool(Condition::Constant(holds)), ..) => (if *holds { a } else { b }).clone(),
        _ if a == b => a.clone(),
        (Element::Bool(test), Element::Int(a), Element::Int(b)) => {
            or_unknown(either(cx, test, a, b).map(Some))?.map_or(Element::Unknown, Element::Int)
        }
        (Element::Bool(test), Element::Bool(a), Element::Bool(b)) => {
            boolean(cx, test.clone().and(a.clone()).or((!test.clone()).and(b.clone())))?
        }
        _ => Element::Unknown,
    })
}
