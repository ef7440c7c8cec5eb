//! An ONNX file's weights, and its graph's signature.

use super::contents::Model;
use super::graph::OnnxGraph;
use crate::engine::onnx::{self, Allowance, Analysis, Details};
use crate::engine::{self, Diagnostic, DiagnosticCode, Overrides, Signature};
use crate::formats::{Error, OnnxFile, in_file};

/// Gives each analysis of a graph its own allowance. One model may need several.
pub(crate) type NewAllowance<'a> = &'a dyn Fn() -> Allowance;

/// A graph that cannot be analysed still gives a model, with the signature that its file declares.
pub(super) fn load(file: &OnnxFile, overrides: &Overrides, allowance: &Allowance) -> Result<Model, Error> {
    let bytes = file.bytes(overrides)?;
    let mut graph = file.parse(&bytes, allowance)?;
    let mut model = Model { weights: Some(file.weights(&graph)?), ..Model::default() };
    model.diagnostics.extend(file.diagnostic.clone());
    let outcome = onnx::analyze_within(&mut graph, overrides, Details::default(), allowance);
    // A server's lack of memory is no property of the model.
    in_file(&file.location, || Ok(allowance.hold(0)?))?;
    let mut analysis = match outcome {
        Ok(analysis) => analysis,
        Err(failure) => {
            // A fault in the overrides or in the ports comes up again here, and is then the one to report.
            let declared = in_file(&file.location, || Ok(onnx::declared(&graph, overrides, &failure)?))?;
            let message =
                format!("the signature is only what the file declares, since the graph cannot be analysed: {failure}");
            model.diagnostics.push(Diagnostic::new(DiagnosticCode::GraphNotAnalyzed, "", message));
            model.analysis_failure = Some(failure.to_string());
            declared
        }
    };
    model.diagnostics.extend(take_diagnostics(&mut analysis));
    model.loading_nbytes =
        Some(analysis.loading_nbytes.map(|nbytes| nbytes.saturating_add_unsigned(file.parsed_nbytes)));
    model.onnx_graph = OnnxGraph::kept_for(&analysis.signature, &bytes, overrides);
    Ok(Model { signature: Some(analysis.signature), unbounded: analysis.unbounded, ..model })
}

/// The ports as the file declares them, whatever its graph makes of them.
pub(super) fn declared_ports(file: &OnnxFile, allowance: &Allowance) -> Result<Signature, Error> {
    let overrides = Overrides::default();
    let bytes = file.bytes(&overrides)?;
    let graph = file.parse(&bytes, allowance)?;
    let cause = engine::Error::argument("only its ports were read");
    in_file(&file.location, || Ok(onnx::declared(&graph, &overrides, &cause)?.signature))
}

/// Empties an analysis of its renamed labels and its diagnostics, and gives both as one list.
pub(in crate::api) fn take_diagnostics(analysis: &mut Analysis) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for (label, symbol) in analysis.renamed.drain(..) {
        let message = format!("`{label}` is the symbol {symbol}");
        diagnostics.push(Diagnostic::new(DiagnosticCode::LabelRenamed, label, message));
    }
    diagnostics.append(&mut analysis.diagnostics);
    diagnostics
}
