//! Analyses a case's graph, and compares its signature with what the case expects.

use std::collections::BTreeMap;

use super::cases::{Claim, Expectation, Inputs, Verdict};
use super::text;
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::onnx::{Details, analyze};
use crate::engine::signature::{GivenInput, InputCheck, Overrides, Signature};
use crate::engine::tensor::Tensor;
use crate::engine::wording::listed;

/// If the expectation is not met, the error says what was observed in its place.
pub(super) fn check(graph: &str, expectation: &Expectation) -> std::result::Result<(), String> {
    let (is_met, observed) = match &expectation.claim {
        Claim::Gives(expected) => {
            let shown = summary(&signature(graph).map_err(|error| format!("fails {error}"))?);
            (shown == *expected, format!("gives {shown}"))
        }
        Claim::Fails(expected) => match signature(graph) {
            Ok(signature) => (false, format!("gives {}", summary(&signature))),
            Err(error) => (error.to_string() == *expected, format!("fails {error}")),
        },
        Claim::Leaves(expected) => {
            let signature = signature(graph).map_err(|error| format!("fails {error}"))?;
            let causes: Vec<_> = signature.unchecked.iter().map(|entry| entry.cause.as_str()).collect();
            (causes.join("; ") == *expected, format!("leaves {}", causes.join("; ")))
        }
        Claim::Request { inputs, verdict, outputs } => {
            let answer = match answer(graph, inputs) {
                Ok(answer) => answer,
                Err(error) if is_refusal(&error) => {
                    Answer { verdict: Verdict::Refused, outputs: String::new(), reasons: error.to_string() }
                }
                Err(error) => return Err(format!("has no verdict, and ends in {:?}: {error}", error.reason())),
            };
            let is_met = answer.verdict == *verdict && outputs.is_none_or(|outputs| outputs == answer.outputs);
            (is_met, format!("is {:?} -> {} ({})", answer.verdict, answer.outputs, answer.reasons))
        }
    };
    if is_met { Ok(()) } else { Err(observed) }
}

fn signature(graph: &str) -> Result<Signature> {
    Ok(analyze(&mut text::model(graph), &Overrides::default(), Details::default())?.signature)
}

/// The outputs' shapes, then each finding, then each constraint.
fn summary(signature: &Signature) -> String {
    let mut parts = Vec::new();
    for port in &signature.outputs {
        parts.push(match &port.tensor {
            Some(tensor) => listed(tensor.shape()).to_string(),
            None => "unknown".into(),
        });
    }
    for finding in &signature.findings {
        parts.push(format!("{}{}", if finding.is_required { "" } else { "?" }, finding.condition));
    }
    parts.extend(signature.constraints.iter().map(|constraint| format!("where {}", constraint.text)));
    parts.join("; ")
}

struct Answer {
    verdict: Verdict,
    outputs: String,
    reasons: String,
}

/// Analyses the graph with a symbol for every size of every input, and checks the request against its signature.
fn answer(graph: &str, inputs: &Inputs) -> Result<Answer> {
    let mut ports = String::new();
    let mut given = Vec::new();
    for (name, input) in inputs {
        let symbols: Vec<_> = (0..input.shape.len()).map(|axis| format!("{name}_{axis}")).collect();
        ports += &format!("input {name} {}[{}]; ", input.dtype, symbols.join(", "));
        given.push(GivenInput { name, dtype: None, shape: &input.shape, values: input.values });
    }
    let signature = signature(&format!("{ports} output y; {graph}"))?;
    let bindings = BTreeMap::new();
    let request = InputCheck {
        inputs: given,
        bindings: &bindings,
        outputs: &[],
        max_output_nbytes: None,
        max_peak_nbytes: None,
        max_working_nbytes: None,
    };
    let budget = Budget::default();
    let checked = signature.check(&request, &budget)?;
    let outputs: Vec<_> = checked.outputs.iter().map(|output| shown(&output.tensor)).collect();
    Ok(Answer {
        verdict: if checked.unchecked.is_empty() { Verdict::Proved } else { Verdict::Unchecked },
        outputs: outputs.join(" "),
        reasons: checked.unchecked.join("; "),
    })
}

/// As in `f32[2,?]`.
fn shown(tensor: &Tensor) -> String {
    let sizes: Vec<_> = tensor.shape().iter().map(|size| size.as_int().map_or("?".into(), |n| n.to_string())).collect();
    format!("{}[{}]", text::dtype_name(tensor.dtype), sizes.join(","))
}

/// Whether a check found that the inputs do not fit, or the analysis named a node that cannot run.
fn is_refusal(error: &Error) -> bool {
    let names_a_node = !error.details().subject.is_empty() && error.to_string().contains(") cannot run");
    error.reason() == Reason::SignatureMismatch || names_a_node
}
