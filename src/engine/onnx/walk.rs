//! Visits a graph's nodes in order, gives each to its rule, and records it in the one graph.

use std::rc::Rc;

use smallvec::SmallVec;

use super::call::{Call, Outputs, Rule, Step, Stop, fail};
use super::declared_shapes::{DeclaredShapes, RESTS_ON_A_DECLARATION};
use super::failures::cause_for_going_on;
use super::model::{Function, Graph, Node, ValueId};
use super::scratch::scratch;
use super::state::{Frame, Slot, State};
use super::value::{Tensor, Value};
use super::{rules, unchecked};
use crate::engine::context::{Context, Site};
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::{Error, Result};
use crate::engine::graph::{self, Block, Storage};
use crate::engine::limits::{MAX_GRAPH_DEPTH, MAX_NODE_STEPS};
use crate::engine::signature::Unchecked;
use crate::engine::tensor::{Dims, check_rank};
use crate::engine::wording::quoted;

/// What any node costs, which bounds the nodes that functions and loops can multiply to.
const STEPS_PER_NODE: u64 = 50;
/// Before this opset, ops broadcast by other rules, and ONNX Runtime has few of them.
const FIRST_OPSET: i64 = 7;
/// From this complexity on, a size gets a name, so that later nodes do not build on a long formula.
const LONG_SIZE: u64 = 16;

/// A node's outputs, or the reason that they are unknown.
type Inferred = std::result::Result<Outputs, Rc<str>>;

/// Walks a graph whose inputs have their slots, and leaves its values in theirs. After an error, `block` has the nodes
/// before the one that failed.
pub(super) fn walk<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    graph: &'m Graph<'m>,
    block: &mut Block<'m>,
) -> Result<()> {
    cx.budget.charge(STEPS_PER_NODE * (1 + graph.initializers.len() as u64))?;
    state.allowance.hold(2 * size_of::<Block>() + graph.nodes.len() * size_of::<graph::Node>())?;
    block.nodes.reserve_exact(graph.nodes.len());
    let mut declared = DeclaredShapes::of(cx, graph);
    // The main graph's inputs are its ports, which a request is checked against.
    if state.depth > 0 {
        for input in &graph.inputs {
            if let Some(value) = state.slot(input.id).map(|slot| slot.value.clone()) {
                declared.compare(cx, state, input.id, &value)?;
            }
        }
    }
    for node in &graph.nodes {
        block.nodes.push(visit(cx, state, &mut declared, node)?);
    }
    block.outputs.extend(graph.outputs.iter().filter_map(|output| Some(state.slot(output.id)?.recorded)));
    Ok(())
}

/// Infers the node's outputs, and gives each its slot.
fn visit<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    declared: &mut DeclaredShapes<'m>,
    node: &'m Node<'m>,
) -> Result<graph::Node<'m>> {
    cx.budget.start_share(MAX_NODE_STEPS);
    let mut recorded = graph::Node { op: node.op, name: node.label(&state.model.names), ..graph::Node::default() };
    recorded.inputs.extend(node.reads().filter_map(|id| Some(state.slot(id)?.recorded)));
    let reads_declared = recorded.inputs.iter().any(|&input| state.graph.value(input).is_declared);
    let storage = output_storage(state, node, &recorded.inputs);
    let facts_version = cx.facts_version();

    let mut outputs = infer(cx, state, node, reads_declared)?.map(IntoIterator::into_iter);
    recorded.subgraphs = std::mem::take(&mut state.inner_runs);
    recorded.scratch = state.scratch.take();
    for &id in &node.outputs {
        let mut value = match &mut outputs {
            Ok(values) => values.next().unwrap_or_else(|| Value::unknown("its op's rule has no such output")),
            Err(reason) => Value::Unknown(reason.clone()),
        };
        if id == ValueId::ABSENT {
            continue;
        }
        let mut is_stand_in = false;
        if matches!(value, Value::Unknown(_)) {
            cx.budget.start_share(MAX_NODE_STEPS);
            if let Some(tensor) = declared.tensor(cx, state, id) {
                value = tensor.into();
                is_stand_in = true;
            }
        } else if !reads_declared {
            declared.compare(cx, state, id, &value)?;
        }
        let mut slot = state.record(id, value, storage)?;
        if !is_stand_in {
            // The rule built the value from inputs that were simplified under these facts.
            slot.simplified_at = Some(facts_version);
        }
        state.graph.value_mut(slot.recorded).is_declared = reads_declared || is_stand_in;
        recorded.outputs.push(slot.recorded);
        state.set(id, Some(slot));
    }
    let spilled_ids = recorded.inputs.len().saturating_sub(4) + recorded.outputs.len().saturating_sub(4);
    // This also ends the walk if memory ran out inside a subgraph, where that only made the node's outputs unknown.
    state.allowance.hold(2 * spilled_ids * size_of::<graph::ValueId>())?;
    state.allowance.check_time()?;
    Ok(recorded)
}

