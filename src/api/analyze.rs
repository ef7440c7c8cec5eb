//! A whole model at every size of its inputs: each value's shape, the inputs that run, and the peak of memory.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use same_file::is_same_file;

use super::model::{Model, ModelError, take_diagnostics};
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::onnx::{self, Allowance, Analysis, Details};
use crate::engine::{Budget, Diagnostic, DiagnosticCode, Error, Overrides, Quantity, Signature};
use crate::formats::{self, OnnxFile, Shaped, in_file, invalid, parse_onnx};

/// Analyses the bytes of an ONNX model. The result's `diagnostics` include its renamed labels.
pub(crate) fn analyze_graph(
    onnx: &[u8],
    overrides: &Overrides,
    details: Details,
    allowance: &Allowance,
) -> Result<Analysis, Error> {
    if onnx.is_empty() {
        return Err(Error::field("onnx", "onnx is missing; give the bytes of a model"));
    }
    if overrides.constraints.len().max(overrides.bindings.len()) > MAX_SYMBOLS {
        return Err(Error::limit("constraints or bindings in one scope", MAX_SYMBOLS));
    }
    let outcome = onnx::analyze_within(&mut parse_onnx(onnx, allowance)?, overrides, details, allowance);
    // A lack of memory also takes away the steps, so the outcome may blame the wrong limit.
    allowance.hold(0)?;
    let mut analysis = outcome?;
    analysis.diagnostics = take_diagnostics(&mut analysis);
    Ok(analysis)
}

/// Analyses a checkpoint, which was read under the user's overrides, with their bindings as ranges.
pub(crate) fn analyze_checkpoint(model: &Model, details: Details) -> Result<Analysis, ModelError> {
    let (Some(Ok(network)), Some(signature)) = (&model.network, &model.signature) else {
        return Err(ModelError::no_answer(model.lack_of_signature()));
    };
    let weight_nbytes = model.weight_nbytes()?.map_or(Quantity::UNKNOWN, Quantity::from);
    let analysis = network.analyze(signature.to_spec().resolve(&Budget::default())?, weight_nbytes, details)?;
    Ok(Analysis { diagnostics: model.diagnostics.clone(), ..analysis })
}

/// The figures of an analysis for a model of any format, whose reader has done the work already.
pub(crate) struct ModelTotals {
    /// Absent if the files state only a signature.
    pub(crate) weight_nbytes: Option<i64>,
    /// Absent if the model has no signature.
    pub(crate) peak_nbytes: Option<Quantity>,
}

impl ModelTotals {
    pub(crate) fn of(model: &Model) -> Result<Self, Error> {
        Ok(Self {
            weight_nbytes: model.weight_nbytes()?,
            peak_nbytes: model.signature.as_ref().map(Signature::peak_quantity).transpose()?,
        })
    }
}

/// Writes a copy of the model, on this machine, that declares these shapes.
pub(crate) fn write_annotated_copy(
    file: &OnnxFile,
    shapes: &[Shaped],
    copy: &Path,
) -> Result<Option<Diagnostic>, formats::Error> {
    let original = file.location.path();
    in_file(&copy.display(), || {
        if file.location.is_remote() {
            return invalid(
                "a copy holds the weights, which are never downloaded; download the model and give its path",
            );
        }
        if is_same_file(original, copy).unwrap_or(false) {
            return invalid("this is the model itself; write the copy to another file");
        }
        file.write_with_shapes(shapes, &mut BufWriter::new(File::create(copy)?))
    })?;
    let is_beside_original = is_same_file(original.with_file_name("."), copy.with_file_name(".")).unwrap_or(false);
    if !file.has_external_data || is_beside_original {
        return Ok(None);
    }
    let message = "the copy names the model's external data, so put that beside it";
    Ok(Some(Diagnostic::new(DiagnosticCode::CopyNeedsExternalData, copy.display().to_string(), message)))
}
