//! A size times a float, rounded down as a double is.

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size};

/// The largest denominator that a scale is tried with.
const MOST_PARTS: i64 = 4096;
/// How many of its multiples are tried for a product that falls short.
const MOST_MULTIPLES: i64 = 4096;
/// Up to this size, rounding cannot carry a product from one fraction to the next.
const LARGEST_EXACT: i64 = 1 << 32;

/// The float as a fraction, if it is the double nearest to a simple one.
fn fraction(scale: f64) -> Option<(i64, i64)> {
    let parts = (1..=MOST_PARTS).map(|parts| ((scale * parts as f64).round(), parts));
    let mut simple = parts.take_while(|(count, _)| count.abs() <= 65536.0);
    simple.find(|&(count, parts)| count / parts as f64 == scale).map(|(count, parts)| (count as i64, parts))
}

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
    cx.budget.charge(MOST_PARTS as u64 / 8)?;
    let (count, parts) = fraction(scale).ok_or_else(|| {
        Error::new(Reason::DynamicSizeAccess, format!("{size} times {scale:?} has no exact formula; bind its symbols"))
    })?;
    let quotient = cx.quotient(&cx.wide_mul(size, &count.into())?, &parts.into())?;
    if parts.count_ones() > 1 {
        // Only a product that should be whole can fall short: 90 * 0.7 is 62.99999999999999.
        let is_right = |times: &i64| (((times * parts) as f64) * scale).floor() == (times * count) as f64;
        let first_wrong = (1..MOST_MULTIPLES).find(|times| !is_right(times)).unwrap_or(MOST_MULTIPLES) * parts;
        let is_whole = Condition::equal(&cx.wide_mul(&cx.quotient(size, &parts.into())?, &parts.into())?, size)?;
        let is_small = Condition::is_nonnegative(size)?.and(Condition::at_least(&LARGEST_EXACT.into(), size)?);
        cx.assume_form(is_small.and(Condition::greater(&first_wrong.into(), size)?.or(!is_whole)))?;
    }
    Ok(quotient)
}
