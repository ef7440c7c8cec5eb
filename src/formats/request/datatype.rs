//! The protocol's types of elements.

#[derive(Clone, Copy)]
pub(super) struct Datatype {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    /// The bytes of an element. For `BYTES`, those of the length that goes before it.
    pub(super) width: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    Bytes,
}

const fn datatype(name: &'static str, kind: Kind, width: usize) -> Datatype {
    Datatype { name, kind, width }
}

/// Triton takes no other spelling.
pub(super) const DATATYPES: [Datatype; 14] = [
    datatype("BOOL", Kind::Bool, 1),
    datatype("UINT8", Kind::Unsigned, 1),
    datatype("UINT16", Kind::Unsigned, 2),
    datatype("UINT32", Kind::Unsigned, 4),
    datatype("UINT64", Kind::Unsigned, 8),
    datatype("INT8", Kind::Signed, 1),
    datatype("INT16", Kind::Signed, 2),
    datatype("INT32", Kind::Signed, 4),
    datatype("INT64", Kind::Signed, 8),
    datatype("FP16", Kind::Float, 2),
    datatype("FP32", Kind::Float, 4),
    datatype("FP64", Kind::Float, 8),
    datatype("BF16", Kind::BrainFloat, 2),
    datatype("BYTES", Kind::Bytes, 4),
];

/// The least and the greatest of some elements, which may be those of a `UINT64`.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    pub(super) min: i128,
    pub(super) max: i128,
}

impl Datatype {
    /// What it can hold, if it is an integer or a boolean.
    pub(super) fn integer_range(self) -> Option<Extremes> {
        let count = 1_i128 << (8 * self.width);
        match self.kind {
            Kind::Bool => Some(Extremes { min: 0, max: 1 }),
            Kind::Unsigned => Some(Extremes { min: 0, max: count - 1 }),
            Kind::Signed => Some(Extremes { min: -count / 2, max: count / 2 - 1 }),
            _ => None,
        }
    }
}

impl Extremes {
    pub(super) fn of(integer: impl Into<i128>) -> Self {
        let integer = integer.into();
        Self { min: integer, max: integer }
    }

    /// Rounded outwards. NaN counts as infinity.
    pub(super) fn around(number: f64) -> Self {
        let number = if number.is_nan() { f64::INFINITY } else { number };
        Self { min: (number.floor() as i64).into(), max: (number.ceil() as i64).into() }
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// An element past 63 bits is past the end of any table too.
    pub(super) fn clamped(self) -> (i64, i64) {
        let clamp = |end: i128| end.try_into().unwrap_or(i64::MAX);
        (clamp(self.min), clamp(self.max))
    }
}
