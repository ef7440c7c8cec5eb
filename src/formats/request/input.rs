//! Checks one input's data against its own datatype and shape.

use std::fmt::Display;

use super::binary;
use super::contents::Contents;
use super::datatype::{DATATYPES, Datatype, Extremes, Kind};
use super::elements::{Elements, JsonKind};
use super::reading::{Dialect, Reading};
use crate::engine::{Error, Reason, listed, quoted};

/// Triton refuses lists that nest this deep.
const DEPTH_LIMIT: u32 = 100;

#[derive(Clone)]
pub(crate) struct RequestInput {
    pub(crate) name: String,
    pub(crate) datatype: &'static str,
    pub(crate) shape: Vec<i64>,
    /// The least and the greatest element, rounded outwards. Absent for strings, no elements and shared memory,
    /// and if it was not wanted.
    pub(crate) range: Option<(i64, i64)>,
}

pub(super) enum Data<'a> {
    Json(&'a Elements),
    Typed(&'a Contents),
    /// `size_field` is what errors call its length.
    Binary {
        bytes: &'a [u8],
        size_field: &'static str,
    },
    /// With its size in bytes.
    SharedMemory(u64),
}

/// An input as it is stated, which says what its data must be.
pub(super) struct Tensor<'a> {
    name: &'a str,
    datatype: Datatype,
    shape: &'a [i64],
    pub(super) count: u64,
}

fn fault(input: &str, reason: Reason, what: impl Display) -> Error {
    Error::new(reason, format!("the input {} {what}", quoted(input))).subject(input)
}

impl<'a> Tensor<'a> {
    pub(super) fn new(name: &'a str, stated_type: Option<&str>, shape: &'a [i64]) -> Result<Self, Error> {
        let Some(&datatype) = DATATYPES.iter().find(|known| Some(known.name) == stated_type) else {
            let has = stated_type.map_or("no datatype".into(), |stated| format!("the datatype {}", quoted(stated)));
            let known = DATATYPES.map(|known| known.name).join(", ");
            return Err(fault(name, Reason::InvalidField, format_args!("has {has}; give one of {known}")));
        };
        if let Some((dim, size)) = shape.iter().enumerate().find(|(_, size)| **size < 0) {
            let fault =
                fault(name, Reason::NegativeSize, format_args!("has the negative size {size} in dimension {dim}"));
            return Err(fault.dim(dim).actual(size));
        }
        // No body holds as many elements as where this stops.
        let count = shape.iter().fold(1, |count: u64, size| count.saturating_mul(size.unsigned_abs()));
        Ok(Self { name, datatype, shape, count })
    }

    pub(super) fn fault(&self, reason: Reason, what: impl Display) -> Error {
        fault(self.name, reason, what)
    }

    pub(super) fn read(&self, data: Data, Reading { dialect, wants_range }: Reading) -> Result<RequestInput, Error> {
        let wants_range = wants_range(self.name);
        let extremes = match data {
            Data::Json(elements) => self.listed(elements, dialect)?,
            Data::Typed(contents) => self.typed(contents, dialect)?,
            Data::Binary { bytes, size_field } => {
                self.check_binary(bytes, size_field)?;
                if wants_range { binary::extremes(bytes, self.datatype) } else { None }
            }
            Data::SharedMemory(size) => self.check_nbytes("shared_memory_byte_size", size).map(|()| None)?,
        };
        Ok(RequestInput {
            name: self.name.into(),
            datatype: self.datatype.name,
            shape: self.shape.into(),
            range: extremes.filter(|_| wants_range).map(Extremes::clamped),
        })
    }

    fn typed(&self, contents: &Contents, dialect: Dialect) -> Result<Option<Extremes>, Error> {
        let name = self.datatype.name;
        let own_list = Contents::list_for(self.datatype);
        let advice = own_list.unwrap_or("raw_input_contents");
        match contents.lists().collect::<Vec<_>>()[..] {
            [list] if Some(list) == own_list || dialect == Dialect::Any => self.listed(&contents.elements, dialect),
            ref lists => {
                let what = format_args!("is {name}, but its data is in {}; put it in {advice}", lists.join(" and "));
                Err(self.fault(Reason::DtypeMismatch, what).expected(advice))
            }
        }
    }

    fn listed(&self, data: &Elements, dialect: Dialect) -> Result<Option<Extremes>, Error> {
        // Triton does not look at the data of an empty tensor.
        if self.count == 0 {
            return Ok(None);
        }
        let Datatype { name, kind, width } = self.datatype;
        let but = |reason, what: &str| self.fault(reason, format_args!("is {name}, but {what}"));
        let allowed: &[_] = match kind {
            Kind::Bool if dialect == Dialect::Any => &[JsonKind::Boolean, JsonKind::Integer],
            Kind::Bool => &[JsonKind::Boolean],
            Kind::Unsigned | Kind::Signed if dialect == Dialect::Any && !data.has_fraction => {
                &[JsonKind::Integer, JsonKind::Float]
            }
            Kind::Unsigned | Kind::Signed => &[JsonKind::Integer],
            Kind::Float if width > 2 || dialect == Dialect::Any => &[JsonKind::Integer, JsonKind::Float],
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

    fn check_binary(&self, data: &[u8], size_field: &str) -> Result<(), Error> {
        if self.datatype.kind == Kind::Bytes {
            let is_cut = "has a string that is cut short; in binary data, each follows its length in 4 bytes";
            self.check_count(binary::count_strings(data).ok_or_else(|| self.fault(Reason::InvalidField, is_cut))?)?;
        }
        self.check_nbytes(size_field, data.len() as u64)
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
        let shape = listed(self.shape);
        let needed = if self.count == u64::MAX { "too many".into() } else { needed.to_string() };
        let message = format!("is {name} with the shape {shape}, of {needed} {unit}, but its {what} {found}");
        self.fault(Reason::NumelMismatch, message).expected(needed).actual(found)
    }
}
