//! The header of a safetensors file: 8 bytes of length, then JSON. The weights follow it.
//!
//! The safetensors crate's `Metadata` is not used: it lets a repeated name hide a tensor, and its
//! errors do not say which tensor is wrong.

use std::fmt;
use std::io::{BufReader, Read};

use safetensors::tensor::TensorInfo;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::engine::Dtype;
use crate::engine::limits::MAX_RANK;
use crate::formats::error::{Problem, invalid};

const LENGTH_BYTES: u64 = 8;
/// The format's own limit.
const MAX_JSON_BYTES: u64 = 100_000_000;

pub(super) struct Tensor {
    pub(super) name: String,
    pub(super) dtype: Dtype,
    pub(super) shape: Vec<i64>,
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

    let Entries(mut entries) = serde_json::from_reader(BufReader::new(file.take(json_bytes)))
        .or_else(|error| invalid(format!("the safetensors header is malformed: {error}")))?;
    entries.sort_by_key(|(_, info)| info.data_offsets);
    let mut data_bytes = 0;
    for (name, info) in &entries {
        if info.shape.len() > MAX_RANK {
            return invalid(format!("tensor `{name}` has {} dimensions; the limit is {MAX_RANK}", info.shape.len()));
        }
        check_offsets(name, info, data_bytes)?;
        data_bytes = info.data_offsets.1;
    }
    let expected = (LENGTH_BYTES + json_bytes).saturating_add(data_bytes as u64);
    require(expected)?;
    if length > expected {
        return invalid(format!("the header accounts for {expected} bytes, but the file has {length}"));
    }
    entries.into_iter().map(|(name, info)| convert(name, &info)).collect()
}

pub(in crate::formats) fn check_length(what: &str, bytes: u64) -> Result<(), Problem> {
    if bytes > MAX_JSON_BYTES {
        return invalid(format!(
            "a safetensors {what} has at most {MAX_JSON_BYTES} bytes, but this one claims {bytes}"
        ));
    }
    Ok(())
}

fn check_offsets(name: &str, info: &TensorInfo, previous_end: usize) -> Result<(), Problem> {
    let TensorInfo { dtype, shape, data_offsets: (start, end) } = info;
    if *start != previous_end {
        return invalid(format!(
            "tensor `{name}` has the offset {start}, but the data before it ends at {previous_end}"
        ));
    }
    let bits = shape.iter().try_fold(dtype.bitsize(), |bits, &size| bits.checked_mul(size));
    let needs = match bits {
        Some(bits) if bits % 8 != 0 => format!("{bits} bits, which is not a whole number of bytes"),
        Some(bits) if end.checked_sub(*start) == Some(bits / 8) => return Ok(()),
        Some(bits) => format!("{} bytes", bits / 8),
        None => "more bytes than a file can have".into(),
    };
    invalid(format!("tensor `{name}` has the offsets {start} to {end}, but {dtype}{shape:?} takes {needs}"))
}

fn convert(name: String, info: &TensorInfo) -> Result<Tensor, Problem> {
    let dtype = info.dtype.to_string().parse().or_else(|error| invalid(format!("tensor `{name}`: {error}")))?;
    match info.shape.iter().map(|&size| i64::try_from(size)).collect() {
        Ok(shape) => Ok(Tensor { name, dtype, shape }),
        Err(_) => invalid(format!("tensor `{name}` has a size that does not fit in 63 bits")),
    }
}

/// The header's entries without `__metadata__`, repeated names included.
struct Entries(Vec<(String, TensorInfo)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == "__metadata__" {
                map.next_value::<IgnoredAny>()?;
            } else {
                let info = map.next_value().map_err(|error| de::Error::custom(format!("tensor `{name}`: {error}")))?;
                self.0.push((name, info));
            }
        }
        Ok(self)
    }
}
