//! Walks a graph, and walks it again where a guess has led to a node that cannot run.
//!
//! Some rules must guess: which branch of an `If` is the usual one, or that an input is not empty. A node that then
//! fails at every size shows that the guess was a bad one, and not that the model never runs.

use std::collections::BTreeSet;

use super::allowance::Allowance;
use super::element::is_index;
use super::guesses::NodeId;
use super::interface::{DeclaredPort, Interface};
use super::labels::Labels;
use super::model::{Model, Type};
use super::state::State;
use super::value::{Contents, Sequence, Tensor, Value};
use super::{defaults, unchecked, walk};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::{Block, Storage};
use crate::engine::signature::Unchecked;
use crate::engine::wording::{joined, quoted};

/// Each costs a whole walk.
const MOST_RETRIES: usize = 8;

/// One walk over the main graph, as far as it came.
pub(super) struct Attempt<'m> {
    pub cx: Context<'m>,
    pub state: State<'m>,
    pub outcome: Result<()>,
}

/// What every attempt starts from.
pub(super) struct Start<'m> {
    pub model: &'m Model<'m>,
    pub interface: &'m Interface<'m>,
    pub labels: Labels<'m>,
    pub budget: &'m Budget,
    pub allowance: &'m Allowance,
}

impl<'m> Start<'m> {
    /// The attempt with the fewest failures. Only a graph in which a failure follows a guess is walked twice.
    pub fn best_attempt(&self) -> Result<Attempt<'m>> {
        let mut best = self.attempt(BTreeSet::new())?;
        let mut tried = BTreeSet::new();
        let steps_for_one = self.budget.used();
        while let Some(&suspect) = best.state.guesses.suspects.iter().find(|suspect| !tried.contains(*suspect)) {
            // A retry may cost more than the first walk, and the passes still need their steps.
            self.budget.start_share(4 * steps_for_one);
            if tried.len() == MOST_RETRIES || self.budget.left() < 4 * steps_for_one {
                break;
            }
            tried.insert(suspect);
            let retry = self.attempt(best.state.guesses.reversed.iter().copied().chain([suspect]).collect())?;
            if retry.failures() < best.failures() {
                best = retry;
            }
        }
        Ok(best)
    }

    fn attempt(&self, reversed: BTreeSet<NodeId>) -> Result<Attempt<'m>> {
        let Self { model, interface, labels, budget, allowance } = self;
        let mut cx = Context::new(&interface.declarations, budget)?;
        labels.symbols.difference(&interface.input_symbols).for_each(|name| cx.facts.mark_derived(name.clone()));
        for (text, condition) in &interface.constraints {
            cx.constrain(condition.clone()).map_err(|error| error.within("constraint", text))?;
        }
        cx.find_conditions();
        let mut state = State::new(model, labels.clone(), interface.input_symbols.iter().cloned().collect(), allowance);
        state.guesses.reversed = reversed;
        let outcome = run(&mut cx, &mut state, interface).map_err(|error| with_assumptions(&cx, error));
        if outcome.as_ref().is_err_and(|error| error.reason() != Reason::LimitExceeded) {
            state.guesses.note_failure();
        }
        Ok(Attempt { cx, state, outcome })
    }
}

impl Attempt<'_> {
    fn failures(&self) -> usize {
        if self.outcome.is_ok() { self.state.guesses.failures } else { usize::MAX }
    }
}

/// Walks the main graph from its inputs.
fn run<'m>(cx: &mut Context<'m>, state: &mut State<'m>, interface: &Interface<'m>) -> Result<()> {
    let graph = &state.model.graph;
    let mut main = Block::default();
    state.load_initializers(graph)?;
    state.input_names = interface.inputs.iter().map(|input| input.name).collect();
    for (index, input) in interface.inputs.iter().enumerate() {
        let value = input_value(cx, index, input, input.kind)?;
        // An input of a fixed shape that has a default is a weight which a request may replace.
        let is_weight = input.has_default && input.shape.is_some() && input.symbols().next().is_none();
        let slot = state.record(input.id, value, if is_weight { Storage::Constant } else { Storage::Own })?;
        main.inputs.push(slot.recorded);
        state.set(input.id, Some(slot));
    }
    let outcome = walk::walk(cx, state, graph, &mut main);
    state.graph.main = main;
    outcome?;
    defaults::note_misfits(cx, state, interface)?;
    if let Some(output) = graph.outputs.iter().find(|output| state.slot(output.id).is_none()) {
        // A file that only states an interface says nothing of its peak, so a buffer of unknown size stands for it.
        let unwritten = state.record(output.id, Value::unknown("no node writes it"), Storage::Own)?;
        state.graph.main.inputs.push(unwritten.recorded);
        let cause = format!("no node writes the output {}", quoted(state.model.name(output.id)));
        unchecked::note(cx, state, Unchecked::new("", "", cause))?;
    }
    Ok(())
}

/// An input's value. One with a default may be given another, so nothing is known of its elements either.
fn input_value(cx: &mut Context, index: usize, input: &DeclaredPort, kind: &Type) -> Result<Value> {
    let unknown = |what: &str| Ok(Value::unknown(&format!("the input {} {what}", quoted(input.name))));
    let Some((dtype, shape)) = input.dtype.zip(input.shape.clone()) else { return unknown("has no declared shape") };
    match kind {
        Type::Optional(inner) => Ok(Value::Maybe(input_value(cx, index, input, inner)?.into())),
        Type::Tensor(..) if is_index(dtype) => Ok(Tensor::new(dtype, shape).with(Contents::Input(index)).into()),
        Type::Tensor(..) => Ok(Tensor::new(dtype, shape).into()),
        Type::Sequence(item)
            if matches!(**item, Type::Tensor(..)) && shape.iter().all(|size| size.as_int().is_some()) =>
        {
            Ok(Sequence::Alike { length: cx.data_symbol(None, None)?, item: Tensor::new(dtype, shape).into() }.into())
        }
        _ => unknown("is a sequence whose items may differ in shape"),
    }
}

/// Adds the latest findings to the message, since the node may fail only at the sizes that they leave.
fn with_assumptions(cx: &Context, mut error: Error) -> Error {
    const MOST_SHOWN: usize = 8;
    let found: Vec<_> = cx.raw_findings().map(|finding| &finding.condition).collect();
    if !found.is_empty() && error.reason() != Reason::LimitExceeded {
        error.0.message += &format!(", given {}", joined(&found[found.len().saturating_sub(MOST_SHOWN)..]));
    }
    error
}
