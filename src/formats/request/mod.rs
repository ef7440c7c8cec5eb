//! The body of an inference request in KServe's v2 protocol, read as Triton's HTTP server reads it: JSON, and then any
//! binary data. No element is kept.

mod binary;
mod datatype;
mod elements;
#[cfg(test)]
mod fuzz;
mod header;
mod input;
mod strict;

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Read;

use super::error::{Error, in_file, invalid};
use super::text::read_bytes;
use crate::engine::{self, mismatch, quoted};
use header::Header;
pub(crate) use input::RequestInput;

const MAX_BODY_BYTES: u64 = 1 << 30;

pub(crate) struct Request {
    pub(crate) inputs: Vec<RequestInput>,
    /// The outputs that it asks for. Empty means all.
    pub(crate) outputs: Vec<String>,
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

impl Request {
    /// A body that Triton would not take is refused as any request that does not fit: by a `SignatureMismatch`.
    pub(crate) fn parse(body: &[u8]) -> Result<Self, engine::Error> {
        Self::read(body).map_err(|violation| mismatch(vec![violation]))
    }

    fn read(body: &[u8]) -> Result<Self, engine::Error> {
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] = body {
            return Err(engine::Error::field("request", "the body is UTF-16, and Triton reads only UTF-8"));
        }
        // Triton passes over UTF-8's byte order mark.
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let (json, rest) = body.split_at(json_length(body));
        let header = Header::parse(&String::from_utf8_lossy(json))?;
        let mut names = HashSet::new();
        if let Some(input) = header.inputs().find(|input| !names.insert(input.name.as_str())) {
            return Err(engine::Error::field(&input.name, format!("the input {} is given twice", quoted(&input.name))));
        }
        let mut binary = binary_data(rest, header.inputs().filter_map(|input| input.binary_data_size()))?;
        Ok(Self {
            inputs: header.inputs().map(|input| RequestInput::read(input, &mut binary)).collect::<Result<_, _>>()?,
            outputs: header.output_names().map(Into::into).collect(),
        })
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
