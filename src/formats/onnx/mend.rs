//! Declares a graph's ports anew, where the user or a config knows better than the file's labels.

use std::io::Cursor;

use super::annotate::{Shaped, annotate};
use super::parse::parse;
use super::skim::Skimmed;
use crate::engine::onnx::model::DTYPES;
use crate::formats::error::{Problem, invalid};
use crate::formats::limits::{Limits, PortShape};

impl Skimmed {
    pub(super) fn mended(self, limits: &Limits) -> Result<Self, Problem> {
        if limits.inputs.is_empty() {
            return Ok(self);
        }
        let model = parse(&self.bytes)?;
        limits.check_inputs(model.graph.inputs.iter().map(|input| model.name(input.id)))?;
        let mut shapes = Vec::new();
        for PortShape { name, dtype, sizes } in limits.outputs.iter().chain(&limits.inputs) {
            if !DTYPES.contains(dtype) {
                return invalid(format!("`{name}` cannot be {dtype}, which ONNX does not have"));
            }
            shapes.push(Shaped { name, dtype: *dtype, shape: sizes.iter().map(ToString::to_string).collect() });
        }
        let mut bytes = Vec::new();
        annotate(Cursor::new(&self.bytes), self.bytes.len() as u64, &shapes, &mut bytes)?;
        Ok(Self { bytes, ..self })
    }
}
