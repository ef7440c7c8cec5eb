//! The ranges of dtypes: `torch.finfo` and `torch.iinfo`.

use super::value::{Object, Value};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::Size;
use crate::engine::tensor::Dtype::{self, *};

/// The largest value, the machine epsilon, and the smallest normal value.
pub(super) fn float_range(dtype: Dtype) -> Option<(f64, f64, f64)> {
    let two = |exponent| 2_f64.powi(exponent);
    Some(match dtype.real_part().unwrap_or(dtype) {
        Float64 => (f64::MAX, f64::EPSILON, f64::MIN_POSITIVE),
        Float32 => (f32::MAX.into(), two(-23), two(-126)),
        Bfloat16 => (255.0 * two(120), two(-7), two(-126)),
        Float16 => (65504.0, two(-10), two(-14)),
        Float8E4m3fn => (448.0, two(-3), two(-6)),
        Float8E5m2 => (57344.0, two(-2), two(-14)),
        _ => return None,
    })
}

/// The least and the greatest value of an integer dtype.
pub(crate) fn integer_range(dtype: Dtype) -> Option<(i128, i128)> {
    let count = 1_i128.checked_shl(dtype.bits()?)?;
    match dtype {
        Uint8 | Uint16 | Uint32 | Uint64 => Some((0, count - 1)),
        Int8 | Int16 | Int32 | Int64 => Some((-count / 2, count / 2 - 1)),
        _ => None,
    }
}

fn bits(dtype: Dtype) -> Result<(&'static str, Value)> {
    Ok(("bits", Size::from(i64::from(dtype.real_part().unwrap_or(dtype).element_bits()?)).into()))
}

pub(super) fn finfo(cx: &mut Context, dtype: Option<Dtype>) -> Result<Value> {
    let dtype = dtype.unwrap_or(Float32);
    let (max, eps, tiny) = float_range(dtype).ok_or_else(|| match dtype.is_floating() {
        true => Error::unsupported(format!("the range of {dtype} is not known here")),
        false => Error::argument(format!("{dtype} is not a floating dtype; use torch.iinfo")),
    })?;
    let floats = [("max", max), ("min", -max), ("eps", eps), ("tiny", tiny), ("smallest_normal", tiny)];
    let fields = floats.into_iter().map(|(name, value)| (name, value.into())).chain([bits(dtype)?]);
    Object::value("finfo", fields.collect(), cx.budget)
}

pub(super) fn iinfo(cx: &mut Context, dtype: Dtype) -> Result<Value> {
    let (min, max) = integer_range(dtype)
        .ok_or_else(|| Error::argument(format!("{dtype} is not an integer dtype; use torch.finfo")))?;
    Object::value(
        "iinfo",
        vec![("min", Size::wide(min).into()), ("max", Size::wide(max).into()), bits(dtype)?],
        cx.budget,
    )
}