/// Where the node's outputs are. ONNX Runtime computes a node whose inputs are all constant when it loads the model.
fn output_storage(state: &State, node: &Node, inputs: &[graph::ValueId]) -> Storage {
    let is_constant = |&input: &graph::ValueId| state.graph.value(input).storage == Storage::Constant;
    if inputs.iter().all(is_constant) && !rules::is_random(node) {
        return Storage::Constant;
    }
    match node.inputs.first().and_then(|&id| state.slot(id)) {
        Some(first) if rules::shares_its_input(node) && !is_constant(&first.recorded) => {
            state.graph.view_of(first.recorded)
        }
        _ => Storage::Own,
    }
}

/// Runs the node's rule, and leaves the node unchecked if that gives no sure answer. It is an error if the node fails
/// at every size. Nothing is refused on account of a node that `reads_declared` shapes.
fn infer<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    node: &'m Node<'m>,
    reads_declared: bool,
) -> Result<Inferred> {
    let label = node.label(&state.model.names);
    cx.site = Site { op: node.op, node: label, line: 0 };
    let earlier_entries = state.unchecked.len();
    let outcome = if reads_declared {
        unchecked::without_refusing(cx, state, |cx, state| run_node(cx, state, node))
    } else {
        run_node(cx, state, node)
    };
    let (cause, inferred): (Rc<str>, Inferred) = match outcome {
        Ok(Ok(outputs)) if !reads_declared => return Ok(Ok(outputs)),
        Ok(Ok(outputs)) => (RESTS_ON_A_DECLARATION.into(), Ok(outputs)),
        Ok(Err(reason)) => (reason.clone(), Err(reason)),
        Err(error) => {
            let cause = cause_for_going_on(cx, state, node, reads_declared, error)?;
            (cause.as_str().into(), Err(format!("at node {}, {cause}", quoted(label)).into()))
        }
    };
    // The one entry stands for all that the rule left unchecked on its way.
    state.unchecked.truncate(earlier_entries);
    unchecked::note(cx, state, Unchecked::new(node.op, label, &*cause))?;
    Ok(inferred)
}

fn run_node<'m>(cx: &mut Context<'m>, state: &mut State<'m>, node: &'m Node<'m>) -> Result<Inferred> {
    let parts = node.inputs.len() + node.outputs.len() + node.attributes.len();
    cx.budget.charge(STEPS_PER_NODE + 4 * parts as u64)?;
    let mut inputs = SmallVec::<[Option<Value>; 4]>::new();
    for &id in &node.inputs {
        inputs.push(state.read(cx, id)?.map(|slot| slot.value.clone()));
    }
    let mut call = Call { cx, state, node, inputs: &inputs, walk: walk_subgraph, is_checked: false };
    let mut outputs = match dispatch(&mut call) {
        Ok(outputs) => outputs,
        Err(Stop::Unknown(reason)) => return Ok(Err(reason)),
        Err(Stop::Error(error)) => return Err(error),
    };
    for output in &mut outputs {
        if let Value::Tensor(tensor) = output {
            check_rank(tensor.rank())?;
            name_long_sizes(cx, state, tensor)?;
        }
    }
    Ok(Ok(outputs))
}

