//! What there is to know of a JSON value, flat or nested, without keeping it. gRPC's typed lists are summed up alike.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::datatype::Extremes;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JsonKind {
    Boolean,
    Integer,
    Float,
    String,
    Null,
    Object,
}

impl JsonKind {
    const ALL: [Self; 6] = [Self::Boolean, Self::Integer, Self::Float, Self::String, Self::Null, Self::Object];
}

impl fmt::Display for JsonKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Float => "a number that is not written as a 64-bit integer",
            Self::String => "a string",
            Self::Null => "null",
            Self::Object => "an object",
        })
    }
}

#[derive(Default)]
pub(super) struct Elements {
    pub(super) count: u64,
    /// How deep its lists nest. It is 0 for a value that is no list.
    pub(super) depth: u32,
    /// Of its numbers and booleans.
    pub(super) extremes: Option<Extremes>,
    /// It has a float that no integer equals, or one too large to be exact.
    pub(super) has_fraction: bool,
    /// A bit for each `JsonKind` that it has.
    kinds: u8,
}

impl Elements {
    pub(super) fn one(kind: JsonKind, extremes: Option<Extremes>) -> Self {
        Self { count: 1, depth: 0, extremes, has_fraction: false, kinds: 1 << kind as u8 }
    }

    pub(super) fn float(number: f64) -> Self {
        let extremes = Extremes::around(number);
        let has_fraction = extremes.min != extremes.max || extremes.max.unsigned_abs() > 1 << f64::MANTISSA_DIGITS;
        Self { has_fraction, ..Self::one(JsonKind::Float, Some(extremes)) }
    }

    pub(super) fn add(&mut self, Self { count, depth, extremes, has_fraction, kinds }: Self) {
        self.count += count;
        self.depth = self.depth.max(depth);
        if let Some(new) = extremes {
            self.extremes = Some(self.extremes.map_or(new, |known| known.with(new)));
        }
        self.has_fraction |= has_fraction;
        self.kinds |= kinds;
    }

    /// Whether it is neither zero nor false.
    pub(super) fn is_set(&self) -> bool {
        self.extremes.is_none_or(|extremes| extremes.max != 0)
    }

    /// A kind of element that it has, and that is not among these.
    pub(super) fn kind_other_than(&self, allowed: &[JsonKind]) -> Option<JsonKind> {
        JsonKind::ALL.into_iter().find(|kind| self.kinds & (1 << *kind as u8) != 0 && !allowed.contains(kind))
    }

    /// Whether it is one value, of one of these kinds.
    pub(super) fn is_one_of(&self, allowed: &[JsonKind]) -> bool {
        self.depth == 0 && self.kind_other_than(allowed).is_none()
    }

    pub(super) fn is_unsigned(&self) -> bool {
        self.is_one_of(&[JsonKind::Integer]) && self.extremes.is_some_and(|extremes| extremes.min >= 0)
    }
}

impl<'de> Deserialize<'de> for Elements {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut elements = Self::default();
        Tally { elements: &mut elements, depth: 0 }.deserialize(deserializer)?;
        Ok(elements)
    }
}

/// Adds one JSON value to `elements` in place, since a tensor may have millions.
struct Tally<'a> {
    elements: &'a mut Elements,
    /// How many lists the value is in.
    depth: u32,
}

impl Tally<'_> {
    fn add<E>(self, element: Elements) -> Result<(), E> {
        self.elements.add(element);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Tally<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Tally<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.add(Elements::one(JsonKind::Integer, Some(Extremes::of(number))))
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.add(Elements::one(JsonKind::Integer, Some(Extremes::of(number))))
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.add(Elements::float(number))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.add(Elements::one(JsonKind::Boolean, Some(Extremes::of(flag))))
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        self.add(Elements::one(JsonKind::String, None))
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.add(Elements::one(JsonKind::Null, None))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        IgnoredAny.visit_map(fields)?;
        self.add(Elements::one(JsonKind::Object, None))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let depth = self.depth + 1;
        self.elements.depth = self.elements.depth.max(depth);
        while items.next_element_seed(Tally { elements: &mut *self.elements, depth })?.is_some() {}
        Ok(())
    }
}
