//! Declares a graph's ports anew, where the user or a config knows better than the file's labels.

use std::io::Cursor;

use super::annotate::{Shaped, annotate};
use super::parse::parse;
use crate::engine::onnx::model::DTYPES;
use crate::engine::{Overrides, PortShape};
use crate::formats::error::{Problem, invalid};

/// A copy of the model with the ports of the overrides. They go into its bytes, so that a server can be sent them too.
pub(crate) fn with_ports(bytes: &[u8], overrides: &Overrides) -> Result<Vec<u8>, Problem> {
    let model = parse(bytes)?;
    overrides.check_inputs(model.graph.inputs.iter().map(|input| model.name(input.id)))?;
    let mut shapes = Vec::new();
    for PortShape { name, dtype, sizes } in overrides.outputs.iter().chain(&overrides.inputs) {
        if !DTYPES.contains(dtype) {
            return invalid(format!("`{name}` cannot be {dtype}, which ONNX does not have"));
        }
        shapes.push(Shaped { name, dtype: *dtype, shape: sizes.iter().map(ToString::to_string).collect() });
    }
    let mut copy = Vec::new();
    annotate(Cursor::new(bytes), bytes.len() as u64, &shapes, &mut copy)?;
    Ok(copy)
}
