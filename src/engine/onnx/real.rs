//! Float arithmetic on sizes in an ONNX graph, which is mostly in float32.
//!
//! A float32 holds few sizes exactly, so each result is an exact fraction with a count of the steps that may have
//! rounded it. The fraction gives the same integer as the float up to a bound on the sizes, which is then assumed.

use super::call::Call;
use super::element::{AtIntegers, Element, Real};
use crate::engine::context::{Context, indicator};
use crate::engine::error::Result;
use crate::engine::shape::simplest_ratio;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// An assumption that would cap the sizes below this value is not made: an unknown size is more useful.
pub(super) const LEAST_ROOM: i64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    Down,
    Up,
    TowardZero,
}

/// The significant bits of the floats whose arithmetic is followed.
pub(super) fn precision(dtype: Dtype) -> Option<u32> {
    match dtype {
        Dtype::Float32 => Some(f32::MANTISSA_DIGITS),
        Dtype::Float64 => Some(f64::MANTISSA_DIGITS),
        _ => None,
    }
}

/// How a float product behaves where the exact product is a multiple of `factor`. Before rounding, the product is too
/// large by the relative `error`. Rounding removes the error as long as it is under half the gap to the next float.
fn at_multiples(factor: i64, error: f64, precision: u32) -> AtIntegers {
    const MOST_TRIES: i64 = 4096;
    let error_size = error.abs() * 1.000_001;
    let precision = precision.cast_signed();
    if error_size < 2f64.powi(-precision - 1) {
        return AtIntegers::Exact;
    }
    let half_gap = |at: f64| 2f64.powi((at + error.signum() / 2.0).log2().floor() as i32 - precision);
    let odd = factor >> factor.trailing_zeros();
    let first = (1..MOST_TRIES).map(|times| times * odd).find(|&at| at as f64 * error_size >= half_gap(at as f64));
    let first = first.unwrap_or(MOST_TRIES * odd);
    if error < 0.0 { AtIntegers::UnderFrom(first) } else { AtIntegers::OverFrom(first) }
}

fn is_power_of_two(size: &Size) -> bool {
    size.as_int().is_some_and(|value| value.unsigned_abs().is_power_of_two())
}

impl Real {
    pub fn integer(cx: &Context, value: &Size, precision: u32) -> Result<Self> {
        let magnitude = if value.is_plain() { value.clone() } else { cx.max(value, &value.neg())? };
        let numerator = value.clone();
        let at_integers = AtIntegers::Exact;
        Ok(Self { numerator, denominator: Size::ONE, magnitude, roundings: 0, precision, at_integers })
    }

    /// The element as a real, if it is a real, an integer, or a float that is a simple fraction.
    pub fn of(cx: &Context, element: &Element, precision: u32) -> Result<Option<Self>> {
        Ok(match element {
            Element::Real(real) => Some(Self::clone(real)),
            Element::Int(size) => Some(Self::integer(cx, size, precision)?),
            Element::Float(value) => simplest_ratio(*value, precision).map(|(top, bottom)| {
                let is_exact = bottom.count_ones() == 1 && top as f64 / bottom as f64 == *value;
                let at_integers = if is_exact { AtIntegers::Exact } else { AtIntegers::Unknown };
                let numerator = top.into();
                let denominator = bottom.into();
                let magnitude = top.abs().into();
                Self { numerator, denominator, magnitude, roundings: u32::from(!is_exact), precision, at_integers }
            }),
            Element::Bool(_) | Element::Unknown => None,
        })
    }

    pub fn is_exact(&self) -> bool {
        self.roundings == 0
    }

    fn exact_or_unknown(&self) -> AtIntegers {
        if self.at_integers == AtIntegers::Exact { AtIntegers::Exact } else { AtIntegers::Unknown }
    }

    pub fn converted(&self, precision: u32) -> Self {
        if precision >= self.precision {
            return self.clone();
        }
        let roundings = self.roundings + u32::from(!self.is_exact());
        Self { roundings, precision, at_integers: self.exact_or_unknown(), ..self.clone() }
    }

