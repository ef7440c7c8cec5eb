//! Python's floats, which are doubles, and `math`.

use std::rc::Rc;

use super::interpreter::Interpreter;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::{Fraction, floor_scaled};
use crate::engine::symbolic::{Condition, Size, gcd};
use crate::engine::syntax::Operator::{self, *};
use crate::engine::torch::{Float, Value};
use crate::engine::wording::quoted;

/// A constant with a larger numerator is not converted to a fraction, because its product with a size might be rounded.
const LARGEST_NUMERATOR: i64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    Down,
    Up,
    TowardZero,
    Nearest,
}

/// The number as a fraction. The number is either that fraction exactly, or the double nearest to it.
fn fraction(number: &Value) -> Option<Fraction> {
    match number {
        Value::Int(size) => Some(size.clone().into()),
        Value::Float(Float::Quotient(fraction)) => Some(Fraction::clone(fraction)),
        Value::Float(Float::Known(value)) => Fraction::of_double(*value, LARGEST_NUMERATOR),
        _ => None,
    }
}

fn quotient(fraction: Fraction) -> Value {
    Value::Float(Float::Quotient(Rc::new(fraction)))
}

/// `size * scale`, for a whole size and a constant that is not a simple fraction.
fn scaled(size: &Value, scale: &Value) -> Option<Value> {
    let Value::Float(Float::Known(scale)) = scale else { return None };
    Some(Value::Float(Float::Scaled(fraction(size)?.as_integer()?.clone(), *scale)))
}

pub(super) fn to_float(number: &Value) -> Result<Value> {
    match number {
        Value::Float(_) => Ok(number.clone()),
        Value::Int(size) if size.as_wide().is_none() => Ok(quotient(size.clone().into())),
        Value::Text(text) => text
            .trim()
            .parse::<f64>()
            .map(Value::from)
            .map_err(|_| Error::unsupported(format!("{} is not a number", quoted(text)))),
        other => other.read::<f64>().map(Value::from),
    }
}

impl Interpreter<'_, '_> {
    /// Arithmetic on two numbers that gives a float.
    pub fn float_arithmetic(&mut self, left: &Value, operator: Operator, right: &Value) -> Result<Value> {
        let a = left.read::<f64>().ok();
        let b = right.read::<f64>().ok();
        if matches!(operator, Divide | FloorDivide | Remainder) {
            let is_zero = match (b, right) {
                (Some(b), _) => (b == 0.0).into(),
                (_, Value::Float(Float::Scaled(size, _))) => Condition::is(size, 0)?,
                _ if let Some(divisor) = fraction(right) => Condition::is(&divisor.numerator, 0)?,
                _ => false.into(),
            };
            self.cx.site.op = "div";
            self.cx.run_checked(|cx| cx.require(!is_zero, || Error::argument(format!("{left} is divided by zero"))))?;
        }
        let Some((a, b)) = a.zip(b) else { return self.dynamic_arithmetic(left, operator, right) };
        Ok(Value::from(match operator {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            FloorDivide => ((a - remainder(a, b)) / b).round(),
            Remainder => remainder(a, b),
            _ => power(a, b)?,
        }))
    }

    /// Float arithmetic with a dynamic operand. The result stays a formula as long as rounding cannot change which two
    /// integers it lies between, and is otherwise unknown.
    fn dynamic_arithmetic(&mut self, left: &Value, operator: Operator, right: &Value) -> Result<Value> {
        let cx = &*self.cx;
        let unknown = Value::Float(Float::Unknown);
        let Some((x, y)) = fraction(left).zip(fraction(right)) else {
            let product = if operator == Multiply { scaled(left, right).or_else(|| scaled(right, left)) } else { None };
            return Ok(product.unwrap_or(unknown));
        };
        let are_exact = x.is_exact_as_double() && y.is_exact_as_double();
        let can_add = are_exact || x.as_integer().is_some() || y.as_integer().is_some();
        Ok(quotient(match operator {
            Add if can_add => x.plus(cx, &y)?,
            Subtract if can_add => x.plus(cx, &y.negated())?,
            Multiply if are_exact => x.times(cx, &y)?,
            Divide if are_exact => x.over(cx, &y)?,
            FloorDivide if are_exact => {
                let ratio = x.over(cx, &y)?;
                self.simplifier().floor_div(&ratio.numerator, &ratio.denominator)?.into()
            }
            _ => return Ok(unknown),
        }))
    }

