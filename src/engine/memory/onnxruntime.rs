//! What a graph takes in ONNX Runtime. The analysis of the graph has worked out the figures, in `onnx/session`.

use super::parts::{Part, Parts};
use crate::engine::{Diagnostic, DiagnosticCode, Error, Signature, Size};

/// `loading_nbytes` is what loading takes beside the weights, or why the session's memory is not known.
pub(crate) fn parts(weights: i64, signature: &Signature, loading_nbytes: &Result<i64, String>) -> Result<Parts, Error> {
    let overhead = match loading_nbytes {
        Ok(nbytes) => {
            let totals = signature.working_nbytes.iter().map(|working| working.add(&Size::from(*nbytes)));
            Part::Rest(totals.collect::<Result<_, _>>()?)
        }
        Err(reason) => Part::Unknown(format!("{reason}; --runtime ideal gives a floor")),
    };
    Ok(Parts { overhead, ..Parts::of_live_tensors(weights, signature) })
}

pub(crate) fn session_options() -> Diagnostic {
    let message =
        "for one CPU session with default options; enable_mem_pattern=False saves up to half of what a request adds";
    Diagnostic::new(DiagnosticCode::SessionOptions, "", message)
}
