//! A whole graph's answer: its signature, its values, its weights and its peak.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::allowance::Allowance;
use super::element::is_index;
use super::interface::{DeclaredPort, Interface, Knowledge};
use super::labels::Labels;
use super::model::{Model, Node, Type};
use super::outputs::{Naming, Outputs};
use super::state::{Slot, State};
use super::statement::Statement;
use super::timeline::{Storage, Timeline};
use super::value::{Contents, Sequence, Tensor, Value};
use super::weights::Weights;
use super::{order, peak, profile, walk};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::{BASE_GRAPH_STEPS, GRAPH_STEPS_PER_NODE};
use crate::engine::signature::Signature;
use crate::engine::symbolic::{Condition, Name, Point, Size, is_anonymous};
use crate::engine::tensor::{Dims, Dtype, Quantity};
use crate::engine::wording::{joined, listed, quoted};

/// What an analysis gives beyond the signature and the totals.
#[derive(Clone, Copy, Default)]
pub(crate) struct Details {
    pub values: bool,
    pub memory: bool,
}

pub(crate) struct Analysis<'a> {
    pub signature: Signature,
    /// The outputs of the main graph's nodes, in order.
    pub values: Vec<NamedValue<'a>>,
    pub weight_nbytes: Quantity,
    pub peak_nbytes: Quantity,
    pub memory: Option<Memory<'a>>,
    /// Each label that is no valid name, with its symbol.
    pub renamed: Vec<(String, Name)>,
    pub warnings: Vec<String>,
}

pub(crate) struct NamedValue<'a> {
    pub name: &'a str,
    /// Empty for an input.
    pub op: &'a str,
    /// Its dtype and shape, or why it is not a tensor of known rank.
    pub tensor: std::result::Result<(Dtype, Rc<[Size]>), Rc<str>>,
}

/// Live bytes at one choice of sizes.
pub(crate) struct Memory<'a> {
    pub sizes: Point,
    /// At each node.
    pub live_nbytes: Vec<i64>,
    /// The node at the peak: its index, its name and its op.
    pub peak: (usize, &'a str, &'a str),
    /// What is live there with its bytes, the largest first.
    pub at_peak: Vec<(NamedValue<'a>, i64)>,
}

fn steps_for(model: &Model) -> u64 {
    let mut items = 0;
    model.visit_graphs(&mut |graph| items += graph.nodes.len() + graph.initializers.len() + graph.inputs.len());
    BASE_GRAPH_STEPS + GRAPH_STEPS_PER_NODE * items as u64
}

/// The signature that the file declares, for a graph that cannot be analysed.
pub(crate) fn declared<'a>(model: &Model<'a>, known: &Knowledge) -> Result<Analysis<'a>> {
    let budget = Budget::new(steps_for(model));
    let (interface, labels) = Interface::of(model, known, &budget)?;
    let (signature, unknown) = (interface.declared_signature(&budget)?, Quantity::UNKNOWN);
    let (renamed, warnings) = remarks(&labels, &interface, &signature, &BTreeSet::new());
    Ok(Analysis {
        signature,
        values: Vec::new(),
        weight_nbytes: unknown.clone(),
        peak_nbytes: unknown,
        memory: None,
        renamed,
        warnings,
    })
}

/// It sorts the model's nodes if they are out of order.
pub(crate) fn analyze<'a>(model: &mut Model<'a>, known: &Knowledge, details: Details) -> Result<Analysis<'a>> {
    analyze_within(model, known, details, &Allowance::unlimited())
}

