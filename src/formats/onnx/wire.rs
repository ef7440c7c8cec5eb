//! Reads and writes the fields of ONNX's messages.

pub(super) use crate::formats::protobuf::Field;
use crate::formats::protobuf::{field, varint};
use crate::formats::{Problem, invalid};

pub(super) fn malformed<T>(cause: &str) -> Result<T, Problem> {
    invalid(format!("this is not a valid ONNX model: {cause}"))
}

/// Visits each field of a message with its number.
#[inline]
pub(super) fn fields<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, Field<'a>) -> Result<(), Problem>,
) -> Result<(), Problem> {
    while !message.is_empty() {
        let Some((number, field)) = field(&mut message) else { return malformed("a field is damaged or cut short") };
        visit(number, field)?;
    }
    Ok(())
}

impl Field<'_> {
    /// Adds one entry of a repeated field of integers, packed or not.
    pub(super) fn add_integers(self, list: &mut impl Extend<i64>) -> Result<(), Problem> {
        match self {
            Self::Integer(value) => list.extend([value]),
            Self::Bytes(mut packed) => {
                while !packed.is_empty() {
                    let Some(value) = varint(&mut packed) else { return malformed("a list of integers is damaged") };
                    list.extend([value.cast_signed()]);
                }
            }
            Self::Float(_) | Self::Double(_) => return malformed("a float stands where an integer should"),
        }
        Ok(())
    }

    pub(super) fn add_floats<T: From<f32>>(self, list: &mut Vec<T>) {
        match self {
            Self::Float(value) => list.push(value.into()),
            Self::Bytes(packed) => {
                list.extend(packed.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()))
            }
            Self::Integer(_) | Self::Double(_) => {}
        }
    }

    pub(super) fn add_doubles(self, list: &mut Vec<f64>) {
        match self {
            Self::Double(value) => list.push(value),
            Self::Bytes(packed) => list.extend(packed.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes))),
            Self::Integer(_) | Self::Float(_) => {}
        }
    }
}

/// Starts a field of `length` bytes.
pub(super) fn put_header(number: u64, length: u64, out: &mut Vec<u8>) {
    prost::encoding::encode_varint(number << 3 | 2, out);
    prost::encoding::encode_varint(length, out);
}

pub(super) fn put_bytes(number: u64, bytes: &[u8], out: &mut Vec<u8>) {
    put_header(number, bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

pub(super) fn put_integer(number: u64, value: i64, out: &mut Vec<u8>) {
    prost::encoding::encode_varint(number << 3, out);
    prost::encoding::encode_varint(value.cast_unsigned(), out);
}