/// Gives the node to its op's rule, or else to the model's function of that name.
fn dispatch(call: &mut Call) -> Step<Outputs> {
    let Node { domain, op, overload, .. } = *call.node;
    let is_too_old = domain.is_empty() && call.opset() < FIRST_OPSET;
    if let Some(rule) = rules::rule(domain, op)
        && (!is_too_old || rules::is_unchanged(op))
    {
        return follow_rule(call, rule);
    }
    if let Some(&function) = call.state.functions.get(&[domain, op, overload]) {
        return call_function(call, function);
    }
    let op = match domain {
        _ if is_too_old => format!("opset {}", call.opset()),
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

/// Runs a rule, and leaves its node unchecked unless the rule vouches for it and saw all of its inputs.
fn follow_rule(call: &mut Call, rule: Rule) -> Step<Outputs> {
    let mut outputs = rule(call)?;
    let unknown_input = call.inputs.iter().flatten().find(|input| matches!(input, Value::Unknown(_)));
    if let Some(Value::Unknown(reason)) = unknown_input
        && call.node.op != "Identity"
    {
        call.leave_unchecked(reason)?;
    } else if !call.is_checked {
        call.leave_unchecked(&format!("not all that {} needs of such inputs is known", call.node.op.escape_debug()))?;
    }
    rules::derive(call, &mut outputs);
    if let Some(space) = scratch(call, &outputs) {
        call.state.scratch = Some(call.state.record(ValueId::ABSENT, space, Storage::Own)?.recorded);
    }
    Ok(outputs)
}

fn name_long_sizes(cx: &mut Context, state: &mut State, tensor: &mut Rc<Tensor>) -> Result<()> {
    if tensor.shape.iter().all(|size| size.complexity() < LONG_SIZE) {
        return Ok(());
    }
    let mut shape = Dims::new();
    for size in &tensor.shape {
        let short = cx.abbreviate(size.clone())?;
        if !state.is_on_data(size) {
            state.input_symbols.extend(short.symbols());
        }
        shape.push(short);
    }
    *tensor = Tensor { shape, ..Tensor::clone(tensor) }.into();
    Ok(())
}

/// The walk that a rule such as `If` or `Loop` asks for.
fn walk_subgraph<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    graph: &'m Graph<'m>,
    inputs: &[Value],
) -> Result<(Outputs, Block<'m>)> {
    if inputs.len() != graph.inputs.len() {
        let message = format!("its subgraph has {} inputs, but gets {}", graph.inputs.len(), inputs.len());
        return Err(Error::argument(message));
    }
    let mut slots = Vec::with_capacity(inputs.len());
    for (port, value) in graph.inputs.iter().zip(inputs) {
        slots.push(Some(state.record(port.id, value.clone(), Storage::Borrowed)?));
    }
    walk_nested(cx, state, graph, slots)
}

fn call_function<'m>(call: &mut Call<'_, 'm>, function: &'m Function<'m>) -> Step<Outputs> {
    if call.state.callers.iter().any(|&caller| std::ptr::eq(caller, function)) {
        return fail(format!("the function {} calls itself", quoted(function.name)));
    }
    call.cx.budget.charge((call.node.attributes.len().pow(2) + function.defaults.len()) as u64)?;
    let given = call.node.attributes.iter().filter_map(|(name, _)| Some((*name, call.attribute(name)?)));
    let arguments = given.chain(function.defaults.iter().map(|(name, value)| (*name, value))).collect();
    let frame = Frame { opset: function.opset().unwrap_or(call.opset()), arguments };
    let slots = call.node.inputs.iter().map(|&id| call.state.slot(id).cloned()).collect();
    let first_inner_value = call.state.graph.next_value_id();

    let outer_frame = std::mem::replace(&mut call.state.frame, frame);
    call.state.callers.push(function);
    let outcome = walk_nested(call.cx, call.state, &function.body, slots);
    call.state.callers.pop();
    call.state.frame = outer_frame;
    let (outputs, block) = outcome?;

    // A runtime inlines a function, so its outputs are written straight to the node's buffers.
    for &output in &block.outputs {
        if let Some(owner) = call.state.graph.owner(output)
            && owner >= first_inner_value
        {
            call.state.graph.value_mut(owner).storage = Storage::Borrowed;
        }
    }
    call.state.inner_runs.push(block);
    call.mark_checked();
    Ok(outputs)
}

/// Runs a subgraph or a function's body with these slots for its inputs.
fn walk_nested<'m>(
    cx: &mut Context<'m>,
    state: &mut State<'m>,
    graph: &'m Graph<'m>,
    inputs: Vec<Option<Slot>>,
) -> Result<(Outputs, Block<'m>)> {
    if state.depth == MAX_GRAPH_DEPTH {
        return Err(Error::limit("levels of subgraphs and functions", MAX_GRAPH_DEPTH));
    }
    cx.budget.charge((graph.inputs.len() + graph.outputs.len()) as u64 * 8)?;
    let site = cx.site;
    let outcome = state.nested(|state| {
        state.load_initializers(graph)?;
        for (port, slot) in graph.inputs.iter().zip(inputs) {
            state.set(port.id, slot);
        }
        let mut block = Block::default();
        walk(cx, state, graph, &mut block)?;
        let outputs = graph.outputs.iter().map(|output| returned(cx, state, output.id)).collect::<Result<_>>()?;
        Ok((outputs, block))
    });
    cx.site = site;
    cx.budget.start_share(MAX_NODE_STEPS);
    outcome
}

/// The value that a subgraph or a function gives its node for one output.
fn returned(cx: &Context, state: &mut State, id: ValueId) -> Result<Value> {
    let Some(slot) = state.read(cx, id)?.cloned() else { return Ok(Value::unknown("no node writes it")) };
    if state.graph.value(slot.recorded).is_declared {
        return Ok(Value::unknown("it rests on a shape that a subgraph declares"));
    }
    Ok(slot.value)
}
