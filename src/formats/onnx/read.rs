//! The ways in: from bytes, and from a file.

use std::borrow::Cow;
use std::io::Write;

use super::annotate::{Shaped, annotate};
use super::parse::parse_within;
use super::ports::with_ports;
use super::skim::{Skimmed, skim};
use crate::engine::onnx::{self, Allowance};
use crate::engine::{self, Diagnostic, Overrides, Totals};
use crate::formats::error::{Error, Problem, in_file};
use crate::formats::weights::Weights;
use crate::source::{Location, OpenFile};

/// The graph in the bytes of a request.
pub(crate) fn parse_onnx<'a>(bytes: &'a [u8], allowance: &Allowance) -> Result<onnx::model::Model<'a>, engine::Error> {
    parse_within(bytes, allowance).map_err(|problem| match problem {
        Problem::Signature(error) => error.subject("onnx"),
        problem => engine::Error::field("onnx", problem.to_string()),
    })
}

pub(crate) struct OnnxFile {
    pub(crate) location: Location,
    /// The model without its large weights and its documentation.
    bytes: Vec<u8>,
    pub(crate) has_external_data: bool,
    /// What ONNX Runtime holds of the parts that `bytes` lacks, beside the weights at their own width.
    pub(crate) parsed_nbytes: u64,
    /// Says that some small constant in the external data could not be read.
    pub(crate) diagnostic: Option<Diagnostic>,
}

impl OnnxFile {
    pub(crate) fn read(location: &Location) -> Result<Self, Error> {
        Self::read_open(location, in_file(location, || Ok(location.open()?))?)
    }

    pub(in crate::formats) fn read_open(location: &Location, file: OpenFile) -> Result<Self, Error> {
        let Skimmed { bytes, has_external_data, parsed_nbytes, diagnostic } =
            in_file(location, || skim(file, &location.folder()))?;
        Ok(Self { location: location.clone(), bytes, has_external_data, parsed_nbytes, diagnostic })
    }

    /// The model as a request holds it, with any ports that the overrides replace.
    pub(crate) fn bytes(&self, overrides: &Overrides) -> Result<Cow<'_, [u8]>, Error> {
        if overrides.inputs.is_empty() {
            return Ok(Cow::Borrowed(&self.bytes));
        }
        in_file(&self.location, || with_ports(&self.bytes, overrides)).map(Cow::Owned)
    }

    /// Parses what `bytes` gave.
    pub(crate) fn parse<'a>(&self, bytes: &'a [u8], allowance: &Allowance) -> Result<onnx::model::Model<'a>, Error> {
        in_file(&self.location, || parse_within(bytes, allowance))
    }

    /// The weights of what `parse` gave.
    pub(crate) fn weights(&self, model: &onnx::model::Model) -> Result<Weights, Error> {
        let mut weights = Weights::default();
        for (id, constant) in &model.graph.initializers {
            in_file(&self.location, || weights.add(model.name(*id).into(), constant.dtype, &constant.shape))?;
        }
        let unnamed = onnx::Weights::in_nodes(model);
        weights.unnamed = Totals::counted(unnamed.count, unnamed.numel, unnamed.nbytes());
        Ok(weights)
    }

    /// Writes a copy of the whole file, weights and all, that declares these shapes.
    pub(crate) fn write_with_shapes(&self, shapes: &[Shaped], copy: &mut impl Write) -> Result<(), Problem> {
        let file = self.location.open()?;
        annotate(file.reader, file.length, shapes, copy)
    }
}