pub(crate) fn analyze_within<'a>(
    model: &mut Model<'a>,
    known: &Knowledge,
    details: Details,
    allowance: &Allowance,
) -> Result<Analysis<'a>> {
    allowance.hold(model.names.len() * size_of::<Slot>())?;
    order::sort(model)?;
    let (model, budget, weight_nbytes) = (&*model, allowance.budget(steps_for(model)), Weights::of(model).checked()?);
    let (interface, labels) = Interface::of(model, known, budget)?;
    let mut cx = Context::new(&interface.declarations, budget)?;
    labels.symbols.difference(&interface.input_symbols).for_each(|name| cx.facts.mark_derived(name.clone()));
    for (text, condition) in &interface.constraints {
        cx.constrain(condition.clone()).map_err(|error| error.within("constraint", text))?;
    }
    cx.find_conditions();
    let mut state = State::new(model, labels, interface.input_symbols.iter().cloned().collect(), allowance);
    let timeline = run(&mut cx, &mut state, &interface).map_err(|error| with_assumptions(&cx, error))?;
    check_declared_values(&cx, &mut state)?;

    let symbols = interface.input_symbols.clone();
    let mut outputs = Outputs { cx: &cx, state: &mut state, interface: &interface, naming: Naming::default(), symbols };
    let ports = interface.outputs.iter().map(|declared| outputs.port(declared)).collect::<Result<_>>()?;
    let Outputs { naming, symbols, .. } = outputs;
    let mut statement = Statement { cx: &cx, state: &state, interface: &interface, naming: &naming, symbols };
    let mut shower = Shower { cx: &cx, naming: &naming, shapes: HashMap::default() };
    let mut values = Vec::new();
    for node in model.graph.nodes.iter().filter(|_| details.values) {
        for (id, slot) in node.outputs.iter().filter_map(|&id| Some((id, state.slot(id)?))) {
            values.push(shower.named(model.name(id), node.op, &slot.value)?);
        }
    }
    // What the caller says of an output's named size bounds the sizes behind it.
    let named = naming.equalities()?;
    let bounded = cx.supposing(&named)?;
    let bounded = bounded.as_ref().unwrap_or(&cx);
    let stated = interface.constraints.iter().map(|(_, condition)| condition);
    let known = || Condition::all(stated.chain(cx.raw_findings().map(|finding| &finding.condition)).cloned());
    let memory =
        details.memory.then(|| memory(bounded, model, &interface, known(), &timeline, &mut shower)).transpose()?;
    statement.symbols.extend(shower.shapes.values().flat_map(|shape| shape.iter().flat_map(Size::symbols)));
    let (sums, peak_nbytes, warning) = peak_of(bounded, &state, &timeline, &naming)?;
    let (signature, related) = statement.signature(ports, sums)?;

    let (renamed, mut warnings) = remarks(&state.labels, &interface, &signature, &related);
    warnings.extend(state.warnings.into_messages().chain(warning));
    Ok(Analysis { signature, values, weight_nbytes, peak_nbytes, memory, renamed, warnings })
}

/// Walks the main graph from its inputs.
fn run<'m>(cx: &mut Context<'m>, state: &mut State<'m>, interface: &Interface) -> Result<Timeline> {
    let (graph, mut timeline) = (&state.model.graph, Timeline::default());
    walk::load_initializers(state, graph);
    for (index, input) in interface.inputs.iter().enumerate() {
        let value = input_value(cx, index, input, input.kind)?;
        let storage = if input.has_default { Storage::Constant } else { timeline.allocate(0, input.id, &value, 0) };
        timeline.keep(0, storage, graph.nodes.len());
        state.set(input.id, Some(walk::new_slot(value, storage)));
    }
    let mut timeline = walk::walk(cx, state, graph, timeline)?;
    // A file that only states an interface says nothing of its peak.
    for output in graph.outputs.iter().filter(|output| state.slot(output.id).is_none()) {
        timeline.allocate(0, output.id, &Value::unknown("no node writes it"), graph.nodes.len());
    }
    Ok(timeline)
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

/// A failure may be of the sizes that were assumed alone.
fn with_assumptions(cx: &Context, mut error: Error) -> Error {
    const MOST_SHOWN: usize = 8;
    let found: Vec<_> = cx.raw_findings().map(|finding| &finding.condition).collect();
    if !found.is_empty() && error.reason() != Reason::LimitExceeded {
        error.0.message += &format!(", given {}", joined(&found[found.len().saturating_sub(MOST_SHOWN)..]));
    }
    error
}

/// Warns of a rank or a number in `value_info` that the graph contradicts.
fn check_declared_values(cx: &Context, state: &mut State) -> Result<()> {
    for declared in &state.model.graph.value_info {
        let tensor = state.slot(declared.id).and_then(|slot| slot.value.tensor()).cloned();
        let (Some(tensor), Type::Tensor(_, Some(dims))) = (tensor, &declared.kind) else { continue };
        cx.budget.start_question();
        let mut agrees = dims.len() == tensor.rank();
        for (size, stated) in tensor.shape.iter().zip(dims).filter_map(|(size, dim)| Some((size, dim.value?))) {
            agrees &= stated < 0 || cx.simplify(size)?.as_int() == Some(stated);
        }
        if !agrees {
            let (name, shape) = (quoted(state.model.name(declared.id)), listed(&tensor.shape));
            let message = || format!("the shape that the file declares for {name} is stale: the graph gives {shape}");
            state.warnings.add("stale value", message);
        }
    }
    Ok(())
}

/// Turns values into what the caller sees. Most of a graph's values share a few shapes.
struct Shower<'s> {
    cx: &'s Context<'s>,
    naming: &'s Naming,
    shapes: HashMap<Dims, Rc<[Size]>>,
}

