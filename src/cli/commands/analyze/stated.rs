//! `analyze` of a model that is not an ONNX file, whose reader already gives all that there is to know.

use std::collections::BTreeMap;

use super::report;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::units::exact_bytes;
use crate::cli::output::{FAINT, Output, PLAIN};
use crate::engine::{Range, Signature};
use crate::wire::{encode_quantity, encode_signature, pb};

pub(super) fn run(out: &mut Output, file: &ModelFile, bindings: &BTreeMap<String, i64>, wants_nodes: bool) -> Result {
    let mut limits = file.limits()?;
    limits.symbols.extend(bindings.iter().map(|(name, &value)| Range::only(value).declaration(name.as_str().into())));
    let model = file.read_within(&limits)?;
    if wants_nodes {
        return Err(Error::Usage("--values, --output and --chart need an ONNX file".into()));
    }
    let weights = model.weight_nbytes()?;
    let peak = model.signature.as_ref().map(Signature::peak_quantity).transpose()?;
    let response = pb::AnalyzeGraphResponse {
        signature: model.signature.as_ref().map(encode_signature),
        weight_nbytes: (!model.is_signature_only).then(|| encode_quantity(&weights.into())),
        peak_nbytes: peak.as_ref().map(encode_quantity),
        ..Default::default()
    };
    out.response(&response, |out| {
        if response.signature.is_some() {
            return report::print(out, &response);
        }
        out.line(PLAIN, &format!("weights  {}", exact_bytes(weights)))?;
        out.labelled(FAINT, "note", "a checkpoint has no graph; `fit` sizes its cache")
    })
}
