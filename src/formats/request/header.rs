//! The JSON part of a body.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::elements::{Elements, JsonKind};
use super::input::{Data, RequestInput, Tensor};
use super::reading::{Dialect, Reading};
use super::strict::{List, Object, optional, present};
use crate::engine::limits::{MAX_PORTS, MAX_RANK};
use crate::engine::{Error, Reason, quoted};
use crate::formats::json::{infinity_at, replacing_words};

const SOURCES: &str = "data, binary_data_size and shared_memory_region";

pub(super) struct Header {
    inputs: Vec<Object<StatedInput>>,
    outputs: Vec<Object<StatedOutput>>,
    pub(super) continues_sequence: bool,
}

/// `IS_STRICT` is for Triton's dialect.
#[derive(Deserialize)]
struct StatedRequest<const IS_STRICT: bool> {
    inputs: List<Object<StatedInput>, MAX_PORTS>,
    #[serde(default, deserialize_with = "optional::<IS_STRICT, _, _>")]
    outputs: Option<List<Object<StatedOutput>, MAX_PORTS>>,
    #[serde(default, deserialize_with = "optional::<IS_STRICT, _, _>", rename = "id")]
    _id: Option<String>,
    #[serde(default, deserialize_with = "optional::<IS_STRICT, _, _>")]
    parameters: Option<RequestParameters<IS_STRICT>>,
}

#[derive(Deserialize)]
pub(super) struct StatedInput {
    pub(super) name: String,
    datatype: Option<String>,
    shape: List<i64, MAX_RANK>,
    #[serde(default, deserialize_with = "present")]
    data: Option<Elements>,
    parameters: Option<Object<TensorParameters>>,
}

#[derive(Deserialize)]
struct StatedOutput {
    name: String,
    parameters: Option<Object<TensorParameters>>,
}

/// Of an input or an output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TensorParameters {
    #[serde(deserialize_with = "present")]
    binary_data_size: Option<u64>,
    #[serde(deserialize_with = "present")]
    shared_memory_region: Option<String>,
    shared_memory_byte_size: u64,
    #[serde(rename = "shared_memory_offset")]
    _shared_memory_offset: u64,
    binary_data: bool,
    #[serde(deserialize_with = "present")]
    classification: Option<u64>,
}

/// A number that Triton reads and serde does not, or not as the same kind, with another spelling for it. The space
/// keeps that from joining a number before it.
fn as_triton_reads(before: &str, rest: &str) -> Option<(&'static str, &'static str)> {
    if let Some(word) = infinity_at(rest) {
        return Some((word, if word.starts_with("-I") { " -1e308" } else { " 1e308" }));
    }
    // To serde, `-0` is a float.
    let is_whole_number = !rest.strip_prefix("-0")?.starts_with(['.', 'e', 'E']) && !before.ends_with(['e', 'E']);
    is_whole_number.then_some(("-0", " 0"))
}

/// The same JSON with such numbers spelled for serde, if it has any.
pub(super) fn respelled(json: &str) -> Option<String> {
    match replacing_words(json, as_triton_reads) {
        Cow::Owned(respelled) => Some(respelled),
        Cow::Borrowed(_) => None,
    }
}

impl<const IS_STRICT: bool> StatedRequest<IS_STRICT> {
    fn parse(json: &str) -> serde_json::Result<Header> {
        let Object::<Self>(request) = serde_json::from_str(json)?;
        Ok(Header {
            inputs: request.inputs.0,
            outputs: request.outputs.map(|outputs| outputs.0).unwrap_or_default(),
            continues_sequence: request.parameters.is_some_and(|stated| stated.has_sequence && !stated.starts_sequence),
        })
    }
}

