//! Python's floats, which are doubles, and `math`.

use std::rc::Rc;

use super::interpreter::Interpreter;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::shape::floor_scaled;
use crate::engine::symbolic::{Condition, Size, gcd};
use crate::engine::syntax::Operator::{self, *};
use crate::engine::torch::{Float, Value};
use crate::engine::wording::quoted;

/// The most that a constant is scaled by to make it whole, and the most that it may then be.
const MOST_SCALE: f64 = 65536.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    Down,
    Up,
    TowardZero,
    Nearest,
}

/// The number as one size over another, if it is that or the double nearest to it.
fn fraction(number: &Value) -> Option<(Size, Size)> {
    match number {
        Value::Int(size) => Some((size.clone(), Size::ONE)),
        Value::Float(Float::Quotient(parts)) => Some((**parts).clone()),
        Value::Float(Float::Known(value)) => {
            let scales =
                std::iter::successors(Some(1.0), |scale| Some(scale * 2.0)).take_while(|&scale| scale <= MOST_SCALE);
            let mut whole =
                scales.filter(|scale| (value * scale).fract() == 0.0 && (value * scale).abs() <= MOST_SCALE);
            whole.next().map(|scale| (((value * scale) as i64).into(), (scale as i64).into()))
        }
        _ => None,
    }
}

/// Over a power of two, a double holds the fraction without rounding.
fn is_exact((_, denominator): &(Size, Size)) -> bool {
    denominator.as_int().is_some_and(|number| number.count_ones() == 1)
}

fn quotient(numerator: Size, denominator: Size) -> Value {
    Value::Float(Float::Quotient(Rc::new((numerator, denominator))))
}

pub(super) fn to_float(number: &Value) -> Result<Value> {
    match number {
        Value::Float(_) => Ok(number.clone()),
        Value::Int(size) if size.as_wide().is_none() => Ok(quotient(size.clone(), Size::ONE)),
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
                _ => fraction(right).map_or(Ok(false.into()), |(numerator, _)| Condition::is(&numerator, 0))?,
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

    /// Keeps a formula as long as rounding cannot change which two integers the result lies between.
    fn dynamic_arithmetic(&mut self, left: &Value, operator: Operator, right: &Value) -> Result<Value> {
        let cx = &*self.cx;
        let (x, y) = match (fraction(left), operator, fraction(right), left, right) {
            (Some(x), _, Some(y), ..) => (x, y),
            (Some((size, one)), Multiply, _, _, Value::Float(Float::Known(scale)))
            | (_, Multiply, Some((size, one)), Value::Float(Float::Known(scale)), _)
                if one == Size::ONE =>
            {
                return Ok(Value::Float(Float::Scaled(size, *scale)));
            }
            _ => return Ok(Value::Float(Float::Unknown)),
        };
        let across = cx.wide_mul(&x.0, &y.1)?;
        let back = cx.wide_mul(&y.0, &x.1)?;
        let are_exact = is_exact(&x) && is_exact(&y);
        Ok(match operator {
            Add | Subtract if are_exact || x.1 == Size::ONE || y.1 == Size::ONE => quotient(
                cx.wide_add(&across, &if operator == Add { back } else { back.neg() })?,
                cx.wide_mul(&x.1, &y.1)?,
            ),
            Multiply if are_exact => quotient(cx.wide_mul(&x.0, &y.0)?, cx.wide_mul(&x.1, &y.1)?),
            Divide if are_exact => quotient(across, back),
            FloorDivide if are_exact => quotient(self.simplifier().floor_div(&across, &back)?, Size::ONE),
            _ => Value::Float(Float::Unknown),
        })
    }

    pub fn rounded(&mut self, number: &Value, rounding: Rounding) -> Result<Value> {
        let number = self.as_number(number)?;
        self.cx.site.op = "int";
        let (size, scale) = match &number {
            Value::Int(_) => return Ok(number),
            Value::Float(Float::Quotient(parts)) if parts.1 == Size::ONE => return Ok(parts.0.clone().into()),
            Value::Float(Float::Quotient(parts)) if rounding != Rounding::Nearest => (&parts.0, Err(&parts.1)),
            Value::Float(Float::Quotient(parts)) if let Some(count @ 1..) = parts.1.as_int() => {
                // A tie goes to the even side, so steps up to an even number come at the half, and the others just after.
                let cx = &*self.cx;
                let count = i128::from(count);
                let twice = cx.wide_add(&parts.0, &parts.0)?;
                let period = Size::wide(4 * count);
                let steps = |lead| cx.prover().floor_div(&cx.wide_add(&twice, &Size::wide(lead))?, &period);
                return cx.wide_add(&steps(count)?, &steps(3 * count - 1)?).map(Value::Int);
            }
            Value::Float(Float::Scaled(size, scale)) if rounding != Rounding::Nearest => (size, Ok(*scale)),
            _ => {
                let value = number.read::<f64>()?;
                return truncated(match rounding {
                    Rounding::Down => value.floor(),
                    Rounding::Up => value.ceil(),
                    Rounding::TowardZero => value,
                    Rounding::Nearest => value.round_ties_even(),
                })
                .map(Value::Int);
            }
        };
        let rounded = self.cx.run_checked(|cx| {
            let signed = scale.map_or_else(
                |denominator| cx.wide_mul(size, denominator),
                |scale| Ok(if scale < 0.0 { size.neg() } else { size.clone() }),
            )?;
            let is_down = rounding == Rounding::Down
                || (rounding == Rounding::TowardZero && cx.assume(Condition::is_nonnegative(&signed)?)?);
            match (scale, is_down) {
                (Ok(scale), true) => floor_scaled(cx, size, scale),
                (Ok(scale), false) => floor_scaled(cx, size, -scale).map(|down| down.neg()),
                (Err(denominator), true) => cx.prover().floor_div(size, denominator),
                (Err(denominator), false) if cx.proves(&Condition::is_nonnegative(denominator)?)? => {
                    cx.ceiling(size, denominator)
                }
                (Err(denominator), false) => cx.prover().floor_div(&size.neg(), denominator).map(|down| down.neg()),
            }
        });
        rounded.map(Value::Int)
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

/// It has the divisor's sign.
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

/// `left >= right`, where one is a float. It is exact, as in Python, also for a dynamic size.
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
        (Value::Float(Float::Quotient(parts)), Value::Int(size)) if parts.1.as_int() > Some(0) => {
            Condition::at_least(&parts.0, &size.mul(&parts.1)?)
        }
        (Value::Int(size), Value::Float(Float::Quotient(parts))) if parts.1.as_int() > Some(0) => {
            Condition::at_least(&size.mul(&parts.1)?, &parts.0)
        }
        _ => Ok((left.read::<f64>()? >= right.read::<f64>()?).into()),
    }
}
