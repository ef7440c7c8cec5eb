//! Floats that are computed from sizes, as exact fractions.

use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::Size;

/// The largest denominator with which a float constant is converted to a fraction.
const LARGEST_DENOMINATOR: i64 = 1 << 16;

/// A quotient of two sizes. It is not reduced, and its parts may be wider than an `i64`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fraction {
    pub numerator: Size,
    pub denominator: Size,
}

impl From<Size> for Fraction {
    fn from(numerator: Size) -> Self {
        Self { numerator, denominator: Size::ONE }
    }
}

impl Fraction {
    /// The double as an exact fraction over a power of two. `largest_numerator` leaves bits for a size that multiplies
    /// it.
    pub fn of_double(value: f64, largest_numerator: i64) -> Option<Self> {
        let mut powers_of_two = (0..=LARGEST_DENOMINATOR.ilog2()).map(|exponent| 1_i64 << exponent);
        let denominator = powers_of_two.find(|&power| (value * power as f64).fract() == 0.0)?;
        let numerator = value * denominator as f64;
        if numerator.abs() > largest_numerator as f64 {
            return None;
        }
        Some(Self { numerator: (numerator as i64).into(), denominator: denominator.into() })
    }

    pub fn as_integer(&self) -> Option<&Size> {
        (self.denominator == Size::ONE).then_some(&self.numerator)
    }

    /// Whether a double holds the fraction without rounding, which takes a denominator that is a power of two.
    pub fn is_exact_as_double(&self) -> bool {
        self.denominator.as_int().is_some_and(|denominator| denominator > 0 && denominator.count_ones() == 1)
    }

    pub fn negated(&self) -> Self {
        Self { numerator: self.numerator.neg(), denominator: self.denominator.clone() }
    }

    pub fn plus(&self, cx: &Context, other: &Self) -> Result<Self> {
        self.joined(cx, other, |left, right| cx.wide_add(left, right))
    }

    pub fn times(&self, cx: &Context, other: &Self) -> Result<Self> {
        Ok(Self {
            numerator: cx.wide_mul(&self.numerator, &other.numerator)?,
            denominator: cx.wide_mul(&self.denominator, &other.denominator)?,
        })
    }

    /// `self / other`. The result's numerator and denominator are also the operands' numerators over a common
    /// denominator, which is how fractions are compared.
    pub fn over(&self, cx: &Context, other: &Self) -> Result<Self> {
        Ok(Self {
            numerator: cx.wide_mul(&self.numerator, &other.denominator)?,
            denominator: cx.wide_mul(&other.numerator, &self.denominator)?,
        })
    }

    /// Brings both fractions to one denominator, and joins their numerators.
    pub fn joined(&self, cx: &Context, other: &Self, join: impl FnOnce(&Size, &Size) -> Result<Size>) -> Result<Self> {
        let Self { numerator: left, denominator: right } = self.over(cx, other)?;
        Ok(Self { numerator: join(&left, &right)?, denominator: cx.wide_mul(&self.denominator, &other.denominator)? })
    }
}

/// The float of `precision` significant bits that is nearest to the value.
pub(crate) fn round_to(value: f64, precision: u32) -> f64 {
    if precision == f32::MANTISSA_DIGITS { (value as f32).into() } else { value }
}

/// The numerator and denominator of the simplest fraction that rounds to the float, such as 7/10 for 0.7.
pub(crate) fn simplest_ratio(value: f64, precision: u32) -> Option<(i64, i64)> {
    const LARGEST_NUMERATOR: f64 = (1 << 30) as f64;
    // The convergents of a continued fraction are its best approximations, in order of their denominators.
    let mut rest = value.abs();
    let mut previous = (0.0, 1.0);
    let mut current = (1.0, 0.0);
    loop {
        let whole = rest.floor();
        let numerator = whole * current.0 + previous.0;
        let denominator = whole * current.1 + previous.1;
        let is_simple = numerator <= LARGEST_NUMERATOR && denominator <= LARGEST_DENOMINATOR as f64;
        if !is_simple {
            return None;
        }
        if round_to(numerator / denominator, precision) == value.abs() {
            return Some((numerator.copysign(value) as i64, denominator as i64));
        }
        previous = current;
        current = (numerator, denominator);
        rest = 1.0 / (rest - whole);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::symbolic::gcd;

    #[test]
    fn the_simplest_ratio_of_a_quotient_is_that_quotient_reduced() {
        for denominator in (1..=4096_i64).step_by(7) {
            for numerator in [-65536, -7, 0, 1, 3, 10, 999, 4095, 65535] {
                let common = gcd(i128::from(numerator).abs(), denominator.into()) as i64;
                let ratio = simplest_ratio(numerator as f64 / denominator as f64, f64::MANTISSA_DIGITS);
                assert_eq!(ratio, Some((numerator / common, denominator / common)));
            }
        }
        assert_eq!(simplest_ratio(f64::from(0.7_f32), f32::MANTISSA_DIGITS), Some((7, 10)));
        for value in [std::f64::consts::PI, f64::NAN, f64::INFINITY] {
            assert_eq!(simplest_ratio(value, f64::MANTISSA_DIGITS), None);
        }
    }
}