    pub fn negated(&self) -> Self {
        Self { numerator: self.numerator.neg(), at_integers: self.exact_or_unknown(), ..self.clone() }
    }

    /// The result of one operation on two reals. It is exact if both are exact and the operation `is_lossless`.
    fn joined(&self, other: &Self, is_lossless: bool, [numerator, denominator, magnitude]: [Size; 3]) -> Self {
        let before = self.roundings.saturating_add(other.roundings);
        let roundings = before.saturating_add(u32::from(before > 0 || !is_lossless));
        // One operation on exact floats is rounded correctly.
        let at_integers = if before == 0 { AtIntegers::Exact } else { AtIntegers::Unknown };
        Self {
            numerator,
            denominator,
            magnitude,
            roundings,
            precision: self.precision.min(other.precision),
            at_integers,
        }
    }

    pub fn plus(&self, cx: &Context, other: &Self) -> Result<Self> {
        let cross = |a: &Size, b: &Size| cx.add(&cx.mul(a, &other.denominator)?, &cx.mul(b, &self.denominator)?);
        let numerator = cross(&self.numerator, &other.numerator)?;
        let magnitude = cross(&self.magnitude, &other.magnitude)?;
        let sum = self.joined(other, true, [numerator, cx.mul(&self.denominator, &other.denominator)?, magnitude]);
        let at_integers = match (self.is_exact(), other.is_exact()) {
            (true, _) if self.denominator == Size::ONE => other.exact_or_unknown(),
            (_, true) if other.denominator == Size::ONE => self.exact_or_unknown(),
            _ => sum.at_integers,
        };
        Ok(Self { at_integers, ..sum })
    }

    pub fn times(&self, cx: &Context, other: &Self) -> Result<Self> {
        let product = |part: fn(&Self) -> &Size| cx.mul(part(self), part(other));
        let parts = [product(|x| &x.numerator)?, product(|x| &x.denominator)?, product(|x| &x.magnitude)?];
        Ok(self.joined(other, true, parts))
    }

    /// `self / other`. `None` unless the divisor is positive, and is exact or a constant.
    pub fn over(&self, call: &mut Call, other: &Self) -> Result<Option<Self>> {
        let is_constant = other.magnitude.as_int().is_some() && other.magnitude == other.numerator;
        if !(is_constant || other.is_exact()) || !call.assume_positive(&other.numerator)? {
            return Ok(None);
        }
        let cx = &*call.cx;
        let magnitude = cx.add(&cx.mul(&self.magnitude, &other.denominator)?, &other.magnitude)?;
        let parts =
            [cx.mul(&self.numerator, &other.denominator)?, cx.mul(&self.denominator, &other.numerator)?, magnitude];
        Ok(Some(self.joined(other, is_power_of_two(&other.numerator), parts)))
    }

    /// `self * scale` or `self / scale`. The constant's rounding error is known exactly, which tells on which side of
    /// an integer the result falls.
    pub fn scaled(&self, call: &mut Call, scale: f64, divides: bool, precision: u32) -> Result<Option<Self>> {
        let Some(ratio) = Self::of(call.cx, &Element::Float(scale), precision)? else { return Ok(None) };
        let result = if divides { self.over(call, &ratio)? } else { Some(self.times(call.cx, &ratio)?) };
        let (Some(top @ 1..), Some(bottom)) = (ratio.numerator.as_int(), ratio.denominator.as_int()) else {
            return Ok(result);
        };
        if ratio.is_exact() || !self.is_exact() || !call.is_nonnegative(&self.numerator)? {
            return Ok(result);
        }
        let error = scale.mul_add(bottom as f64, -top as f64) / top as f64;
        let at_integers =
            if divides { at_multiples(bottom, -error, precision) } else { at_multiples(top, error, precision) };
        Ok(result.map(|result| Self { at_integers, ..result }))
    }

