//! `analyze` of a model with no graph to list, whose reader already gives all that there is to know.

use super::report;
use crate::api::{Model, ModelTotals};
use crate::cli::error::Result;
use crate::cli::output::units::exact_bytes;
use crate::cli::output::{FAINT, Output, PLAIN};
use crate::wire::{encode_quantity, encode_signature, pb};

pub(super) fn run(out: &mut Output, model: Model) -> Result {
    let lack_of_signature = model.lack_of_signature();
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
        out.labelled(FAINT, "note", &lack_of_signature)
    })
}
