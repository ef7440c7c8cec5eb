//! The request that `check` is given: as arguments, or as a file.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::api::{InputText, RequestedInput};
use crate::cli::arguments::named_tensor;
use crate::cli::error::{Error, Result};
use crate::engine::ValueRange;
use crate::formats::{Request, RequestInput, read_body};

pub(super) fn input_argument(argument: &str) -> Result<InputText, &'static str> {
    const ADVICE: &str =
        "write a name, a dtype and sizes or their ranges, in quotes: 'ids=i64[2, 7]' or 'ids=i64[b<=32, 7]'";
    let (name, tensor) = named_tensor(argument).or(Err(ADVICE))?;
    InputText::parse(&name, &tensor).or(Err(ADVICE))
}

/// The inputs and the wanted outputs of a KServe request. `-` is standard input.
pub(super) fn from_request(path: &Path) -> Result<(Vec<RequestedInput>, Vec<String>)> {
    let body = if path == "-" {
        read_body(io::stdin(), &"standard input")
    } else {
        read_body(File::open(path).map_err(|error| Error::unreadable(path, error))?, &path.display())
    };
    let Request { inputs, outputs, .. } = Request::parse(&body.map_err(Error::failed)?)?;
    let input = |RequestInput { name, datatype, shape, range }| {
        let (min, max) = range.unzip();
        RequestedInput { name, dtype_name: Some(datatype.into()), shape, values: ValueRange { min, max } }
    };
    Ok((inputs.into_iter().map(input).collect(), outputs))
}
