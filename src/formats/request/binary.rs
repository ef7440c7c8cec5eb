//! An input's binary data, which is little-endian.

use super::datatype::{Datatype, Extremes, Kind};

/// `None` for no elements, and for strings.
pub(super) fn extremes(data: &[u8], datatype: Datatype) -> Option<Extremes> {
    match (datatype.kind, datatype.width) {
        (Kind::Bytes, _) => None,
        (Kind::Bool, _) => of_integers(data, |[byte]| byte != 0),
        (Kind::Unsigned, 1) => of_integers(data, u8::from_le_bytes),
        (Kind::Unsigned, 2) => of_integers(data, u16::from_le_bytes),
        (Kind::Unsigned, 4) => of_integers(data, u32::from_le_bytes),
        (Kind::Unsigned, _) => of_integers(data, u64::from_le_bytes),
        (Kind::Signed, 1) => of_integers(data, i8::from_le_bytes),
        (Kind::Signed, 2) => of_integers(data, i16::from_le_bytes),
        (Kind::Signed, 4) => of_integers(data, i32::from_le_bytes),
        (Kind::Signed, _) => of_integers(data, i64::from_le_bytes),
        (Kind::Float, 2) => of_floats(data, |bytes| half(u16::from_le_bytes(bytes))),
        (Kind::Float, 4) => of_floats(data, |bytes| f32::from_le_bytes(bytes).into()),
        (Kind::Float, _) => of_floats(data, f64::from_le_bytes),
        (Kind::BrainFloat, _) => {
            of_floats(data, |bytes| f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16).into())
        }
    }
}

/// The elements are compared in their own type, which is several times as fast as in 128 bits.
fn of_integers<const WIDTH: usize, T: Copy + Ord + Into<i128>>(
    data: &[u8],
    read: impl Fn([u8; WIDTH]) -> T,
) -> Option<Extremes> {
    let mut elements = data.as_chunks().0.iter().copied().map(read);
    let first = elements.next()?;
    let (min, max) = elements.fold((first, first), |(min, max), element| (min.min(element), max.max(element)));
    Some(Extremes { min: min.into(), max: max.into() })
}

fn of_floats<const WIDTH: usize>(data: &[u8], read: impl Fn([u8; WIDTH]) -> f64) -> Option<Extremes> {
    data.as_chunks().0.iter().copied().map(read).map(Extremes::around).reduce(Extremes::with)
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
