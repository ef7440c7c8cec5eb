//! Records what a walk could not check. Each entry has a condition on the request's sizes under which it is settled.

use super::state::State;
use crate::engine::context::{Context, Finding};
use crate::engine::error::Result;
use crate::engine::limits::MAX_NODE_STEPS;
use crate::engine::signature::{Unchecked, folded};

pub(super) const ON_DATA: &str = "whether it runs depends on a size that the data decides";
const MAY_BE_SKIPPED: &str = "it fails at some sizes if it is reached, which the data decides";

/// Records an entry. It counts only for the requests that reach the running node.
pub(super) fn note(cx: &Context, state: &mut State, mut entry: Unchecked) -> Result<()> {
    let unless = (!cx.reached()).or(entry.unless);
    entry.unless = state.for_all_data(cx, &unless);
    if let Some(limit) = &mut entry.values {
        // A limit may refuse a value only if its condition is exact, and eliminating the data's symbols weakens it.
        limit.is_required &= entry.unless == unless;
    }
    entry.values.take_if(|limit| state.is_on_data(&limit.min) || state.is_on_data(&limit.max));
    if entry.unless != true.into() {
        let texts = entry.op.len() + entry.node.len() + entry.cause.len();
        state.allowance.hold(2 * size_of::<Unchecked>() + texts + entry.unless.heap_bytes())?;
        state.unchecked.push(entry);
    }
    Ok(())
}

/// The entry for a condition that a node needs, but for which no request may be refused.
fn of_finding(finding: &Finding, cause: &str) -> Unchecked {
    Unchecked { unless: finding.condition.clone(), ..Unchecked::new(&finding.op, &finding.node, cause) }
}

/// Runs nodes that the data may keep from running. What they require is then unchecked, and refuses nothing.
pub(super) fn without_refusing<'m, T>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    run: impl FnOnce(&mut Context<'m>, &mut State<'m>) -> Result<T>,
) -> Result<T> {
    let first = state.unchecked.len();
    let was_conditional = std::mem::replace(&mut state.is_conditional, true);
    let (outcome, required) = cx.without_requiring(|cx| run(cx, state));
    state.is_conditional = was_conditional;
    state.unchecked[first..].iter_mut().flat_map(|entry| &mut entry.values).for_each(|limit| limit.is_required = false);
    required.iter().try_for_each(|finding| note(cx, state, of_finding(finding, MAY_BE_SKIPPED)))?;
    outcome
}

/// The entries that the findings of the whole graph do not settle.
pub(super) fn remaining(cx: &Context, state: &mut State) -> Result<Vec<Unchecked>> {
    let mut entries = std::mem::take(&mut state.unchecked);
    // Tidying is a nicety, so an entry stays as it is if that runs out of steps.
    for entry in entries.iter_mut().filter(|entry| entry.unless != false.into()) {
        cx.budget.start_share(MAX_NODE_STEPS);
        let is_settled = cx.proves(&entry.unless).unwrap_or(false);
        entry.unless =
            if is_settled { true.into() } else { cx.prover().readable(&entry.unless).unwrap_or(entry.unless.clone()) };
    }
    entries.retain(|entry| entry.unless != true.into());
    // A requirement on data was learned as a fact, and so would prove itself. It is added only after the proofs above.
    for finding in cx.raw_findings().filter(|finding| finding.is_required) {
        cx.budget.start_share(MAX_NODE_STEPS);
        if state.is_about_data(&finding.condition) {
            note(cx, state, of_finding(finding, ON_DATA))?;
        }
    }
    entries.append(&mut state.unchecked);
    if let Some(doubt) = &state.doubt_of_loading {
        // A node that no request settles, such as one of a custom op, needs no second entry.
        if !entries.iter().any(|entry| entry.node == doubt.node && entry.is_never_settled()) {
            entries.insert(0, doubt.clone());
        }
    }
    Ok(folded(entries))
}
