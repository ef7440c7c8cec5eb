//! An inference request of the Open Inference Protocol (KServe v2): JSON and then any binary data, or a gRPC message.
//! No element is kept.

mod answer;
mod binary;
mod contents;
mod datatype;
mod elements;
#[cfg(test)]
mod fuzz;
mod header;
mod input;
mod message;
mod reading;
mod strict;

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Read;

use super::error::{Error, in_file, invalid};
use super::text::read_bytes;
use crate::engine::{self, mismatch, quoted};
pub(crate) use answer::StreamAnswer;
use header::{Header, respelled};
pub(crate) use input::RequestInput;
pub(crate) use message::Address;
use message::Message;
pub(crate) use reading::{Dialect, Reading};

const MAX_BODY_BYTES: u64 = 1 << 30;
const LENGTH_HEADER: &str = "Inference-Header-Content-Length";

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) inputs: Vec<RequestInput>,
    /// The outputs that it asks for. Empty means all.
    pub(crate) outputs: Vec<String>,
    /// It belongs to a sequence, and is not its first request.
    pub(crate) continues_sequence: bool,
}

/// A body that was saved to a file. `name` names it in errors.
pub(crate) fn read_body(body: impl Read, name: &impl Display) -> Result<Vec<u8>, Error> {
    in_file(name, || {
        let bytes = read_bytes(body, MAX_BODY_BYTES)?;
        // Triton takes these under a `Content-Encoding` header, so they are no grounds for a refusal.
        let encoding = match bytes[..] {
            [0x1f, 0x8b, ..] => "gzip",
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => "deflate",
            _ => return Ok(bytes),
        };
        invalid(format!("the body is compressed with {encoding}; decompress it first"))
    })
}

/// A request that cannot be read is refused as any that does not fit: by a `SignatureMismatch`.
impl Request {
    /// Reads a saved body as Triton does.
    pub(crate) fn parse(body: &[u8]) -> Result<Self, engine::Error> {
        Self::of_body(body, Some(json_length(body)), Reading::IN_FULL)
    }

    /// `stated_length` is the request's `Inference-Header-Content-Length`. Without one, the whole body is JSON.
    pub(crate) fn of_body(body: &[u8], stated_length: Option<usize>, reading: Reading) -> Result<Self, engine::Error> {
        let outcome = Self::read_body(body, stated_length.unwrap_or(body.len()), reading);
        outcome.map_err(|violation| {
            let length = json_length(body);
            if stated_length != Some(length) && Self::read_body(body, length, reading).is_ok() {
                let message = format!("binary data follows the JSON, so the header {LENGTH_HEADER} must be {length}");
                return mismatch(vec![engine::Error::field(LENGTH_HEADER, message).expected(length)]);
            }
            mismatch(vec![violation])
        })
    }

    /// Reads a `ModelInferRequest`.
    pub(crate) fn of_message(message: &[u8], reading: Reading) -> Result<Self, engine::Error> {
        Self::read_message(message, reading).map_err(|violation| mismatch(vec![violation]))
    }

    fn read_body(body: &[u8], json_length: usize, reading: Reading) -> Result<Self, engine::Error> {
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] = body {
            return Err(engine::Error::field("request", "the body is UTF-16, and Triton reads only UTF-8"));
        }
        let Some((json, rest)) = body.split_at_checked(json_length) else {
            let message = format!("the header {LENGTH_HEADER} is {json_length}, but the body has {} bytes", body.len());
            return Err(engine::Error::field(LENGTH_HEADER, message));
        };
        // Triton passes over UTF-8's byte order mark.
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        // Checking is much faster than converting, and nearly every body is valid.
        let json = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Into::into);
        // Few bodies need respelling, so the others are spared a pass and a copy.
        Self::read_parts(&json, rest, reading).or_else(|error| match respelled(&json) {
            Some(json) => Self::read_parts(&json, rest, reading),
            None => Err(error),
        })
    }

    fn read_parts(json: &str, rest: &[u8], reading: Reading) -> Result<Self, engine::Error> {
        let header = Header::parse(json, reading.dialect)?;
        check_distinct(header.inputs().map(|input| input.name.as_str()))?;
        let mut binary = binary_data(rest, header.inputs().filter_map(|input| input.binary_data_size()))?;
        Ok(Self {
            inputs: header.inputs().map(|input| input.read(&mut binary, reading)).collect::<Result<_, _>>()?,
            outputs: header.output_names().map(Into::into).collect(),
            continues_sequence: header.continues_sequence,
        })
    }

    fn read_message(message: &[u8], reading: Reading) -> Result<Self, engine::Error> {
        let message = Message::parse(message)?;
        let inputs = message.inputs(reading)?;
        check_distinct(inputs.iter().map(|input| input.name.as_str()))?;
        Ok(Self { inputs, continues_sequence: message.continues_sequence(), outputs: message.outputs })
    }
}

fn check_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), engine::Error> {
    let mut seen = HashSet::with_hasher(foldhash::fast::RandomState::default());
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(engine::Error::field(name, format!("the input {} is given twice", quoted(name)))),
        None => Ok(()),
    }
}

/// Where the first object ends, or else the body. Triton learns that from an HTTP header, which a saved body lacks.
fn json_length(body: &[u8]) -> usize {
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let mut is_escaped = false;
    for (index, &byte) in body.iter().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_quoted,
            b'"' => is_quoted = !is_quoted,
            b'{' if !is_quoted => depth += 1,
            b'}' if !is_quoted && depth <= 1 => return index + 1,
            b'}' if !is_quoted => depth -= 1,
            _ => {}
        }
    }
    body.len()
}

/// The end of what follows the JSON, which must be as long as the `sizes` together. Only spaces may come before it.
fn binary_data(after_json: &[u8], sizes: impl Iterator<Item = u64>) -> Result<&[u8], engine::Error> {
    let stated = sizes.map(u128::from).sum::<u128>();
    let found = after_json.len();
    let start = usize::try_from(stated).ok().and_then(|stated| found.checked_sub(stated));
    match start.map(|start| after_json.split_at(start)) {
        Some((gap, data)) if gap.iter().all(|byte| b" \t\r\n".contains(byte)) => Ok(data),
        _ => {
            let message = format!("{found} bytes follow the JSON, but its binary_data_size fields add up to {stated}");
            Err(engine::Error::field("binary_data_size", message).expected(stated).actual(found))
        }
    }
}
