//! Whether a rule's error means that the model never runs, or only that one node's outputs are unknown.

use super::model::Node;
use super::state::State;
use crate::engine::context::Context;
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::MAX_NODE_STEPS;
use crate::engine::symbolic::{Prover, Range};
use crate::engine::wording::quoted;

/// Why the node's outputs are only unknown after this error. If the node is sure to fail, the error is the graph's.
///
/// A failure is not sure if it is one of our own limits, if an input's shape `is_declared` and so may be stale, or if
/// it may follow from an assumption.
pub(super) fn cause_for_going_on(
    cx: &Context,
    state: &mut State,
    node: &Node,
    is_declared: bool,
    error: Error,
) -> Result<String> {
    let label = node.label(&state.model.names);
    let name = quoted(label);
    let op = node.op.escape_debug();
    let is_past_a_limit = matches!(error.reason(), Reason::LimitExceeded | Reason::Overflow | Reason::DependsOnSymbols);
    if (is_past_a_limit || is_declared || assumes_much(cx)) && !cx.budget.is_spent_for_good() {
        if !is_past_a_limit {
            state.guesses.note_failure();
        }
        state.diagnostics.add(node.op, || {
            let message = format!("the outputs of node {name} ({op}) are not inferred: {error}");
            Diagnostic::new(DiagnosticCode::NodeNotInferred, label, message)
        });
        return Ok(error.to_string());
    }
    // An error from a subgraph names its own node already.
    if is_past_a_limit || !error.details().subject.is_empty() {
        return Err(error);
    }
    Err(error.while_doing(format_args!("node {name} ({op}) cannot run")).subject(label))
}

/// Whether an assumption so far leaves out ordinary sizes, at which a node that fails under it may well run.
fn assumes_much(cx: &Context) -> bool {
    const ORDINARY: Range = Range { min: 1, max: Some(1024) };
    cx.budget.start_share(MAX_NODE_STEPS);
    cx.raw_findings().filter(|finding| !finding.is_required).any(|finding| {
        let scope = finding.condition.symbols().into_iter().map(|name| (name, ORDINARY)).collect();
        !Prover::over(&scope, cx.budget).proves(&finding.condition).unwrap_or(false)
    })
}
