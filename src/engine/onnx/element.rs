//! What is known of one element of a small tensor.

use std::rc::Rc;

use super::model::{Constant, Data};
use crate::engine::limits::MAX_KNOWN_ELEMENTS;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// Floats affect sizes only as scales and the like. A longer list of them is a weight, and is not read.
const MAX_KNOWN_FLOATS: usize = 64;

#[derive(Clone, PartialEq)]
pub(super) enum Element {
    /// It depends on data, or on arithmetic that is not followed.
    Unknown,
    Int(Size),
    Bool(Condition),
    Float(f64),
    /// A float that depends on symbols.
    Real(Rc<Real>),
}

/// The fraction that exact arithmetic would give, and how far floats may have strayed from it.
#[derive(Clone, PartialEq)]
pub(super) struct Real {
    pub numerator: Size,
    /// Positive.
    pub denominator: Size,
    /// At least the numerator's absolute value, here and at every step that led here.
    pub magnitude: Size,
    /// How many of those steps may have rounded.
    pub roundings: u32,
    /// The significant bits of the narrowest type on the way.
    pub precision: u32,
    pub at_integers: AtIntegers,
}

/// What the float is where the fraction is a whole number. Only there can a small error change its floor.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AtIntegers {
    Exact,
    /// Exact below this number, and from it on perhaps just under.
    UnderFrom(i64),
    /// Likewise, but just over.
    OverFrom(i64),
    Unknown,
}

impl Element {
    pub fn int(value: i64) -> Self {
        Self::Int(value.into())
    }

    pub fn size(&self) -> Option<&Size> {
        if let Self::Int(size) = self { Some(size) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        self.size()?.as_int()
    }

    /// Its value as a float, if it is a number of any type.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            Self::Int(size) => size.as_int().map(|value| value as f64),
            Self::Bool(Condition::Constant(holds)) => Some(f64::from(*holds)),
            _ => None,
        }
    }
}

/// Whether shapes and indices can have this type.
pub(crate) fn is_index(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::Int64 | Dtype::Int32)
}

/// How many elements of this type a tensor may have and still have its contents followed.
pub(crate) fn most_known(dtype: Dtype) -> usize {
    if is_index(dtype) { MAX_KNOWN_ELEMENTS } else { MAX_KNOWN_FLOATS }
}

/// The elements of a stored tensor of `count` elements, if its data is there, whole, and of a type that is followed.
pub(super) fn decode(constant: &Constant, count: usize) -> Option<Vec<Element>> {
    let dtype = constant.dtype;
    let elements: Vec<_> = match &constant.data {
        Data::Absent | Data::Table { .. } => return None,
        Data::Floats(values) => values.iter().map(|&value| Element::Float(value)).collect(),
        Data::Ints(values) => values.iter().map(|&bits| from_bits(dtype, bits)).collect::<Option<_>>()?,
        Data::Raw(bytes) => {
            let width = (dtype.bits()? as usize / 8).clamp(1, 8);
            let bits = |chunk: &[u8]| chunk.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
            if bytes.len() != count * width {
                return None;
            }
            bytes.chunks_exact(width).map(|chunk| from_bits(dtype, bits(chunk))).collect::<Option<_>>()?
        }
    };
    (elements.len() == count).then_some(elements)
}

fn from_bits(dtype: Dtype, bits: i64) -> Option<Element> {
    Some(match dtype {
        Dtype::Bool => Element::Bool((bits != 0).into()),
        Dtype::Int8 => Element::int((bits as i8).into()),
        Dtype::Int16 => Element::int((bits as i16).into()),
        Dtype::Int32 => Element::int((bits as i32).into()),
        Dtype::Uint64 if bits < 0 => Element::Unknown,
        Dtype::Int64 | Dtype::Uint8 | Dtype::Uint16 | Dtype::Uint32 | Dtype::Uint64 => Element::int(bits),
        Dtype::Float64 => Element::Float(f64::from_bits(bits as u64)),
        Dtype::Float32 => Element::Float(f32::from_bits(bits as u32).into()),
        Dtype::Bfloat16 => Element::Float(f32::from_bits((bits as u32) << 16).into()),
        // An exponent of all ones is an infinity or NaN.
        Dtype::Float16 if bits & 0x7c00 == 0x7c00 => Element::Unknown,
        // The bits are moved into a float32's fields. Its exponent's bias is 127 rather than 15, which 2^112 makes up
        // for.
        Dtype::Float16 => {
            let widened = (bits as u32 & 0x8000) << 16 | (bits as u32 & 0x7fff) << 13;
            Element::Float(f64::from(f32::from_bits(widened)) * 2f64.powi(112))
        }
        _ => return None,
    })
}
