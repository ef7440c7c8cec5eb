//! The request that `check` is given: as arguments, or as a file.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::cli::arguments::{integer, named_tensor};
use crate::cli::error::{Error, Result};
use crate::formats::{RequestInput, read_request};
use crate::wire::pb::{self, input::ElementType};

#[derive(Clone)]
pub(super) struct InputArgument {
    /// It has no shape if a size is not a number.
    pub(super) input: pb::Input,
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
    let element_type =
        Some(dtype.trim()).filter(|dtype| !dtype.is_empty()).map(|dtype| ElementType::DtypeName(dtype.into()));
    let is_range = shape.is_none();
    let input = pb::Input { name, shape: shape.unwrap_or_default(), element_type, ..Default::default() };
    Ok(InputArgument { input, sizes: sizes.into(), is_range })
}

pub(super) fn value_range(argument: &str) -> Result<(String, (i64, i64)), &'static str> {
    const ADVICE: &str = "write an input's name, and its least and greatest element: input_ids=0..30521";
    let (name, range) = argument.rsplit_once('=').ok_or(ADVICE)?;
    let (min, max) = range.split_once("..").ok_or(ADVICE)?;
    Ok((name.trim().into(), (integer(min)?, integer(max)?)))
}

/// The inputs and the wanted outputs of a KServe request. `-` is standard input.
pub(super) fn from_request(path: &Path) -> Result<(Vec<pb::Input>, Vec<String>)> {
    let request = if path == "-" {
        read_request(io::stdin(), Path::new("standard input"))
    } else {
        read_request(File::open(path).map_err(|error| Error::unreadable(path, error))?, path)
    };
    let request = request.map_err(Error::failed)?;
    let input = |input: RequestInput| {
        let (min_value, max_value) = input.data.and_then(|data| data.range).unzip();
        let element_type = input.datatype.map(ElementType::DtypeName);
        pb::Input { name: input.name, shape: input.shape, element_type, min_value, max_value }
    };
    let outputs = request.outputs.into_iter().flatten().map(|output| output.name);
    Ok((request.inputs.into_iter().map(input).collect(), outputs.collect()))
}
