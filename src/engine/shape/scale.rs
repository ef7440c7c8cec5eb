//! A size times a float, rounded down, with the same result as arithmetic in doubles.

use super::fraction::simplest_ratio;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size};

/// A scale is converted to a fraction only if its numerator and denominator are within these limits.
const LARGEST_NUMERATOR: i64 = 1 << 16;
const LARGEST_DENOMINATOR: i64 = 1 << 12;
/// How many multiples of the denominator are checked for a product that rounds to just below a whole number.
const MOST_MULTIPLES: i64 = 4096;
/// Up to this size, rounding cannot carry a product from one fraction to the next.
const LARGEST_EXACT: i64 = 1 << 32;

/// `floor(size * scale)`.
pub(crate) fn floor_scaled(cx: &mut Context, size: &Size, scale: f64) -> Result<Size> {
    if let Some(size) = size.as_wide() {
        let product = (size as f64 * scale).floor();
        return if product.abs() < 2_f64.powi(63) {
            Ok((product as i64).into())
        } else {
            Err(Error::overflow(format_args!("{product:?}")))
        };
    }
    cx.budget.charge(MOST_MULTIPLES as u64 / 8)?;
    let ratio = simplest_ratio(scale, f64::MANTISSA_DIGITS)
        .filter(|&(numerator, denominator)| numerator.abs() <= LARGEST_NUMERATOR && denominator <= LARGEST_DENOMINATOR);
    let Some((numerator, denominator)) = ratio else {
        let message = format!("{size} times {scale:?} has no exact formula; bind its symbols");
        return Err(Error::new(Reason::DynamicSizeAccess, message));
    };
    let quotient = cx.quotient(&cx.wide_mul(size, &numerator.into())?, &denominator.into())?;
    if denominator.count_ones() > 1 {
        // Only a product that should be whole can fall short: 90 * 0.7 is 62.99999999999999.
        let is_right = |times: &i64| (((times * denominator) as f64) * scale).floor() == (times * numerator) as f64;
        let first_wrong = (1..MOST_MULTIPLES).find(|times| !is_right(times)).unwrap_or(MOST_MULTIPLES) * denominator;
        let rounded_down = cx.wide_mul(&cx.quotient(size, &denominator.into())?, &denominator.into())?;
        let is_multiple = Condition::equal(&rounded_down, size)?;
        let is_small = Condition::is_nonnegative(size)?.and(Condition::at_least(&LARGEST_EXACT.into(), size)?);
        cx.assume_form(is_small.and(Condition::greater(&first_wrong.into(), size)?.or(!is_multiple)))?;
    }
    Ok(quotient)
}
