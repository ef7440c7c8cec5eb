//! `AnalyzeModel`.

use crate::api::{Model, ModelError, ModelTotals, Runner, analyze_checkpoint};
use crate::encoding::pb;
use crate::encoding::signature::encode_signature;
use crate::encoding::values::{encode_diagnostic, encode_quantity};
use crate::engine::Overrides;
use crate::engine::onnx::Details;
use crate::formats::OnnxFile;
use crate::wire::failure::Failure;
use crate::wire::graph::{answer_graph, encode_analysis, encode_graph_request};

/// `has_room` is as for `Runner::graph_allowance`.
pub(crate) fn answer_analyze_onnx(
    runner: &Runner,
    request: &pb::AnalyzeModelRequest,
    file: &OnnxFile,
    overrides: &Overrides,
    has_room: impl Fn(usize) -> bool + Send + Sync + 'static,
) -> Result<pb::AnalyzeGraphResponse, Failure> {
    let details = Details {
        values: request.include_values,
        memory: request.include_memory,
        stops_at_failure: request.stop_at_failure,
    };
    let graph = encode_graph_request(&file.bytes(overrides)?, overrides, details);
    let mut analysis = answer_graph(runner, &graph, has_room)?;
    analysis.warnings.extend(file.diagnostic.iter().map(|diagnostic| diagnostic.message.clone()));
    analysis.diagnostics.extend(file.diagnostic.clone().map(encode_diagnostic));
    Ok(analysis)
}

/// For a model whose reader has done the work already. Only a checkpoint can still list its nodes.
pub(crate) fn answer_analyze_totals(
    request: &pb::AnalyzeModelRequest,
    model: &Model,
) -> Result<pb::AnalyzeGraphResponse, Failure> {
    if model.is_checkpoint() && (model.signature.is_some() || request.include_values) {
        let details =
            Details { values: request.include_values, memory: request.include_memory, stops_at_failure: false };
        return Ok(encode_analysis(analyze_checkpoint(model, details)?)?);
    }
    if request.include_values {
        let message = "--values lists the nodes of an ONNX file or a checkpoint, and this model has none".into();
        return Err(ModelError::NoAnswer { message, advice: None }.into());
    }
    let totals = ModelTotals::of(model)?;
    Ok(pb::AnalyzeGraphResponse {
        signature: model.signature.as_ref().map(encode_signature),
        weight_nbytes: totals.weight_nbytes.map(|nbytes| encode_quantity(&nbytes.into())),
        peak_nbytes: totals.peak_nbytes.as_ref().map(encode_quantity),
        warnings: model.diagnostics.iter().map(|diagnostic| diagnostic.message.clone()).collect(),
        diagnostics: model.diagnostics.iter().cloned().map(encode_diagnostic).collect(),
        ..Default::default()
    })
}
