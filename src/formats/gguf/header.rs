//! The header of a GGUF file: its keys, then each tensor's name, shape and place. The weights follow it.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use serde_json::Value;

use super::types::dtype_of;
use crate::engine::limits::MAX_RANK;
use crate::engine::{Descriptor, Dtype};
use crate::formats::error::{Problem, invalid};
use crate::formats::extents::Extents;
use crate::formats::weights::{MAX_TENSORS, Weights};

/// The largest vocabularies take about a tenth of this.
const MAX_HEADER_BYTES: u64 = 256 << 20;
const MAX_KEYS: u64 = 65_536;
/// The format's own limit on a key, which we also put on a tensor's name.
const MAX_NAME_BYTES: u64 = 65_535;
/// Of arrays in arrays.
const MAX_DEPTH: usize = 8;
/// Longer strings and arrays are the tokenizer's, and are skipped. A setting has at most one item for each layer.
const MAX_KEPT_ITEMS: u64 = 1024;
/// Far more than any model has. An item takes 32 bytes in memory, and may take one in the file.
const MAX_KEPT_ITEMS_IN_ALL: usize = 1 << 20;
const DEFAULT_ALIGNMENT: u64 = 32;

pub(super) struct Header {
    /// Finite numbers, booleans, short strings and short arrays of integers or booleans. Any other value is null.
    pub(super) keys: BTreeMap<String, Value>,
    pub(super) weights: Weights,
}

#[derive(Clone, Copy)]
enum ValueType {
    Unsigned(u64),
    Signed(u64),
    Float(u64),
    Bool,
    String,
    Array,
}

impl ValueType {
    fn least_bytes(self) -> u64 {
        match self {
            Self::Unsigned(bytes) | Self::Signed(bytes) | Self::Float(bytes) => bytes,
            Self::Bool => 1,
            Self::String => 8,
            Self::Array => 12,
        }
    }
}

/// The header of a file of `length` bytes, which must hold the data of every tensor.
pub(super) fn read(file: impl Read + Seek, length: u64) -> Result<Header, Problem> {
    let mut reader = Reader { file, position: 0, length, is_big_endian: false };
    reader.start()?;
    let tensor_count = reader.integer(8)?;
    let key_count = reader.integer(8)?;
    for (count, noun, limit) in [(tensor_count, "tensors", MAX_TENSORS as u64), (key_count, "keys", MAX_KEYS)] {
        if count > limit {
            return invalid(format!("the header claims {count} {noun}; the limit is {limit}"));
        }
    }
    let mut keys = BTreeMap::new();
    let mut kept_items = 0;
    for _ in 0..key_count {
        let key = reader.name()?;
        let kind = reader.value_type()?;
        let value = reader.value(kind)?;
        kept_items += value.as_array().map_or(0, Vec::len);
        if kept_items > MAX_KEPT_ITEMS_IN_ALL {
            return invalid(format!("the settings up to `{key}` list more than {MAX_KEPT_ITEMS_IN_ALL} numbers"));
        }
        if keys.insert(key.clone(), value).is_some() {
            return invalid(format!("the key `{key}` is there twice"));
        }
    }
    let alignment = match keys.get("general.alignment").map_or(Some(DEFAULT_ALIGNMENT), Value::as_u64) {
        Some(alignment) if alignment.is_power_of_two() && alignment <= u32::MAX.into() => alignment,
        _ => return invalid("general.alignment is not a power of two"),
    };
    Ok(Header { keys, weights: reader.tensors(tensor_count, alignment)? })
}

struct PlacedTensor {
    name: String,
    tensor: Descriptor,
    /// From the start of the data.
    offset: u64,
    bytes: u64,
}

struct Reader<R> {
    file: R,
    position: u64,
    length: u64,
    is_big_endian: bool,
}

impl<R: Read + Seek> Reader<R> {
    /// Reads the mark and the version, which also shows the byte order.
    fn start(&mut self) -> Result<(), Problem> {
        if self.bytes(4)? != b"GGUF" {
            return invalid("this is not a GGUF file");
        }
        let stated = self.integer(4)? as u32;
        self.is_big_endian = stated.trailing_zeros() >= 16;
        match if self.is_big_endian { stated.swap_bytes() } else { stated } {
            2 | 3 => Ok(()),
            version => invalid(format!("this is GGUF version {version}; versions 2 and 3 are read")),
        }
    }

    /// Where the next `bytes` end. No length that the file states is used before it has passed here.
    fn end_of(&self, bytes: u64) -> Result<u64, Problem> {
        match self.position.saturating_add(bytes) {
            needed if needed > self.length => Err(Problem::CutShort { needed, found: self.length }),
            needed if needed > MAX_HEADER_BYTES => {
                invalid(format!("the header claims at least {needed} bytes; the limit is {MAX_HEADER_BYTES}"))
            }
            end => Ok(end),
        }
    }

    fn skip(&mut self, bytes: u64) -> Result<(), Problem> {
        self.position = self.end_of(bytes)?;
        Ok(self.file.seek_relative(bytes.cast_signed())?)
    }

