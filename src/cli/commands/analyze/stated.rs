//! `analyze` of a model that is not an ONNX file, whose reader already gives all that there is to know.

use super::report;
use crate::api::ModelTotals;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::units::exact_bytes;
use crate::cli::output::{FAINT, Output, PLAIN};
use crate::engine::Overrides;
use crate::wire::{encode_quantity, encode_signature, pb};

pub(super) fn run(out: &mut Output, file: &ModelFile, overrides: &Overrides, wants_nodes: bool) -> Result {
    let model = file.read_under(out, &overrides.with_bindings_as_ranges())?;
    if wants_nodes {
        return Err(Error::Usage("--values, --output and --chart need an ONNX file".into()));
    }
    let totals = ModelTotals::of(&model)?;
    let response = pb::AnalyzeGraphResponse {
        signature: model.signature.as_ref().map(encode_signature),
        weight_nbytes: totals.weight_nbytes.map(|nbytes| encode_quantity(&nbytes.into())),
        peak_nbytes: totals.peak_nbytes.as_ref().map(encode_quantity),
        warnings: model.diagnostics.into_iter().map(|diagnostic| diagnostic.message).collect(),
        ..Default::default()
    };
    out.response(&response, |out| {
        if response.signature.is_some() {
            return report::print(out, &response);
        }
        out.line(PLAIN, &format!("weights  {}", exact_bytes(totals.weight_nbytes.unwrap_or_default())))?;
        out.labelled(FAINT, "note", "a checkpoint has no graph; `fit` sizes its cache")
    })
}