    /// Assumes that the rounding error is too small to carry the value past an integer. A fraction that is not whole is
    /// at least `1/denominator` from any integer.
    pub fn assume_accurate(&self, call: &mut Call) -> Result<bool> {
        let most = (1_i64 << self.precision) / (i64::from(self.roundings) + 1);
        let at_ones = self.magnitude.evaluate(&|_| Some(1)).unwrap_or(0);
        let is_accurate = Condition::at_least(&most.into(), &self.magnitude)?;
        if at_ones > (most / LEAST_ROOM).into() { call.cx.proves(&is_accurate) } else { call.assume(is_accurate) }
    }

    /// The integer that the value rounds to. `None` if its accuracy cannot be assumed.
    pub fn rounded(&self, call: &mut Call, rounding: Rounding) -> Result<Option<Size>> {
        let Self { numerator, denominator, .. } = self;
        let is_whole =
            |cx: &Context| Condition::equal(&cx.mul(&cx.quotient(numerator, denominator)?, denominator)?, numerator);
        let is_safe = match (self.at_integers, rounding) {
            (AtIntegers::Exact, _) | (AtIntegers::UnderFrom(_), Rounding::Up) => true,
            (AtIntegers::OverFrom(_), Rounding::Down | Rounding::TowardZero) => true,
            (AtIntegers::UnderFrom(first) | AtIntegers::OverFrom(first), _) => {
                let is_early = Condition::greater(&call.cx.mul(&first.into(), denominator)?, numerator)?;
                call.assume(is_early.or(!is_whole(call.cx)?))?
            }
            (AtIntegers::Unknown, _) => call.cx.prover().refutes(&is_whole(call.cx)?)?,
        };
        if !self.assume_accurate(call)? {
            return Ok(None);
        }
        let exact = match rounding {
            Rounding::Down => floored(call.cx, numerator, denominator)?,
            Rounding::Up => call.cx.ceiling(numerator, denominator)?,
            Rounding::TowardZero => truncated(call.cx, numerator, denominator)?,
        };
        if is_safe {
            return Ok(Some(exact));
        }
        // Where the fraction is whole, the float may lie just beside it and round to the next integer. A new symbol
        // that is 0 or 1 covers both outcomes.
        let is_off = call.data_size(Some(&Size::ONE))?;
        let cx = &*call.cx;
        let direction = match rounding {
            Rounding::Down => Size::ONE.neg(),
            Rounding::Up => Size::ONE,
            Rounding::TowardZero => cx.sub(&cx.one_if_positive(&exact.neg())?, &cx.one_if_positive(&exact)?)?,
        };
        let slip = cx.product([&is_off, &indicator(cx, &is_whole(cx)?)?, &direction])?;
        cx.add(&exact, &slip).map(Some)
    }
}

/// `a // b` for a positive `b`. A negated dividend is written as a ceiling, so that padding by `-h % 4` gives
/// `4*((h + 3) // 4)` rather than `-4*(-h // 4)`.
pub(super) fn floored(cx: &Context, a: &Size, b: &Size) -> Result<Size> {
    let Some(divisor @ 2..) = b.as_wide() else { return cx.quotient(a, b) };
    let only_falls = a.terms().iter().all(|term| term.coefficient < 0 || term.coefficient % divisor == 0);
    if only_falls && a.as_wide().is_none() { Ok(cx.ceiling(&a.neg(), b)?.neg()) } else { cx.quotient(a, b) }
}

/// `a / b` rounded toward zero, for a positive `b`.
pub(super) fn truncated(cx: &Context, a: &Size, b: &Size) -> Result<Size> {
    if a.is_plain() || *b == Size::ONE || cx.proves(&Condition::is_nonnegative(a)?)? {
        return floored(cx, a, b);
    }
    cx.sub(&cx.quotient(&cx.max(a, &Size::ZERO)?, b)?, &cx.quotient(&cx.max(&a.neg(), &Size::ZERO)?, b)?)
}
