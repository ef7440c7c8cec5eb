//! Visits a graph's nodes in order, and gives each to its rule.

use std::rc::Rc;

use smallvec::SmallVec;

use super::allowance::own_bytes;
use super::call::{Call, Outputs, Rule, Step, Stop, fail};
use super::declared_shapes::DeclaredShapes;
use super::model::{Function, Graph, Node, ValueId};
use super::state::{Frame, Slot, State};
use super::timeline::{Buffer, Storage, Timeline};
use super::value::{Contents, Tensor, Value};
use super::{rules, unchecked};
use crate::engine::context::{Context, Site};
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::{MAX_GRAPH_DEPTH, MAX_LISTED_ELEMENTS, MAX_NODE_STEPS};
use crate::engine::signature::Unchecked;
use crate::engine::symbolic::{Prover, Range, Size};
use crate::engine::tensor::check_rank;
use crate::engine::wording::quoted;

/// What any node costs, which bounds the nodes that functions and loops can multiply to.
const STEPS_PER_NODE: u64 = 50;
/// No version of the facts.
const NEVER: u64 = u64::MAX;
/// Before it, ops broadcast by other rules, and ONNX Runtime has few of them.
const FIRST_OPSET: i64 = 7;
const RESTS_ON_A_DECLARATION: &str = "it rests on a shape that the file declares, which may be stale";

/// Walks a graph whose inputs have their slots, and leaves its values in theirs.
pub(super) fn walk<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    graph: &'m Graph<'m>,
    timeline: Timeline,
) -> Result<Timeline> {
    cx.budget.charge(STEPS_PER_NODE * (1 + graph.initializers.len() as u64))?;
    state.allowance.hold(2 * size_of::<Timeline>())?;
    let declared = DeclaredShapes::of(cx, graph);
    let is_subgraph = state.depth > 0;
    let mut walker = Walker { timeline: Timeline { steps: graph.nodes.len(), ..timeline }, declared };
    // The main graph's inputs are its ports, which a request is checked against.
    for input in graph.inputs.iter().filter(|_| is_subgraph) {
        if let Some(value) = state.slot(input.id).map(|slot| slot.value.clone()) {
            walker.declared.compare(cx, state, input.id, &value)?;
        }
    }
    for (step, node) in graph.nodes.iter().enumerate() {
        walker.visit(cx, state, step, node)?;
    }
    for slot in graph.outputs.iter().filter_map(|output| state.slot(output.id)) {
        walker.timeline.keep(state.depth, slot.storage, graph.nodes.len());
    }
    Ok(walker.timeline)
}

pub(super) fn load_initializers(state: &mut State, graph: &Graph) {
    for (id, constant) in &graph.initializers {
        let value = within_memory(state, Tensor::stored(constant).into());
        state.set(*id, Some(new_slot(value, Storage::Constant)));
    }
}

pub(super) fn new_slot(value: Value, storage: Storage) -> Slot {
    Slot { value, storage, is_declared: false, simplified_at: NEVER }
}

/// The value, without its elements if the graph has listed too many already. Shapes always keep theirs.
fn within_memory(state: &mut State, value: Value) -> Value {
    const ALWAYS_KEPT: usize = 8;
    let Value::Tensor(tensor) = &value else { return value };
    match &tensor.contents {
        Contents::Elements(elements) if elements.len() > ALWAYS_KEPT && Rc::strong_count(elements) == 1 => {
            state.listed_elements += elements.len();
            if state.listed_elements > MAX_LISTED_ELEMENTS { tensor.blank().into() } else { value }
        }
        _ => value,
    }
}

/// Runs a subgraph or a function's body on these slots.
fn walk_nested<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    graph: &'m Graph<'m>,
    inputs: impl Iterator<Item = Option<Slot>>,
) -> Result<(Outputs, Timeline)> {
    if state.depth == MAX_GRAPH_DEPTH {
        return Err(Error::limit("levels of subgraphs and functions", MAX_GRAPH_DEPTH));
    }
    cx.budget.charge((graph.inputs.len() + graph.outputs.len()) as u64 * 8)?;
    let site = cx.site;
    let outcome = state.nested(|state| {
        load_initializers(state, graph);
        graph.inputs.iter().zip(inputs).for_each(|(input, slot)| state.set(input.id, slot));
        let timeline = walk(cx, state, graph, Timeline::default())?;
        let outputs = graph.outputs.iter().map(|output| {
            let slot = state.read(cx, output.id)?;
            Ok(match slot {
                Some(slot) if slot.is_declared => Value::unknown("it rests on a shape that a subgraph declares"),
                Some(slot) => slot.value.clone(),
                None => Value::unknown("no node writes it"),
            })
        });
        Ok((outputs.collect::<Result<_>>()?, timeline))
    });
    cx.site = site;
    cx.budget.start_share(MAX_NODE_STEPS);
    outcome
}

