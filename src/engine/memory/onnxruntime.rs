//! What a graph takes in ONNX Runtime. The analysis of the graph has worked out the figures, in `onnx/session`.

use crate::engine::{Diagnostic, DiagnosticCode};

/// `instances` are those of a model that Triton serves.
pub(crate) fn assumptions(instances: Option<i64>) -> Vec<Diagnostic> {
    let message =
        "for one CPU session with default options; enable_mem_pattern=False saves up to half of what a request adds";
    let mut diagnostics = vec![Diagnostic::new(DiagnosticCode::SessionOptions, "", message)];
    if let Some(count @ 2..) = instances {
        let message = format!(
            "every part counts {count} times, once for each of Triton's instances; instance_group sets their number, \
             which on a CPU is 2 by default"
        );
        diagnostics.push(Diagnostic::new(DiagnosticCode::TritonInstances, count.to_string(), message));
    }
    diagnostics
}
