//! An input's binary data, which is little-endian.

use super::datatype::{Datatype, Extremes, Kind};

/// `None` for no elements, and for strings.
pub(super) fn extremes(data: &[u8], datatype: Datatype) -> Option<Extremes> {
    let float = |bits: u32| Extremes::around(f32::from_bits(bits).into());
    match (datatype.kind, datatype.width) {
        (Kind::Bytes, _) => None,
        (Kind::Bool, _) => over(data, |[byte]| Extremes::of(byte != 0)),
        (Kind::Unsigned, 1) => over(data, |bytes| Extremes::of(u8::from_le_bytes(bytes))),
        (Kind::Unsigned, 2) => over(data, |bytes| Extremes::of(u16::from_le_bytes(bytes))),
        (Kind::Unsigned, 4) => over(data, |bytes| Extremes::of(u32::from_le_bytes(bytes))),
        (Kind::Unsigned, _) => over(data, |bytes| Extremes::of(u64::from_le_bytes(bytes))),
        (Kind::Signed, 1) => over(data, |bytes| Extremes::of(i8::from_le_bytes(bytes))),
        (Kind::Signed, 2) => over(data, |bytes| Extremes::of(i16::from_le_bytes(bytes))),
        (Kind::Signed, 4) => over(data, |bytes| Extremes::of(i32::from_le_bytes(bytes))),
        (Kind::Signed, _) => over(data, |bytes| Extremes::of(i64::from_le_bytes(bytes))),
        (Kind::Float, 2) => over(data, |bytes| Extremes::around(half(u16::from_le_bytes(bytes)))),
        (Kind::Float, 4) => over(data, |bytes| float(u32::from_le_bytes(bytes))),
        (Kind::Float, _) => over(data, |bytes| Extremes::around(f64::from_le_bytes(bytes))),
        (Kind::BrainFloat, _) => over(data, |bytes| float(u32::from(u16::from_le_bytes(bytes)) << 16)),
    }
}

fn over<const WIDTH: usize>(data: &[u8], read: impl Fn([u8; WIDTH]) -> Extremes) -> Option<Extremes> {
    data.as_chunks().0.iter().copied().map(read).reduce(Extremes::with)
}

/// The value of an IEEE 754 half-precision number.
fn half(bits: u16) -> f64 {
    let magnitude = match (i32::from((bits >> 10) & 31), f64::from(bits & 1023)) {
        (0, fraction) => fraction * 2_f64.powi(-24),
        (31, 0.0) => f64::INFINITY,
        (31, _) => f64::NAN,
        (exponent, fraction) => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

/// Each string follows its length. `None` if the last one is cut short.
pub(super) fn count_strings(mut data: &[u8]) -> Option<u64> {
    let mut count = 0;
    while !data.is_empty() {
        let (length, rest) = data.split_first_chunk()?;
        data = rest.get(usize::try_from(u32::from_le_bytes(*length)).ok()?..)?;
        count += 1;
    }
    Some(count)
}
