//! An inference request in the JSON of KServe's v2 protocol, which Triton also speaks.

use std::fmt;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};

use super::error::{Error, Problem, in_file, invalid};
use super::files::read_text;
use super::json::without_infinities;

const MAX_REQUEST_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(expecting = "an object with \"inputs\"")]
pub(crate) struct Request {
    pub(crate) inputs: Vec<RequestInput>,
    pub(crate) outputs: Option<Vec<RequestedOutput>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with \"name\", \"shape\" and \"datatype\"")]
pub(crate) struct RequestInput {
    pub(crate) name: String,
    pub(crate) shape: Vec<i64>,
    pub(crate) datatype: Option<String>,
    /// Absent if the data is binary or in shared memory.
    pub(crate) data: Option<Elements>,
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    binary_data_size: Option<u64>,
}

#[derive(Deserialize)]
pub(crate) struct RequestedOutput {
    pub(crate) name: String,
}

/// What there is to know of an input's data, flat or nested, without keeping it.
#[derive(Default)]
pub(crate) struct Elements {
    count: u64,
    /// The least and the greatest of its numbers, rounded outwards.
    pub(crate) range: Option<(i64, i64)>,
}

/// Reads a request. `path` names it in errors.
pub(crate) fn read_request(source: impl Read, path: &Path) -> Result<Request, Error> {
    in_file(path, || parse(&read_text(source, MAX_REQUEST_BYTES)?))
}

pub(super) fn parse(text: &str) -> Result<Request, Problem> {
    let refuse = |error: serde_json::Error| {
        let cause = if error.is_eof() { "the request is cut short" } else { "this is not a KServe v2 request" };
        Problem::Invalid(format!("{cause}: {error}"))
    };
    // Triton reads them. Like a string, each counts as an element and has no place in the range.
    let text = without_infinities(text, "\"\"");
    let mut json = serde_json::Deserializer::from_str(&text);
    let request = Request::deserialize(&mut json).map_err(refuse)?;
    // Binary data follows the JSON.
    if !request.inputs.iter().filter_map(|input| input.parameters.as_ref()).any(|p| p.binary_data_size.is_some()) {
        json.end().map_err(refuse)?;
    }
    request.inputs.iter().try_for_each(RequestInput::check_count).map(|()| request)
}

impl RequestInput {
    /// A negative size is left for the check to report.
    fn check_count(&self) -> Result<(), Problem> {
        let Self { name, shape, data, .. } = self;
        let needed = shape.iter().try_fold(1_u64, |count, &size| Some(count.saturating_mul(size.try_into().ok()?)));
        match (needed, data) {
            (Some(needed), Some(Elements { count, .. })) if *count != needed => invalid(format!(
                "input `{name}` has the shape {shape:?}, of {needed} elements, but its data has {count}"
            )),
            _ => Ok(()),
        }
    }
}

impl Elements {
    fn one(range: Option<(i64, i64)>) -> Self {
        Self { count: 1, range }
    }
}

impl<'de> Deserialize<'de> for Elements {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Elements {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number, a boolean, a string or a list of them")
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self::one(Some((number, number))))
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<Self, E> {
        self.visit_i64(number.try_into().unwrap_or(i64::MAX))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self::one(Some((number.floor() as i64, number.ceil() as i64))))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self::one(None))
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(Self::one(None))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self { count, range }) = items.next_element()? {
            self.count += count;
            self.range = self.range.into_iter().chain(range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use serde_json::json;

    use super::parse;
    use crate::formats::fuzz::{config, damaged};

    fn request(name: &str, rows: &[[i64; 2]]) -> String {
        json!({ "inputs": [{ "name": name, "shape": [rows.len(), 2], "datatype": "INT64", "data": rows }] }).to_string()
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_request_keeps_its_name_and_its_range(name in r#"(NaN|-Infinity|["\\é]){0,5}"#, rows: Vec<[i64; 2]>) {
            let input = parse(&request(&name, &rows))?.inputs.remove(0);
            let numbers = || rows.iter().flatten().copied();
            prop_assert_eq!((input.name, input.data.unwrap().range), (name, numbers().min().zip(numbers().max())));
        }

        #[test]
        fn a_damaged_request_is_refused_or_has_the_data_of_its_shape(
            file in damaged(Just(request("x", &[[1, -2], [30, 4]]).replace("30", "NaN").into_bytes())),
        ) {
            for input in parse(&String::from_utf8_lossy(&file)).into_iter().flat_map(|request| request.inputs) {
                if let Some(data) = input.data.filter(|_| input.shape.iter().all(|size| *size >= 0)) {
                    prop_assert_eq!(i128::from(data.count), input.shape.iter().copied().map(i128::from).product::<i128>());
                }
            }
        }
    }
}