    pub fn rounded(&mut self, number: &Value, rounding: Rounding) -> Result<Value> {
        let number = self.as_number(number)?;
        self.cx.site.op = "int";
        let integer = match &number {
            Value::Int(_) => return Ok(number),
            Value::Float(Float::Quotient(fraction)) if let Some(whole) = fraction.as_integer() => whole.clone(),
            Value::Float(Float::Quotient(fraction)) if rounding != Rounding::Nearest => {
                self.cx.run_checked(|cx| round_fraction(cx, fraction, rounding))?
            }
            Value::Float(Float::Quotient(fraction)) if let Some(denominator @ 1..) = fraction.denominator.as_int() => {
                round_to_nearest(self.cx, &fraction.numerator, denominator.into())?
            }
            Value::Float(Float::Scaled(size, scale)) if rounding != Rounding::Nearest => {
                self.cx.run_checked(|cx| round_product(cx, size, *scale, rounding))?
            }
            _ => {
                let value = number.read::<f64>()?;
                truncated(match rounding {
                    Rounding::Down => value.floor(),
                    Rounding::Up => value.ceil(),
                    Rounding::TowardZero => value,
                    Rounding::Nearest => value.round_ties_even(),
                })?
            }
        };
        Ok(Value::Int(integer))
    }

    pub fn math(&mut self, name: &str, arguments: &[Value]) -> Result<Value> {
        let function: fn(f64) -> f64 = match (name, arguments) {
            ("floor", [x]) => return self.rounded(x, Rounding::Down),
            ("ceil", [x]) => return self.rounded(x, Rounding::Up),
            ("trunc", [x]) => return self.rounded(x, Rounding::TowardZero),
            ("prod", [items]) => {
                return self
                    .items(items.clone())?
                    .iter()
                    .try_fold(Size::ONE.into(), |product, item| self.arithmetic(&product, Multiply, item));
            }
            ("pow", [x, y]) => return self.float_arithmetic(&to_float(x)?, Power, &to_float(y)?),
            ("log", [x, base]) => {
                let x = self.math(name, std::slice::from_ref(x))?;
                let base = self.math(name, std::slice::from_ref(base))?;
                return self.float_arithmetic(&x, Divide, &base);
            }
            ("gcd" | "lcm", [a, b]) => {
                let a = i128::from(a.read::<i64>()?).abs();
                let b = i128::from(b.read::<i64>()?).abs();
                let gcd = gcd(a, b);
                return Ok(Size::wide(if name == "gcd" { gcd } else { a * b / gcd.max(1) }).into());
            }
            ("isqrt", [x]) => {
                return Ok(Size::from(
                    x.read::<i64>()?.checked_isqrt().ok_or_else(|| Error::argument("math domain error"))?,
                )
                .into());
            }
            ("isinf" | "isnan" | "isfinite", [x]) => {
                let x = x.read::<f64>()?;
                return Ok((if name == "isinf" {
                    x.is_infinite()
                } else if name == "isnan" {
                    x.is_nan()
                } else {
                    x.is_finite()
                })
                .into());
            }
            ("sqrt", [_]) => f64::sqrt,
            ("exp", [_]) => f64::exp,
            ("log", [_]) => f64::ln,
            ("log2", [_]) => f64::log2,
            ("log10", [_]) => f64::log10,
            ("log1p", [_]) => f64::ln_1p,
            ("sin", [_]) => f64::sin,
            ("cos", [_]) => f64::cos,
            ("tan", [_]) => f64::tan,
            ("tanh", [_]) => f64::tanh,
            ("fabs", [_]) => f64::abs,
            _ => {
                return Err(Error::new(
                    Reason::UnknownName,
                    format!("{} of math is not run with these arguments", quoted(name)),
                )
                .subject(name));
            }
        };
        match to_float(&arguments[0])? {
            Value::Float(Float::Known(x)) if x.is_finite() && !function(x).is_finite() => {
                Err(Error::argument(format!("math.{name} has no value at {x:?}")))
            }
            Value::Float(Float::Known(x)) => Ok(function(x).into()),
            _ => Ok(Value::Float(Float::Unknown)),
        }
    }
}

/// Whether a number with the sign of `signed` is rounded down. Rounding toward zero assumes that it is not negative.
fn goes_down(cx: &mut Context, signed: &Size, rounding: Rounding) -> Result<bool> {
    match rounding {
        Rounding::TowardZero => cx.assume(Condition::is_nonnegative(signed)?),
        _ => Ok(rounding == Rounding::Down),
    }
}