impl Header {
    pub(super) fn parse(json: &str, dialect: Dialect) -> Result<Self, Error> {
        let header = match dialect {
            Dialect::Triton => StatedRequest::<true>::parse(json),
            Dialect::Any => StatedRequest::<false>::parse(json),
        };
        let header = header.map_err(|error| {
            let cause = if error.is_eof() { "the request is cut short" } else { "this is not a KServe v2 request" };
            Error::field("request", format!("{cause}: {}", shortened(&error.to_string())))
        })?;
        header.outputs().try_for_each(StatedOutput::check)?;
        Ok(header)
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &StatedInput> {
        self.inputs.iter().map(|input| &input.0)
    }

    fn outputs(&self) -> impl Iterator<Item = &StatedOutput> {
        self.outputs.iter().map(|output| &output.0)
    }

    pub(super) fn output_names(&self) -> impl Iterator<Item = &str> {
        self.outputs().map(|output| output.name.as_str())
    }
}

/// serde repeats a string that it refuses, however long that is.
fn shortened(message: &str) -> String {
    const END_BYTES: usize = 120;
    if message.len() <= 3 * END_BYTES {
        return message.into();
    }
    let start = &message[..message.floor_char_boundary(END_BYTES)];
    let end = &message[message.floor_char_boundary(message.len() - END_BYTES)..];
    format!("{start}...{end}")
}

impl StatedInput {
    /// Takes the input's binary data, if it has any, from the start of `binary`.
    pub(super) fn read(&self, binary: &mut &[u8], reading: Reading) -> Result<RequestInput, Error> {
        let tensor = Tensor::new(&self.name, self.datatype.as_deref(), &self.shape.0)?;
        let data = match (&self.data, self.binary_data_size(), self.shared_memory_size()) {
            (Some(data), None, None) => Data::Json(data),
            (None, Some(size), None) => {
                let bytes = usize::try_from(size).ok().and_then(|size| binary.split_off(..size));
                let bytes = bytes.ok_or_else(|| tensor.fault(Reason::InvalidField, "is cut short"))?;
                Data::Binary { bytes, size_field: "binary_data_size" }
            }
            (None, None, Some(size)) => Data::SharedMemory(size),
            (None, None, None) => {
                return Err(tensor.fault(Reason::InvalidField, format_args!("has no data; give one of {SOURCES}")));
            }
            _ => return Err(tensor.fault(Reason::InvalidField, format_args!("has more than one of {SOURCES}"))),
        };
        tensor.read(data, reading)
    }

    pub(super) fn binary_data_size(&self) -> Option<u64> {
        self.parameters.as_ref()?.0.binary_data_size
    }

    /// The bytes that it has in shared memory, if it is there.
    fn shared_memory_size(&self) -> Option<u64> {
        let Object(parameters) = self.parameters.as_ref()?;
        parameters.shared_memory_region.as_ref().map(|_| parameters.shared_memory_byte_size)
    }
}

impl StatedOutput {
    fn check(&self) -> Result<(), Error> {
        let other = match &self.parameters {
            Some(Object(stated)) if stated.shared_memory_region.is_none() => return Ok(()),
            Some(Object(stated)) if stated.classification.is_some() => "classification",
            Some(Object(stated)) if stated.binary_data => "binary_data",
            _ => return Ok(()),
        };
        let message = format!("the output {} has both shared_memory_region and {other}; keep one", quoted(&self.name));
        Err(Error::field(&self.name, message))
    }
}

/// The parameters of the whole request.
#[derive(Default)]
struct RequestParameters<const IS_STRICT: bool> {
    has_sequence: bool,
    starts_sequence: bool,
}

impl<'de, const IS_STRICT: bool> Deserialize<'de> for RequestParameters<IS_STRICT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, const IS_STRICT: bool> Visitor<'de> for RequestParameters<IS_STRICT> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object of parameters")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut parameters: A) -> Result<Self, A::Error> {
        use JsonKind::{Boolean, Float, Integer, String as Text};
        while let Some((key, value)) = parameters.next_entry::<String, Elements>()? {
            let (is_valid, rule) = match key.as_str() {
                "sequence_start" | "sequence_end" | "binary_data_output" => {
                    (value.is_one_of(&[Boolean]), "takes true or false")
                }
                "priority" | "timeout" => (value.is_unsigned(), "takes an integer of 0 or more"),
                "sequence_id" => {
                    (value.is_unsigned() || value.is_one_of(&[Text]), "takes a string or an integer of 0 or more")
                }
                _ if key.starts_with("triton_") => (false, "has a name that Triton keeps for itself"),
                _ => (value.is_one_of(&[Boolean, Integer, Float, Text]), "takes a number, a boolean or a string"),
            };
            if IS_STRICT && !is_valid {
                return Err(de::Error::custom(format_args!("the parameter {} {rule}", quoted(&key))));
            }
            self.has_sequence |= key == "sequence_id" && value.is_set();
            self.starts_sequence |= key == "sequence_start" && value.is_set();
        }
        Ok(self)
    }
}