fn walk_subgraph<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    graph: &'m Graph<'m>,
    inputs: &[Value],
) -> Result<(Outputs, Timeline)> {
    if inputs.len() != graph.inputs.len() {
        return Err(Error::argument(format!(
            "its subgraph has {} inputs, but gets {}",
            graph.inputs.len(),
            inputs.len()
        )));
    }
    let slots: Vec<_> = inputs.iter().map(|value| Some(new_slot(value.clone(), Storage::Lent))).collect();
    walk_nested(cx, state, graph, slots.into_iter())
}

fn call_function<'m>(call: &mut Call<'_, 'm>, function: &'m Function<'m>) -> Step<Outputs> {
    if call.state.callers.iter().any(|&caller| std::ptr::eq(caller, function)) {
        return fail(format!("the function {} calls itself", quoted(function.name)));
    }
    call.cx.budget.charge((call.node.attributes.len().pow(2) + function.defaults.len()) as u64)?;
    let given = call.node.attributes.iter().filter_map(|(name, _)| Some((*name, call.attribute(name)?)));
    let arguments = given.chain(function.defaults.iter().map(|(name, value)| (*name, value))).collect();
    let slots: Vec<_> = call.node.inputs.iter().map(|&id| call.state.slot(id).cloned()).collect();
    let frame = Frame { opset: function.opset.unwrap_or(call.opset()), arguments };
    let outer = std::mem::replace(&mut call.state.frame, frame);
    call.state.callers.push(function);
    let outcome = walk_nested(call.cx, call.state, &function.body, slots.into_iter());
    call.state.callers.pop();
    call.state.frame = outer;
    let (outputs, mut timeline) = outcome?;
    // A runtime inlines a function, so its outputs are the node's own buffers.
    timeline.buffers.retain(|buffer| buffer.last < timeline.steps);
    call.state.inner_runs.push(timeline);
    call.mark_checked();
    Ok(outputs)
}

/// Runs a rule, and leaves its node unchecked unless the rule vouches for it and saw all of its inputs.
fn follow(call: &mut Call, rule: Rule) -> Step<Outputs> {
    let mut outputs = rule(call)?;
    let reason = |input: &Value| if let Value::Unknown(reason) = input { Some(reason.clone()) } else { None };
    if let Some(reason) = call.inputs.iter().flatten().find_map(reason).filter(|_| call.node.op != "Identity") {
        call.leave_unchecked(&reason)?;
    } else if !call.is_checked {
        call.leave_unchecked(&format!("not all that {} needs of such inputs is known", call.node.op.escape_debug()))?;
    }
    rules::derive(call, &mut outputs);
    Ok(outputs)
}

fn apply(call: &mut Call, rule: Option<Rule>) -> Step<Outputs> {
    let Node { domain, op, overload, .. } = *call.node;
    if let Some(rule) = rule {
        return follow(call, rule);
    } else if let Some(&function) = call.state.functions.get(&[domain, op, overload]) {
        return call_function(call, function);
    }
    let op = match domain {
        "" if call.opset() < FIRST_OPSET => format!("opset {}", call.opset()),
        "" => format!("the op {}", quoted(op)),
        _ => format!("the op {}", quoted(&format!("{domain}.{op}"))),
    };
    let node = call.node.label(&call.state.model.names);
    call.state.diagnostics.add(&op, || {
        let message = format!("there is no rule for {op}, so the outputs of node {} are not inferred", quoted(node));
        Diagnostic::new(DiagnosticCode::UnknownOp, node, message)
    });
    Err(Stop::Unknown(format!("there is no rule for {op}").into()))
}

struct Walker<'m> {
    timeline: Timeline,
    declared: DeclaredShapes<'m>,
}

