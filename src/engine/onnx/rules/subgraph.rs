//! Runs the subgraphs of `If`, `Loop`, `Scan` and `SequenceMap`.

use crate::engine::error::{Reason, Result};
use crate::engine::graph::Block;
use crate::engine::onnx::call::{Call, Outputs};
use crate::engine::onnx::model::Graph;
use crate::engine::onnx::unchecked::without_refusing;
use crate::engine::onnx::value::Value;
use crate::engine::symbolic::Condition;

/// Runs a subgraph that every request reaches.
pub(super) fn run<'m>(call: &mut Call<'_, 'm>, graph: &'m Graph<'m>, inputs: &[Value]) -> Result<Outputs> {
    let (outputs, block) = (call.walk)(call.cx, call.state, graph, inputs)?;
    call.state.inner_runs.push(block);
    Ok(outputs)
}

/// Runs a subgraph that is reached only where the condition holds. Gives `None` if it never runs to its end.
///
/// Without a condition, the data decides whether the subgraph is reached, so no request is refused for what it needs.
pub(super) fn run_if<'m>(
    call: &mut Call<'_, 'm>,
    condition: Option<Condition>,
    graph: &'m Graph<'m>,
    inputs: &[Value],
) -> Result<Option<Outputs>> {
    let walk = call.walk;
    let outcome = match condition {
        Some(Condition::Constant(true)) => return run(call, graph, inputs).map(Some),
        Some(condition) => {
            let was_conditional = std::mem::replace(&mut call.state.is_conditional, true);
            let outcome = call.cx.under(condition.clone(), |cx| walk(cx, call.state, graph, inputs));
            call.state.is_conditional = was_conditional;
            outcome.map(|run| run.map(|(outputs, block)| (outputs, Block { taken_if: Some(condition), ..block })))
        }
        None => match without_refusing(call.cx, call.state, |cx, state| walk(cx, state, graph, inputs)) {
            Err(error) if error.reason() != Reason::LimitExceeded => {
                call.state.guesses.note_failure();
                call.leave_unchecked(&format!("the data decides whether it comes to a failure: {error}"))?;
                Ok(None)
            }
            outcome => outcome.map(Some),
        },
    };
    let Some((outputs, block)) = outcome? else { return Ok(None) };
    call.state.inner_runs.push(block);
    Ok(Some(outputs))
}
