//! The request that `check` is given: as arguments, or as a file.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::api::RequestedInput;
use crate::cli::arguments::{integer, named_tensor};
use crate::cli::error::{Error, Result};
use crate::engine::ValueRange;
use crate::formats::{Request, RequestInput, read_body};

#[derive(Clone)]
pub(super) struct InputArgument {
    /// Its shape is empty if any size is not a number.
    pub(super) input: RequestedInput,
    /// What stands between the brackets.
    pub(super) sizes: String,
    pub(super) is_range: bool,
}

/// The dtype and the sizes go unjudged, so that the check reports a bad one among the other violations.
pub(super) fn input_argument(argument: &str) -> Result<InputArgument, &'static str> {
    const ADVICE: &str =
        "write a name, a dtype and sizes or their ranges, in quotes: 'ids=i64[2, 7]' or 'ids=i64[b<=32, 7]'";
    let (name, tensor) = named_tensor(argument).or(Err(ADVICE))?;
    let (dtype, sizes) = tensor.strip_suffix(']').and_then(|rest| rest.split_once('[')).ok_or(ADVICE)?;
    let shape = sizes.trim().split_terminator(',').map(integer).collect::<Result<_, _>>().ok();
    let dtype = dtype.trim();
    let dtype_name = if dtype.is_empty() { None } else { Some(dtype.into()) };
    let is_range = shape.is_none();
    let input = RequestedInput { name, dtype_name, shape: shape.unwrap_or_default(), values: ValueRange::default() };
    Ok(InputArgument { input, sizes: sizes.into(), is_range })
}

/// The inputs and the wanted outputs of a KServe request. `-` is standard input.
pub(super) fn from_request(path: &Path) -> Result<(Vec<RequestedInput>, Vec<String>)> {
    let body = if path == "-" {
        read_body(io::stdin(), &"standard input")
    } else {
        read_body(File::open(path).map_err(|error| Error::unreadable(path, error))?, &path.display())
    };
    let Request { inputs, outputs } = Request::parse(&body.map_err(Error::failed)?)?;
    let input = |RequestInput { name, datatype, shape, range }| {
        let (min, max) = range.unzip();
        RequestedInput { name, dtype_name: Some(datatype.into()), shape, values: ValueRange { min, max } }
    };
    Ok((inputs.into_iter().map(input).collect(), outputs))
}