impl<'m> Walker<'m> {
    fn visit(&mut self, cx: &mut Context<'m>, state: &mut State<'m>, step: usize, node: &'m Node<'m>) -> Result<()> {
        cx.budget.start_share(MAX_NODE_STEPS);
        let mut is_activation = rules::is_random(node);
        let mut is_declared = false;
        for slot in node.reads().filter_map(|id| state.slot(id)) {
            self.timeline.keep(state.depth, slot.storage, step);
            is_activation |= slot.storage != Storage::Constant;
            is_declared |= slot.is_declared;
        }
        let mut simplified_at = cx.facts_version();
        let mut outputs = outputs_of(cx, state, node, is_declared)?.map(IntoIterator::into_iter);
        self.timeline.inner.extend(state.inner_runs.drain(..).map(|run| (step, run)));
        let shared = node.inputs.first().filter(|_| rules::shares_its_input(node)).and_then(|&id| state.slot(id));
        let shared = shared.map(|slot| slot.storage).filter(|&storage| storage != Storage::Constant);
        for &id in &node.outputs {
            let mut value = match &mut outputs {
                Ok(values) => values.next().unwrap_or_else(|| Value::unknown("its op's rule has no such output")),
                Err(reason) => Value::Unknown(reason.clone()),
            };
            if id == ValueId::ABSENT {
                continue;
            }
            let mut is_declared = is_declared;
            if matches!(value, Value::Unknown(_)) {
                cx.budget.start_share(MAX_NODE_STEPS);
                if let Some(tensor) = self.declared.tensor(cx, state, id) {
                    (value, is_declared, simplified_at) = (tensor.into(), true, NEVER);
                }
            } else if !is_declared {
                self.declared.compare(cx, state, id, &value)?;
            }
            let value = within_memory(state, value);
            state.allowance.hold(2 * size_of::<Buffer>() + own_bytes(&value))?;
            let storage = match shared {
                Some(storage) => storage,
                // A declared shape may be stale, so it bounds nothing.
                None if is_activation && is_declared => {
                    self.timeline.allocate(state.depth, id, &Value::unknown(RESTS_ON_A_DECLARATION), step)
                }
                None if is_activation => self.timeline.allocate(state.depth, id, &value, step),
                None => Storage::Constant,
            };
            state.set(id, Some(Slot { value, storage, is_declared, simplified_at }));
        }
        // A failure inside the node's subgraphs has only made its outputs unknown.
        state.allowance.hold(0).and_then(|()| state.allowance.check_time())
    }
}

/// The node's outputs, or why they are unknown. It is an error if the node fails at every size.
fn outputs_of<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    node: &'m Node<'m>,
    is_declared: bool,
) -> Result<std::result::Result<Outputs, Rc<str>>> {
    let label = node.label(&state.model.names);
    let has_rule = !node.domain.is_empty() || state.frame.opset >= FIRST_OPSET || rules::is_unchanged(node.op);
    let rule = rules::rule(node.domain, node.op).filter(|_| has_rule);
    cx.site = Site { op: node.op, node: label, line: 0 };
    let run = |cx: &mut Context<'m>, state: &mut State<'m>| {
        cx.budget
            .charge(STEPS_PER_NODE + 4 * (node.inputs.len() + node.outputs.len() + node.attributes.len()) as u64)?;
        let values = node.inputs.iter().map(|&id| Ok(state.read(cx, id)?.map(|slot| slot.value.clone())));
        let inputs = values.collect::<Result<SmallVec<[_; 4]>>>()?;
        match apply(&mut Call { cx, state, node, inputs: &inputs, walk: walk_subgraph, is_checked: false }, rule) {
            Ok(outputs) => outputs.into_iter().map(|value| checked(cx, state, value)).collect::<Result<_>>().map(Ok),
            Err(Stop::Unknown(reason)) => Ok(Err(reason)),
            Err(Stop::Error(error)) => Err(error),
        }
    };
    let entries = state.unchecked.len();
    let outcome = if is_declared { unchecked::without_refusing(cx, state, run) } else { run(cx, state) };
    let (cause, outputs): (Rc<str>, _) = match outcome {
        Ok(Ok(outputs)) if !is_declared => return Ok(Ok(outputs)),
        Ok(Ok(outputs)) => (RESTS_ON_A_DECLARATION.into(), Ok(outputs)),
        Ok(Err(reason)) => (reason.clone(), Err(reason)),
        Err(error) => {
            let cause = cause_for_going_on(cx, state, node, is_declared, error)?;
            (cause.as_str().into(), Err(format!("at node {}, {cause}", quoted(label)).into()))
        }
    };
    // The one entry stands for all that the rule left unchecked on its way.
    state.unchecked.truncate(entries);
    unchecked::note(cx, state, Unchecked::new(node.op, label, &*cause))?;
    Ok(outputs)
}

/// Why the node's outputs are only unknown after this error. If the node is sure to fail, the error is the graph's.
fn cause_for_going_on(cx: &Context, state: &mut State, node: &Node, is_declared: bool, error: Error) -> Result<String> {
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
    let is_placed = !error.details().subject.is_empty() || is_past_a_limit;
    Err(if is_placed { error } else { error.while_doing(format_args!("node {name} ({op}) cannot run")).subject(label) })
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

/// The value, with a name for any size that has grown too long to build on.
fn checked(cx: &mut Context, state: &mut State, value: Value) -> Result<Value> {
    const LONG: u64 = 16;
    let Value::Tensor(tensor) = &value else { return Ok(value) };
    check_rank(tensor.rank())?;
    if tensor.shape.iter().all(|size| size.complexity() < LONG) {
        return Ok(value);
    }
    let mut abbreviated = |size: &Size| {
        let short = cx.abbreviate(size.clone())?;
        if !state.is_on_data(size) {
            state.input_symbols.extend(short.symbols());
        }
        Ok(short)
    };
    let shape = tensor.shape.iter().map(&mut abbreviated).collect::<Result<_>>()?;
    Ok(Tensor { shape, ..Tensor::clone(tensor) }.into())
}
