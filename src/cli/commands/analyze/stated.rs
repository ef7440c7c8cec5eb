//! `analyze` of a model with no graph to list, whose reader already gives all that there is to know.

use super::report;
use crate::api::{Model, ModelTotals};
use crate::cli::error::Result;
use crate::cli::output::units::{exact_bytes, quantity};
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
        print_weights(out, &response, &lack_of_signature)
    })
}

/// All that is known of a model with no signature.
pub(super) fn print_weights(out: &mut Output, response: &pb::AnalyzeGraphResponse, lack_of_signature: &str) -> Result {
    out.line(PLAIN, &format!("weights  {}", quantity(response.weight_nbytes.as_ref(), exact_bytes)))?;
    out.labelled(FAINT, "note", lack_of_signature)
}
