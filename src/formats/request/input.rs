//! Checks one input's data against its own datatype and shape.

use std::fmt::Display;

use super::binary;
use super::datatype::{DATATYPES, Datatype, Extremes, Kind};
use super::elements::{Elements, JsonKind};
use super::header::StatedInput;
use crate::engine::{Error, Reason, listed, quoted};

/// Triton refuses lists that nest this deep.
const DEPTH_LIMIT: u32 = 100;
const SOURCES: &str = "data, binary_data_size and shared_memory_region";

pub(crate) struct RequestInput {
    pub(crate) name: String,
    pub(crate) datatype: &'static str,
    pub(crate) shape: Vec<i64>,
    /// The least and the greatest element, rounded outwards. Absent for strings, no elements and shared memory.
    pub(crate) range: Option<(i64, i64)>,
}

/// What an input's data must be.
struct Expected<'a> {
    input: &'a StatedInput,
    datatype: Datatype,
    count: u64,
}

impl RequestInput {
    /// Takes the input's binary data, if it has any, from the start of `binary`.
    pub(super) fn read(input: &StatedInput, binary: &mut &[u8]) -> Result<Self, Error> {
        let expected = Expected { input, datatype: input.datatype()?, count: input.element_count()? };
        let extremes = match (&input.data, input.binary_data_size(), input.shared_memory_size()) {
            (Some(data), None, None) => expected.json(data)?,
            (None, Some(size), None) => {
                let data = usize::try_from(size).ok().and_then(|size| binary.split_off(..size));
                expected.binary(data.ok_or_else(|| input.fault(Reason::InvalidField, "is cut short"))?)?
            }
            (None, None, Some(size)) => expected.check_nbytes("shared_memory_byte_size", size).map(|()| None)?,
            (None, None, None) => {
                return Err(input.fault(Reason::InvalidField, format_args!("has no data; give one of {SOURCES}")));
            }
            _ => return Err(input.fault(Reason::InvalidField, format_args!("has more than one of {SOURCES}"))),
        };
        Ok(Self {
            name: input.name.clone(),
            datatype: expected.datatype.name,
            shape: input.shape.0.clone(),
            range: extremes.map(Extremes::clamped),
        })
    }
}

impl StatedInput {
    fn fault(&self, reason: Reason, what: impl Display) -> Error {
        Error::new(reason, format!("the input {} {what}", quoted(&self.name))).subject(&self.name)
    }

    fn datatype(&self) -> Result<Datatype, Error> {
        let stated = self.datatype.as_deref();
        DATATYPES.into_iter().find(|known| Some(known.name) == stated).ok_or_else(|| {
            let has = stated.map_or("no datatype".into(), |stated| format!("the datatype {}", quoted(stated)));
            let known = DATATYPES.map(|known| known.name).join(", ");
            self.fault(Reason::InvalidField, format_args!("has {has}; give one of {known}"))
        })
    }

    fn element_count(&self) -> Result<u64, Error> {
        let shape = &self.shape.0;
        if let Some((dim, size)) = shape.iter().enumerate().find(|(_, size)| **size < 0) {
            let fault =
                self.fault(Reason::NegativeSize, format_args!("has the negative size {size} in dimension {dim}"));
            return Err(fault.dim(dim).actual(size));
        }
        // No body holds as many elements as where this stops.
        Ok(shape.iter().fold(1, |count: u64, size| count.saturating_mul(size.unsigned_abs())))
    }
}

impl Expected<'_> {
    fn json(&self, data: &Elements) -> Result<Option<Extremes>, Error> {
        // Triton does not look at the data of an empty tensor.
        if self.count == 0 {
            return Ok(None);
        }
        let Datatype { name, kind, width } = self.datatype;
        let but = |reason, what: &str| self.input.fault(reason, format_args!("is {name}, but {what}"));
        let allowed: &[_] = match kind {
            Kind::Bool => &[JsonKind::Boolean],
            Kind::Unsigned | Kind::Signed => &[JsonKind::Integer],
            Kind::Float if width > 2 => &[JsonKind::Integer, JsonKind::Float],
            Kind::Float | Kind::BrainFloat => {
                return Err(but(Reason::InvalidField, "that has no form in JSON; send it as binary data"));
            }
            Kind::Bytes => &[JsonKind::String],
        };
        if !(1..DEPTH_LIMIT).contains(&data.depth) {
            let what = format!("its data is not a list that nests less than {DEPTH_LIMIT} deep");
            return Err(but(Reason::InvalidField, if data.depth == 0 { "its data is not a list" } else { &what }));
        }
        if let Some(found) = data.kind_other_than(allowed) {
            return Err(but(Reason::DtypeMismatch, &format!("its data holds {found}")).expected(name).actual(found));
        }
        self.check_count(data.count)?;
        // Triton would wrap such a value, and run the model on another than was sent.
        if let Some((found, Extremes { min, max })) = data.extremes.zip(self.datatype.integer_range())
            && let Some(value) = [found.min, found.max].into_iter().find(|value| !(min..=max).contains(value))
        {
            let what = format!("its data holds {value}, which is not from {min} to {max}");
            return Err(but(Reason::DtypeMismatch, &what).expected(name).actual(value));
        }
        Ok(data.extremes)
    }

    fn binary(&self, data: &[u8]) -> Result<Option<Extremes>, Error> {
        if self.datatype.kind == Kind::Bytes {
            let is_cut = "has a string that is cut short; in binary data, each follows its length in 4 bytes";
            self.check_count(
                binary::count_strings(data).ok_or_else(|| self.input.fault(Reason::InvalidField, is_cut))?,
            )?;
        }
        self.check_nbytes("binary_data_size", data.len() as u64)?;
        Ok(binary::extremes(data, self.datatype))
    }

    fn check_count(&self, found: u64) -> Result<(), Error> {
        if found == self.count {
            return Ok(());
        }
        Err(self.mismatch(self.count, "elements", "data has", found))
    }

    fn check_nbytes(&self, field: &str, found: u64) -> Result<(), Error> {
        let nbytes = u128::from(self.count) * self.datatype.width as u128;
        let has_strings = self.datatype.kind == Kind::Bytes;
        if nbytes == found.into() || (has_strings && self.count > 0 && nbytes < found.into()) {
            return Ok(());
        }
        let unit = if has_strings { "bytes and its strings" } else { "bytes" };
        Err(self.mismatch(nbytes, unit, &format!("{field} is"), found))
    }

    fn mismatch(&self, needed: impl Display, unit: &str, what: &str, found: u64) -> Error {
        let name = self.datatype.name;
        let shape = listed(&self.input.shape.0);
        let needed = if self.count == u64::MAX { "too many".into() } else { needed.to_string() };
        let message = format!("is {name} with the shape {shape}, of {needed} {unit}, but its {what} {found}");
        self.input.fault(Reason::NumelMismatch, message).expected(needed).actual(found)
    }
}
