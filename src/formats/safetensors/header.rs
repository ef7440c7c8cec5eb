//! The header of a safetensors file: 8 bytes of length, then JSON. The weights follow it.
//!
//! The safetensors crate's `Metadata` is not used: it lets a repeated name hide a tensor, and its
//! errors do not say which tensor is wrong.

use std::collections::HashSet;
use std::fmt;
use std::io::{BufReader, Read};

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::engine::Dtype;
use crate::engine::limits::MAX_RANK;
use crate::formats::error::{Problem, invalid};
use crate::formats::extents::Extents;

const LENGTH_BYTES: u64 = 8;
/// The format's own limit.
const MAX_JSON_BYTES: u64 = 100_000_000;

pub(super) struct Tensor {
    pub(super) name: String,
    pub(super) dtype: Dtype,
    pub(super) shape: Vec<i64>,
    /// Where its bytes start and end. The header counts from its own end, and `read` from the start of the file.
    pub(super) offsets: (u64, u64),
}

/// The tensors of a file of `length` bytes, whose data must fill the rest of it exactly.
pub(super) fn read(mut file: impl Read, length: u64) -> Result<Vec<Tensor>, Problem> {
    let require = |needed| if length < needed { Err(Problem::CutShort { needed, found: length }) } else { Ok(()) };
    require(LENGTH_BYTES)?;
    let mut prefix = [0; LENGTH_BYTES as usize];
    file.read_exact(&mut prefix)?;
    let json_bytes = u64::from_le_bytes(prefix);
    check_length("header", json_bytes)?;
    require(LENGTH_BYTES + json_bytes)?;

    let mut entries = Entries::default();
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(file.take(json_bytes)));
    if let Err(error) = json.deserialize_map(&mut entries).and_then(|()| json.end()) {
        return entries.problem.map_or_else(|| invalid(format!("the safetensors header is malformed: {error}")), Err);
    }
    let mut tensors = entries.tensors;
    tensors.sort_by_key(|tensor| tensor.offsets);
    let mut data_bytes = 0;
    for Tensor { name, offsets: (start, end), .. } in &tensors {
        if *start != data_bytes {
            return invalid(format!(
                "tensor `{name}` has the offset {start}, but the data before it ends at {data_bytes}"
            ));
        }
        data_bytes = *end;
    }
    let expected = (LENGTH_BYTES + json_bytes).saturating_add(data_bytes);
    require(expected)?;
    if length > expected {
        return invalid(format!("the header accounts for {expected} bytes, but the file has {length}"));
    }
    for Tensor { offsets: (start, end), .. } in &mut tensors {
        *start += LENGTH_BYTES + json_bytes;
        *end += LENGTH_BYTES + json_bytes;
    }
    Ok(tensors)
}

/// Where the header ends in a file that has this start and this length, if it may be a valid one.
pub(super) fn end(start: &[u8], length: u64) -> Option<u64> {
    let json_bytes = u64::from_le_bytes(*start.first_chunk()?);
    LENGTH_BYTES.checked_add(json_bytes).filter(|end| json_bytes <= MAX_JSON_BYTES && *end <= length)
}

pub(in crate::formats) fn check_length(what: &str, bytes: u64) -> Result<(), Problem> {
    if bytes > MAX_JSON_BYTES {
        return invalid(format!(
            "a safetensors {what} has at most {MAX_JSON_BYTES} bytes, but this one claims {bytes}"
        ));
    }
    Ok(())
}

/// A tensor as the header states it.
#[derive(serde::Deserialize)]
struct Entry {
    dtype: safetensors::Dtype,
    shape: Shape,
    data_offsets: (u64, u64),
}

impl Entry {
    fn checked(self, name: String) -> Result<Tensor, Problem> {
        if self.shape.rank > MAX_RANK {
            return invalid(format!("tensor `{name}` has {} dimensions; the limit is {MAX_RANK}", self.shape.rank));
        }
        self.check_bytes(&name)?;
        let dtype = self.dtype.to_string().parse().or_else(|error| invalid(format!("tensor `{name}`: {error}")))?;
        match self.shape.sizes.into_iter().map(i64::try_from).collect() {
            Ok(shape) => Ok(Tensor { name, dtype, shape, offsets: self.data_offsets }),
            Err(_) => invalid(format!("tensor `{name}` has a size that does not fit in 63 bits")),
        }
    }

    fn check_bytes(&self, name: &str) -> Result<(), Problem> {
        let Self { dtype, shape: Shape { sizes, .. }, data_offsets: (start, end) } = self;
        let bits = sizes.iter().try_fold(dtype.bitsize() as u64, |bits, &size| bits.checked_mul(size));
        let needs = match bits {
            Some(bits) if bits % 8 != 0 => format!("{bits} bits, which is not a whole number of bytes"),
            Some(bits) if end.checked_sub(*start) == Some(bits / 8) => return Ok(()),
            Some(bits) => format!("{} bytes", bits / 8),
            None => "more bytes than a file can have".into(),
        };
        invalid(format!("tensor `{name}` has the offsets {start} to {end}, but {dtype}{sizes:?} takes {needs}"))
    }
}

/// Sizes past the limit on rank are only counted.
#[derive(Default)]
struct Shape {
    sizes: Vec<u64>,
    rank: usize,
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Shape {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of sizes")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut sizes: A) -> Result<Self, A::Error> {
        while let Some(size) = sizes.next_element()? {
            self.rank += 1;
            if self.rank <= MAX_RANK {
                self.sizes.push(size);
            }
        }
        Ok(self)
    }
}

/// The header's entries without `__metadata__`. Each is checked before the next is read.
#[derive(Default)]
struct Entries {
    tensors: Vec<Tensor>,
    names: HashSet<String>,
    extents: Extents,
    /// Why the reading stopped, if the JSON itself is sound.
    problem: Option<Problem>,
}

impl Entries {
    fn add(&mut self, name: String, entry: Entry) -> Result<(), Problem> {
        if !self.names.insert(name.clone()) {
            return invalid(format!("two tensors are named `{name}`"));
        }
        let tensor = entry.checked(name)?;
        self.extents.add(&tensor.name, tensor.offsets.0, tensor.offsets.1)?;
        self.tensors.push(tensor);
        Ok(())
    }
}

impl<'de> Visitor<'de> for &mut Entries {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == "__metadata__" {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let entry = map.next_value().map_err(|error| de::Error::custom(format!("tensor `{name}`: {error}")))?;
            self.add(name, entry).map_err(|problem| de::Error::custom(self.problem.insert(problem)))?;
        }
        Ok(())
    }
}
