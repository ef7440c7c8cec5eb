//! gRPC's `InferTensorContents`, which has a list for each kind of element.

use super::datatype::{Datatype, Extremes, Kind};
use super::elements::{Elements, JsonKind};
use crate::formats::protobuf::{Field, field, varint};

/// In the order of their numbers, from 1.
#[rustfmt::skip]
const LISTS: [&str; 8] = [
    "bool_contents", "int_contents", "int64_contents", "uint_contents", "uint64_contents", "fp32_contents",
    "fp64_contents", "bytes_contents",
];

#[derive(Default)]
pub(super) struct Contents {
    /// Of all the lists together.
    pub(super) elements: Elements,
    is_used: [bool; LISTS.len()],
}

impl Contents {
    /// The list that the protocol gives a datatype. 16-bit floats have none.
    pub(super) fn list_for(datatype: Datatype) -> Option<&'static str> {
        match (datatype.kind, datatype.width) {
            (Kind::Bool, _) => Some("bool_contents"),
            (Kind::Signed, 8) => Some("int64_contents"),
            (Kind::Signed, _) => Some("int_contents"),
            (Kind::Unsigned, 8) => Some("uint64_contents"),
            (Kind::Unsigned, _) => Some("uint_contents"),
            (Kind::Float, 4) => Some("fp32_contents"),
            (Kind::Float, 8) => Some("fp64_contents"),
            (Kind::Float | Kind::BrainFloat, _) => None,
            (Kind::Bytes, _) => Some("bytes_contents"),
        }
    }

    /// Those that have elements.
    pub(super) fn lists(&self) -> impl Iterator<Item = &'static str> {
        LISTS.into_iter().zip(self.is_used).filter(|(_, is_used)| *is_used).map(|(list, _)| list)
    }

    /// Adds a message's elements, since protobuf joins the lists of one that is given twice. `None` if it is damaged.
    pub(super) fn merge(&mut self, mut message: &[u8]) -> Option<()> {
        self.elements.depth = 1;
        while !message.is_empty() {
            let (number, value) = field(&mut message)?;
            let before = self.elements.count;
            self.add(number, value)?;
            if self.elements.count > before {
                self.is_used[number as usize - 1] = true;
            }
        }
        Some(())
    }

    fn add(&mut self, number: u64, value: Field) -> Option<()> {
        match (number, value) {
            (1..=5, Field::Integer(bits)) => self.elements.add(integer(number, bits)),
            (1..=5, Field::Bytes(mut packed)) => {
                while !packed.is_empty() {
                    self.elements.add(integer(number, varint(&mut packed)?.cast_signed()));
                }
            }
            (6, Field::Float(element)) => self.elements.add(Elements::float(element.into())),
            (6, Field::Bytes(packed)) => self.add_floats(packed, |bytes| f32::from_le_bytes(bytes).into())?,
            (7, Field::Double(element)) => self.elements.add(Elements::float(element)),
            (7, Field::Bytes(packed)) => self.add_floats(packed, f64::from_le_bytes)?,
            (8, Field::Bytes(_)) => self.elements.add(Elements::one(JsonKind::String, None)),
            _ => {}
        }
        Some(())
    }

    fn add_floats<const WIDTH: usize>(&mut self, packed: &[u8], read: impl Fn([u8; WIDTH]) -> f64) -> Option<()> {
        let (elements, []) = packed.as_chunks() else { return None };
        for bytes in elements {
            self.elements.add(Elements::float(read(*bytes)));
        }
        Some(())
    }
}

/// An element of the list with this number. Protobuf keeps only the low bits for a list of 32-bit integers.
fn integer(list: u64, bits: i64) -> Elements {
    let (kind, extremes) = match list {
        1 => (JsonKind::Boolean, Extremes::of(bits != 0)),
        2 => (JsonKind::Integer, Extremes::of(bits as i32)),
        3 => (JsonKind::Integer, Extremes::of(bits)),
        4 => (JsonKind::Integer, Extremes::of(bits as u32)),
        _ => (JsonKind::Integer, Extremes::of(bits.cast_unsigned())),
    };
    Elements::one(kind, Some(extremes))
}