impl Shower<'_> {
    fn named<'a>(&mut self, name: &'a str, op: &'a str, value: &Value) -> Result<NamedValue<'a>> {
        let tensor = match value.as_tensor() {
            Ok(tensor) => Ok((tensor.dtype, self.shape(&tensor.shape)?)),
            Err(reason) => Err(reason),
        };
        Ok(NamedValue { name, op, tensor })
    }

    fn shape(&mut self, shape: &Dims) -> Result<Rc<[Size]>> {
        if let Some(shown) = self.shapes.get(shape) {
            return Ok(shown.clone());
        }
        self.cx.budget.start_question();
        let shown: Rc<[Size]> = shape.iter().map(|size| self.naming.shown(self.cx, size)).collect::<Result<_>>()?;
        self.shapes.insert(shape.clone(), shown.clone());
        Ok(shown)
    }
}

fn memory<'a>(
    cx: &Context,
    model: &Model<'a>,
    interface: &Interface,
    known: Condition,
    timeline: &Timeline,
    shower: &mut Shower,
) -> Result<Memory<'a>> {
    cx.budget.start_question();
    let leading = interface.inputs.iter().filter_map(|input| input.shape.as_ref().filter(|shape| shape.len() > 1));
    let batches = leading.filter_map(|shape| shape[0].as_symbol().cloned()).collect();
    let profile = profile::profile(cx, timeline, profile::usual_sizes(cx, known, &interface.input_symbols, &batches)?)?;
    let node = model.graph.nodes.get(profile.peak_step);
    let writers: HashMap<_, _> =
        model.graph.nodes.iter().flat_map(|node| node.outputs.iter().map(|id| (id, node.op))).collect();
    let named = |(id, value, nbytes): &(_, Value, i64)| {
        Ok((shower.named(model.name(*id), writers.get(id).unwrap_or(&""), value)?, *nbytes))
    };
    Ok(Memory {
        at_peak: profile.at_peak.iter().map(named).collect::<Result<_>>()?,
        peak: (
            profile.peak_step,
            node.map_or("", |node| node.label(&model.names)),
            node.map_or("", |node: &Node| node.op),
        ),
        sizes: profile.sizes,
        live_nbytes: profile.live_nbytes,
    })
}

/// The sums for the signature, their largest, and any warning about them.
fn peak_of(
    cx: &Context,
    state: &State,
    timeline: &Timeline,
    naming: &Naming,
) -> Result<(Vec<Size>, Quantity, Option<String>)> {
    let is_on_data = cx.scope.keys().any(|name| is_anonymous(name) && !state.input_symbols.contains(name));
    let peak = match peak::peak(cx, timeline, is_on_data) {
        Ok(peak) => peak,
        Err(error) if cx.budget.is_spent_for_good() => return Err(error),
        Err(error) => return Ok((Vec::new(), Quantity::UNKNOWN, Some(format!("the peak is not known: {error}")))),
    };
    cx.budget.start_question();
    let sums = peak.sums.iter().map(|sum| naming.renamed(cx, sum)).collect::<Result<Vec<_>>>()?;
    let exact = Size::largest_of(sums.clone());
    let warning = peak.is_loose.then(|| "the peak is only an upper bound, since too many nodes may have it".into());
    Ok((
        sums,
        exact.as_ref().and_then(Size::as_int).map_or(Quantity { exact, bounds: peak.bounds }, Into::into),
        warning,
    ))
}

/// The renamings that the signature shows, and warnings about its labels. `related` has the symbols with a bound.
fn remarks(
    labels: &Labels,
    interface: &Interface,
    signature: &Signature,
    related: &BTreeSet<Name>,
) -> (Vec<(String, Name)>, Vec<String>) {
    const SHOWN: usize = 8;
    let renamed = labels.renamed.iter().filter(|(_, symbol)| signature.scope.contains_key(symbol));
    let is_shown = |text: &&&str| renamed.clone().any(|(label, _)| label == *text);
    let cause = "exporters put this label on masks whose length is the past plus the new tokens";
    let mut warnings: Vec<_> =
        labels.not_enforced.iter().filter(is_shown).map(|text| format!("`{text}` is not enforced: {cause}")).collect();

    let in_outputs: BTreeSet<&Name> =
        signature.outputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.symbols()).collect();
    let is_free = |name: &&Name| {
        !interface.input_symbols.contains(*name) && !related.contains(*name) && signature.scope[*name].max.is_none()
    };
    let free: Vec<_> = in_outputs.into_iter().filter(is_free).collect();
    // One warning for all, since a decoder can have hundreds of outputs with unnamed sizes.
    if let Some(first) = free.first() {
        let shown = joined(free.iter().take(SHOWN).map(|name| format!("`{name}`")));
        let rest = if free.len() > SHOWN { format!(" and {} more", free.len() - SHOWN) } else { String::new() };
        warnings.push(format!(
            "only outputs have {shown}{rest}, so output bytes have no bound; state bounds like --symbol '{first}<=N'"
        ));
    }
    (renamed.map(|(label, symbol)| ((*label).into(), symbol.clone())).collect(), warnings)
}
