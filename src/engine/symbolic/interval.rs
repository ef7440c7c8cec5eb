//! Interval arithmetic that rounds outwards, so that overflow only ever loses precision.

use crate::engine::size::Bounds;

pub(super) const INFINITY: i128 = i128::MAX;
/// The largest finite end. Two of them add up without overflow.
const HUGE: i128 = 1 << 125;

/// `low` is finite or `-INFINITY`, and `high` is finite or `INFINITY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const EVERYTHING: Self = Self { low: -INFINITY, high: INFINITY };

    pub fn new(low: i128, high: i128) -> Self {
        Self {
            low: if low < -HUGE { -INFINITY } else { low.min(HUGE) },
            high: if high > HUGE { INFINITY } else { high.max(-HUGE) },
        }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    pub fn as_point(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn width(self) -> i128 {
        self.high.saturating_sub(self.low)
    }

    pub fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }

    /// An infinite end saturates or stays past `HUGE`, so `new` makes it infinite again.
    pub fn add(self, other: Self) -> Self {
        Self::new(self.low.saturating_add(other.low), self.high.saturating_add(other.high))
    }

    fn hull(self, other: Self, operation: impl Fn(i128, i128) -> i128) -> Self {
        let [a, b, c, d] =
            [(self.low, other.low), (self.low, other.high), (self.high, other.low), (self.high, other.high)]
                .map(|(left, right)| operation(left, right));
        Self::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }

    pub fn mul(self, other: Self) -> Self {
        if self.low >= 0 && other.low >= 0 {
            return Self::new(product(self.low, other.low), product(self.high, other.high));
        }
        self.hull(other, product)
    }

    pub fn pow(self, power: u32) -> Self {
        if power == 1 {
            return self;
        }
        let low = self.low.saturating_pow(power);
        let high = self.high.saturating_pow(power);
        let dips_to_zero = power.is_multiple_of(2) && self.low < 0 && self.high > 0;
        Self::new(if dips_to_zero { 0 } else { low.min(high) }, low.max(high))
    }

    /// Python's `//`. Nothing is known if the divisor may be 0.
    pub fn floor_div(self, divisor: Self) -> Self {
        if divisor.high < 0 {
            return self.neg().floor_div(divisor.neg());
        }
        if divisor.low < 1 {
            return Self::EVERYTHING;
        }
        self.hull(divisor, |top, bottom| if top.abs() == INFINITY { top } else { top.div_euclid(bottom) })
    }

    pub fn min(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.min(other.high) }
    }

    pub fn max(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.max(other.high) }
    }
}

/// A saturating product. Nearly all ends fit in 64 bits, where it takes one instruction and cannot overflow.
fn product(a: i128, b: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => i128::from(a) * i128::from(b),
        _ => a.saturating_mul(b),
    }
}

impl From<Interval> for Bounds {
    fn from(interval: Interval) -> Self {
        Self { lower: interval.low.try_into().ok(), upper: interval.high.try_into().ok() }
    }
}