fn round_fraction(cx: &mut Context, fraction: &Fraction, rounding: Rounding) -> Result<Size> {
    let Fraction { numerator, denominator } = fraction;
    let signed = cx.wide_mul(numerator, denominator)?;
    if goes_down(cx, &signed, rounding)? {
        cx.prover().floor_div(numerator, denominator)
    } else if cx.proves(&Condition::is_nonnegative(denominator)?)? {
        cx.ceiling(numerator, denominator)
    } else {
        Ok(cx.prover().floor_div(&numerator.neg(), denominator)?.neg())
    }
}

fn round_product(cx: &mut Context, size: &Size, scale: f64, rounding: Rounding) -> Result<Size> {
    let signed = if scale < 0.0 { size.neg() } else { size.clone() };
    if goes_down(cx, &signed, rounding)? {
        floor_scaled(cx, size, scale)
    } else {
        Ok(floor_scaled(cx, size, -scale)?.neg())
    }
}

/// `round(numerator / denominator)`. A tie goes to the even side, so the result steps up to an even number at the
/// half, and to an odd number just after it. Each of the two terms counts one kind of step.
fn round_to_nearest(cx: &Context, numerator: &Size, denominator: i128) -> Result<Size> {
    let twice = cx.wide_add(numerator, numerator)?;
    let period = Size::wide(4 * denominator);
    let steps = |lead| cx.prover().floor_div(&cx.wide_add(&twice, &Size::wide(lead))?, &period);
    cx.wide_add(&steps(denominator)?, &steps(3 * denominator - 1)?)
}

/// `round(number, digits)`, which rounds the number's exact decimal value, and a tie to even.
pub(super) fn round_to(number: &Value, digits: i64) -> Result<Value> {
    match (number, digits) {
        (Value::Int(_), 0..) => Ok(number.clone()),
        (Value::Int(_), -18..0) => {
            let number = i128::from(number.read::<i64>()?);
            let unit = 10_i128.pow(digits.unsigned_abs() as u32);
            let units = number.div_euclid(unit);
            let twice_rest = 2 * number.rem_euclid(unit);
            let goes_up = twice_rest > unit || (twice_rest == unit && units % 2 != 0);
            Ok(Size::wide((units + i128::from(goes_up)) * unit).into())
        }
        (_, 0..=32) => to_float(&Value::Text(format!("{:.*}", digits as usize, number.read::<f64>()?).into())),
        _ => Err(Error::unsupported(format!("rounding {} to {digits} digits is not run", number.kind()))),
    }
}

/// Python's remainder, which has the divisor's sign.
fn remainder(a: f64, b: f64) -> f64 {
    match a % b {
        0.0 => 0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    match base.powf(exponent) {
        value if value.is_finite() || !(base.is_finite() && exponent.is_finite()) => Ok(value),
        value if value.is_nan() => Err(Error::unsupported(format!("{base:?} ** {exponent:?} is a complex number"))),
        _ => Err(Error::argument(format!("{base:?} ** {exponent:?} is infinite"))),
    }
}

/// `int(value)`, which rounds toward zero.
fn truncated(value: f64) -> Result<Size> {
    if value.abs() < 2_f64.powi(126) {
        Ok(Size::wide(value as i128))
    } else {
        Err(Error::overflow(format_args!("{value:?}")))
    }
}

/// `left >= right`, where at least one side is a float. The comparison is exact, as in Python, even for a dynamic size.
pub(super) fn float_at_least(left: &Value, right: &Value) -> Result<Condition> {
    match (left, right) {
        (Value::Int(size), Value::Float(Float::Known(limit))) if limit.is_finite() => {
            Condition::at_least(size, &truncated(limit.ceil())?)
        }
        (Value::Float(Float::Known(limit)), Value::Int(size)) if limit.is_finite() => {
            Condition::at_least(&truncated(limit.floor())?, size)
        }
        (Value::Int(_), Value::Float(Float::Known(limit))) => Ok((0.0 >= *limit).into()),
        (Value::Float(Float::Known(limit)), Value::Int(_)) => Ok((*limit >= 0.0).into()),
        (Value::Float(Float::Quotient(fraction)), Value::Int(size)) if fraction.denominator.as_int() > Some(0) => {
            Condition::at_least(&fraction.numerator, &size.mul(&fraction.denominator)?)
        }
        (Value::Int(size), Value::Float(Float::Quotient(fraction))) if fraction.denominator.as_int() > Some(0) => {
            Condition::at_least(&size.mul(&fraction.denominator)?, &fraction.numerator)
        }
        _ => Ok((left.read::<f64>()? >= right.read::<f64>()?).into()),
    }
}