    fn bytes(&mut self, count: u64) -> Result<Vec<u8>, Problem> {
        self.position = self.end_of(count)?;
        let mut bytes = vec![0; count as usize];
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// An unsigned integer of up to 8 bytes.
    fn integer(&mut self, width: u64) -> Result<u64, Problem> {
        self.position = self.end_of(width)?;
        let mut bytes = [0; 8];
        let used = &mut bytes[..width as usize];
        self.file.read_exact(used)?;
        if self.is_big_endian {
            used.reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }

    fn name(&mut self) -> Result<String, Problem> {
        let start = self.position;
        let length = self.integer(8)?;
        if length > MAX_NAME_BYTES {
            return invalid(format!("the name at byte {start} claims {length} bytes; the limit is {MAX_NAME_BYTES}"));
        }
        String::from_utf8(self.bytes(length)?).or_else(|_| invalid(format!("the name at byte {start} is not UTF-8")))
    }

    fn value_type(&mut self) -> Result<ValueType, Problem> {
        use ValueType::{Array, Bool, Float, Signed, String, Unsigned};
        #[rustfmt::skip]
        const BY_CODE: [ValueType; 13] = [
            Unsigned(1), Signed(1), Unsigned(2), Signed(2), Unsigned(4), Signed(4), Float(4), Bool, String, Array,
            Unsigned(8), Signed(8), Float(8),
        ];
        let start = self.position;
        let code = self.integer(4)?;
        let known = BY_CODE.get(code as usize).copied();
        known.map_or_else(|| invalid(format!("the header is damaged: byte {start} has the value type {code}")), Ok)
    }

    fn value(&mut self, kind: ValueType) -> Result<Value, Problem> {
        Ok(match kind {
            ValueType::Unsigned(width) => self.integer(width)?.into(),
            ValueType::Signed(width) => {
                let unused = 64 - 8 * width;
                ((self.integer(width)? << unused).cast_signed() >> unused).into()
            }
            ValueType::Bool => (self.integer(1)? != 0).into(),
            ValueType::Float(4) => f32::from_bits(self.integer(4)? as u32).into(),
            ValueType::Float(width) => f64::from_bits(self.integer(width)?).into(),
            ValueType::String => match self.integer(8)? {
                length @ ..=MAX_KEPT_ITEMS => String::from_utf8_lossy(&self.bytes(length)?).into(),
                length => self.skip(length)?.into(),
            },
            ValueType::Array => match (self.value_type()?, self.integer(8)?) {
                (
                    item @ (ValueType::Unsigned(_) | ValueType::Signed(_) | ValueType::Bool),
                    count @ ..=MAX_KEPT_ITEMS,
                ) => (0..count).map(|_| self.value(item)).collect::<Result<_, _>>()?,
                (item, count) => self.skip_items(item, count, 1)?.into(),
            },
        })
    }

    fn skip_items(&mut self, item: ValueType, count: u64, depth: usize) -> Result<(), Problem> {
        let least_bytes = count.saturating_mul(item.least_bytes());
        self.end_of(least_bytes)?;
        match item {
            ValueType::String => (0..count).try_for_each(|_| self.integer(8).and_then(|length| self.skip(length))),
            ValueType::Array if depth == MAX_DEPTH => invalid(format!("arrays nest more than {MAX_DEPTH} deep")),
            ValueType::Array => (0..count).try_for_each(|_| {
                let item = self.value_type()?;
                let count = self.integer(8)?;
                self.skip_items(item, count, depth + 1)
            }),
            _ => self.skip(least_bytes),
        }
    }

    /// Each is checked before the next is read, so a header takes no memory for what follows a bad entry.
    fn tensors(&mut self, count: u64, alignment: u64) -> Result<Weights, Problem> {
        let mut weights = Weights::default();
        let mut extents = Extents::default();
        let mut data_end = 0;
        for _ in 0..count {
            let PlacedTensor { name, tensor, offset, bytes } = self.tensor()?;
            if offset % alignment != 0 {
                return invalid(format!(
                    "tensor `{name}` has the offset {offset}, which is not a multiple of {alignment}"
                ));
            }
            let end = offset.saturating_add(bytes);
            data_end = data_end.max(end);
            // Past this the file is cut short, and the rest is read only to say how long it should be.
            if data_end <= self.length {
                extents.add(&name, offset, end)?;
                weights.insert(name, tensor)?;
            }
        }
        match self.position.next_multiple_of(alignment).saturating_add(data_end) {
            needed if data_end > 0 && needed > self.length => Err(Problem::CutShort { needed, found: self.length }),
            _ => Ok(weights),
        }
    }

    fn tensor(&mut self) -> Result<PlacedTensor, Problem> {
        let start = self.position;
        let name = self.name()?;
        let rank = self.integer(4)?;
        if name.is_empty() {
            return invalid(format!("the header is damaged: the tensor at byte {start} has no name"));
        }
        if rank > MAX_RANK as u64 {
            return invalid(format!("tensor `{name}` has {rank} dimensions; the limit is {MAX_RANK}"));
        }
        let sizes = (0..rank).map(|_| self.integer(8)).collect::<Result<Vec<_>, _>>()?;
        // ggml lists the innermost size first.
        let Ok(shape) = sizes.into_iter().rev().map(i64::try_from).collect::<Result<Vec<_>, _>>() else {
            return invalid(format!("tensor `{name}` has a size that does not fit in 63 bits"));
        };
        let code = self.integer(4)?;
        let offset = self.integer(8)?;
        let Some(dtype) = dtype_of(code) else {
            return invalid(format!("tensor `{name}` has the ggml type {code}, which this release does not know"));
        };
        let (tensor, bytes) = describe(dtype, &shape).or_else(|error| invalid(format!("tensor `{name}`: {error}")))?;
        Ok(PlacedTensor { name, tensor, offset, bytes })
    }
}

fn describe(dtype: Dtype, shape: &[i64]) -> Result<(Descriptor, u64), crate::engine::Error> {
    let tensor = Descriptor::new(dtype, shape)?;
    let bytes = tensor.nbytes()?.as_int().unwrap_or_default();
    Ok((tensor, bytes.unsigned_abs()))
}
