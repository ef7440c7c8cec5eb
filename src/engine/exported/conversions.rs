//! A kernel that converts a number to its result's dtype fails where the number does not fit.

use super::call::{Call, at_least};
use super::ledger::Demand;
use super::schema::Argument;
use super::values::limits_of;
use crate::engine::{Condition, Dtype};

/// The arguments that a kernel may convert with such a check. The `other` of arithmetic is not among them: it wraps, or
/// becomes infinite.
#[rustfmt::skip]
const CONVERTED: &[&str] = &[
    "alpha", "beta", "exponent", "fill_value", "input_scale", "lambd", "max", "max_val", "min", "min_val", "nan",
    "negative_slope", "neginf", "ord", "p", "posinf", "s", "scale", "self", "threshold", "value", "values", "weight",
];
/// The arguments that are converted like a number even when they are a tensor with no dimensions.
const UNWRAPPED: &[&str] = &["end", "start", "value", "values"];
const BFLOAT16_MAX: f32 = f32::from_bits(0x7f7f_0000);

/// The finite numbers that a dtype holds.
struct Capacity {
    least: f64,
    most: f64,
    has_infinity: bool,
}

impl Capacity {
    /// `None` for a rare dtype.
    fn of(dtype: Dtype) -> Option<Self> {
        let most = match dtype {
            Dtype::Float16 | Dtype::Complex32 => 65504.0,
            Dtype::Bfloat16 => BFLOAT16_MAX.into(),
            Dtype::Float32 | Dtype::Complex64 => f32::MAX.into(),
            Dtype::Float64 | Dtype::Complex128 => f64::MAX,
            _ => {
                let (least, most) = limits_of(dtype)?;
                // As a float, the greatest int64 rounds up to a number that does not fit.
                let most = (most as f64).min((i64::MAX as f64).next_down());
                return Some(Self { least: least as f64, most, has_infinity: false });
            }
        };
        // The range is widened by one step, since the JSON reader may be off by the last bit, and masks are filled with
        // exactly the least number.
        let most = f64::next_up(most);
        Some(Self { least: -most, most, has_infinity: true })
    }

    fn holds(&self, other: &Self) -> bool {
        self.least <= other.least && other.most <= self.most && (self.has_infinity || !other.has_infinity)
    }
}

pub(super) fn demands(call: &Call) -> Vec<Demand> {
    let Some(dtype) = call.output_dtype().filter(|dtype| !matches!(dtype, Dtype::Bool | Dtype::Float64)) else {
        return Vec::new();
    };
    let also: &[&str] = match call.op {
        "where" => &["other"],
        "linspace" => &["start", "end"],
        _ => &[],
    };
    let doubt = |name: &&str| {
        let unless = fits(call, name, call.node.argument(name)?, dtype).unwrap_or(false.into());
        Some(Demand::Doubt("a number may not fit its dtype", unless))
    };
    CONVERTED.iter().chain(also).filter_map(doubt).collect()
}

/// The condition that an argument fits the dtype. `None` if it is not known.
fn fits(call: &Call, name: &str, argument: &Argument, dtype: Dtype) -> Option<Condition> {
    if let Some(tensor) = argument.tensors().next() {
        let is_number = UNWRAPPED.contains(&name) && call.meta(tensor)?.sizes.is_empty();
        let own = call.dtype(tensor)?;
        return Some((!is_number || own == dtype || Capacity::of(dtype)?.holds(&Capacity::of(own)?)).into());
    }
    if argument.as_bool.is_some() {
        return Some(true.into());
    }
    let capacity = Capacity::of(dtype)?;
    if let Some(real) = &argument.as_float {
        let fits = match real.as_f64() {
            Some(finite) => (capacity.least..=capacity.most).contains(&finite),
            None => capacity.has_infinity,
        };
        return Some(fits.into());
    }
    let number = call.integer(name)?;
    if capacity.least <= i64::MIN as f64 {
        return Some(true.into());
    }
    // A negative integer may wrap into an unsigned dtype, and subtraction negates its `alpha`.
    let most = capacity.most as i64;
    let least = if capacity.least == 0.0 || name == "alpha" { -most } else { capacity.least as i64 };
    Some(at_least(&number, least)?.and(at_least(&number.neg(), -most)?))
}
