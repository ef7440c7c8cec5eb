//! The JSON part of a body.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::elements::{Elements, JsonKind};
use super::strict::{List, Object, present};
use crate::engine::limits::{MAX_PORTS, MAX_RANK};
use crate::engine::{Error, quoted};
use crate::formats::json::{infinity_at, replacing_words};

#[derive(Deserialize)]
pub(super) struct Header {
    inputs: List<Object<StatedInput>, MAX_PORTS>,
    #[serde(default, deserialize_with = "present")]
    outputs: Option<List<Object<StatedOutput>, MAX_PORTS>>,
    #[serde(default, deserialize_with = "present", rename = "id")]
    _id: Option<String>,
    #[serde(default, rename = "parameters")]
    _parameters: RequestParameters,
}

#[derive(Deserialize)]
pub(super) struct StatedInput {
    pub(super) name: String,
    pub(super) datatype: Option<String>,
    pub(super) shape: List<i64, MAX_RANK>,
    #[serde(default, deserialize_with = "present")]
    pub(super) data: Option<Elements>,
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

impl Header {
    pub(super) fn parse(json: &str) -> Result<Self, Error> {
        let json = replacing_words(json, as_triton_reads);
        let Object::<Self>(header) = serde_json::from_str(&json).map_err(|error| {
            let cause = if error.is_eof() { "the request is cut short" } else { "this is not a KServe v2 request" };
            Error::field("request", format!("{cause}: {error}"))
        })?;
        header.outputs().try_for_each(StatedOutput::check)?;
        Ok(header)
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &StatedInput> {
        self.inputs.0.iter().map(|input| &input.0)
    }

    fn outputs(&self) -> impl Iterator<Item = &StatedOutput> {
        self.outputs.iter().flat_map(|outputs| &outputs.0).map(|output| &output.0)
    }

    pub(super) fn output_names(&self) -> impl Iterator<Item = &str> {
        self.outputs().map(|output| output.name.as_str())
    }
}

impl StatedInput {
    pub(super) fn binary_data_size(&self) -> Option<u64> {
        self.parameters.as_ref()?.0.binary_data_size
    }

    /// The bytes that it has in shared memory, if it is there.
    pub(super) fn shared_memory_size(&self) -> Option<u64> {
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

/// The parameters of the whole request, which are checked and not kept.
#[derive(Default)]
struct RequestParameters;

impl<'de> Deserialize<'de> for RequestParameters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self)
    }
}

impl<'de> Visitor<'de> for RequestParameters {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object of parameters")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut parameters: A) -> Result<Self, A::Error> {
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
            if !is_valid {
                return Err(de::Error::custom(format_args!("the parameter {} {rule}", quoted(&key))));
            }
        }
        Ok(self)
    }
}
