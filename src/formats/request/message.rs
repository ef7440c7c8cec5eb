//! gRPC's `ModelInferRequest`, read where it lies. Decoding one would take many times its bytes.
//!
//! As in protobuf, the last of a field that is given twice counts, and one of another type than expected is unknown.

use super::contents::Contents;
use super::input::{Data, RequestInput, Tensor};
use super::reading::Reading;
use crate::engine::limits::{MAX_PORTS, MAX_RANK};
use crate::engine::{Error, Reason};
use crate::formats::protobuf::{Field, field, varint};

const SOURCES: &str = "contents, raw_input_contents and shared_memory_region";

/// Which model a request is for, and what its answer will be known by. A field that is left out is empty.
#[derive(Default)]
pub(crate) struct Address<'a> {
    pub(crate) model: &'a str,
    pub(crate) version: &'a str,
    pub(crate) id: &'a str,
}

impl<'a> Address<'a> {
    pub(crate) fn of(message: &'a [u8]) -> Result<Self, Error> {
        let mut address = Self::default();
        for field in fields(message) {
            match field? {
                (1, Field::Bytes(model)) => address.model = text(model)?,
                (2, Field::Bytes(version)) => address.version = text(version)?,
                (3, Field::Bytes(id)) => address.id = text(id)?,
                _ => {}
            }
        }
        Ok(address)
    }
}

#[derive(Default)]
pub(super) struct Message<'a> {
    pub(super) outputs: Vec<String>,
    /// Each is an `InferInputTensor`.
    inputs: Vec<&'a [u8]>,
    raw_contents: Vec<&'a [u8]>,
    has_sequence: bool,
    starts_sequence: bool,
}

impl<'a> Message<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut message = Self::default();
        for field in fields(bytes) {
            match field? {
                (4, Field::Bytes(entry)) => match parameter(entry)? {
                    ("sequence_id", value) => message.has_sequence = is_set(value),
                    ("sequence_start", value) => message.starts_sequence = is_set(value),
                    _ => {}
                },
                (5, Field::Bytes(input)) => push(&mut message.inputs, input, MAX_PORTS)?,
                (6, Field::Bytes(output)) => push(&mut message.outputs, output_name(output)?.into(), MAX_PORTS)?,
                (7, Field::Bytes(raw)) => push(&mut message.raw_contents, raw, MAX_PORTS)?,
                _ => {}
            }
        }
        Ok(message)
    }

    pub(super) fn continues_sequence(&self) -> bool {
        self.has_sequence && !self.starts_sequence
    }

    pub(super) fn inputs(&self, reading: Reading) -> Result<Vec<RequestInput>, Error> {
        // An input in shared memory has no place among the raw contents.
        let mut raw_contents = self.raw_contents.iter();
        let read = |input: &&[u8]| {
            let input = StatedInput::parse(input)?;
            let tensor = Tensor::new(input.name, input.datatype, &input.shape)?;
            let has_contents = input.contents.elements.count > 0;
            let data = match (has_contents, input.is_in_shared_memory) {
                (false, true) => Data::SharedMemory(input.shared_memory_size),
                (true, false) if self.raw_contents.is_empty() => Data::Typed(&input.contents),
                (false, false) => {
                    let bytes = match raw_contents.next() {
                        Some(bytes) => *bytes,
                        None if tensor.count == 0 => &[],
                        None => {
                            let what = format_args!("has no data; give one of {SOURCES}");
                            return Err(tensor.fault(Reason::InvalidField, what));
                        }
                    };
                    Data::Binary { bytes, size_field: "size in raw_input_contents" }
                }
                (true, _) => {
                    return Err(tensor.fault(Reason::InvalidField, format_args!("has more than one of {SOURCES}")));
                }
            };
            tensor.read(data, reading)
        };
        self.inputs.iter().map(read).collect()
    }
}

#[derive(Default)]
struct StatedInput<'a> {
    name: &'a str,
    datatype: Option<&'a str>,
    shape: Vec<i64>,
    contents: Contents,
    is_in_shared_memory: bool,
    shared_memory_size: u64,
}

impl<'a> StatedInput<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut input = Self::default();
        for field in fields(bytes) {
            match field? {
                (1, Field::Bytes(name)) => input.name = text(name)?,
                (2, Field::Bytes(datatype)) => input.datatype = Some(text(datatype)?),
                (3, Field::Integer(size)) => push(&mut input.shape, size, MAX_RANK)?,
                (3, Field::Bytes(mut packed)) => {
                    while !packed.is_empty() {
                        push(&mut input.shape, varint(&mut packed).ok_or_else(damaged)?.cast_signed(), MAX_RANK)?;
                    }
                }
                (4, Field::Bytes(entry)) => match parameter(entry)? {
                    ("shared_memory_region", _) => input.is_in_shared_memory = true,
                    ("shared_memory_byte_size", Some(Field::Integer(size))) => {
                        input.shared_memory_size = size.cast_unsigned();
                    }
                    _ => {}
                },
                (5, Field::Bytes(contents)) => input.contents.merge(contents).ok_or_else(damaged)?,
                _ => {}
            }
        }
        Ok(input)
    }
}

fn output_name(output: &[u8]) -> Result<&str, Error> {
    let mut name = "";
    for field in fields(output) {
        if let (1, Field::Bytes(bytes)) = field? {
            name = text(bytes)?;
        }
    }
    Ok(name)
}

/// The key of an entry in a map of parameters, and whichever kind of value its `InferParameter` holds.
pub(super) fn parameter(entry: &[u8]) -> Result<(&str, Option<Field<'_>>), Error> {
    let (mut key, mut value) = ("", None);
    for field in fields(entry) {
        match field? {
            (1, Field::Bytes(bytes)) => key = text(bytes)?,
            (2, Field::Bytes(choice)) => value = fields(choice).last().transpose()?.map(|(_, value)| value),
            _ => {}
        }
    }
    Ok((key, value))
}

/// Whether a parameter is there, and is not zero, false or empty.
pub(super) fn is_set(value: Option<Field>) -> bool {
    !matches!(value, None | Some(Field::Integer(0) | Field::Bytes([])))
}

/// Ends after the first that is damaged.
fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<(u64, Field<'_>), Error>> {
    std::iter::from_fn(move || {
        if message.is_empty() {
            return None;
        }
        let next = field(&mut message);
        if next.is_none() {
            message = &[];
        }
        Some(next.ok_or_else(damaged))
    })
}

fn text(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|_| malformed("a string is not UTF-8"))
}

fn push<T>(list: &mut Vec<T>, item: T, most: usize) -> Result<(), Error> {
    if list.len() == most {
        return Err(malformed(&format!("a list has more than the limit of {most} items")));
    }
    list.push(item);
    Ok(())
}

fn damaged() -> Error {
    malformed("a field is damaged or cut short")
}

fn malformed(cause: &str) -> Error {
    Error::field("request", format!("this is not a ModelInferRequest: {cause}"))
}
