//! A whole graph's answer: its signature, its values, its weights and its peak.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::allowance::Allowance;
use super::attempt::{Attempt, Start};
use super::interface::Interface;
use super::labels::Labels;
use super::model::{Model, Node, Type};
use super::outputs::{Naming, Outputs};
use super::state::{Slot, State};
use super::statement::Statement;
use super::timeline::Timeline;
use super::unbounded::{Unbounded, unbounded};
use super::value::Value;
use super::weights::Weights;
use super::{order, peak, profile, unchecked};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::{BASE_GRAPH_STEPS, GRAPH_STEPS_PER_NODE};
use crate::engine::signature::{Overrides, Signature, Unchecked};
use crate::engine::size::sizes_bytes;
use crate::engine::symbolic::{Condition, Name, Point, Size, is_anonymous};
use crate::engine::tensor::{Dims, Dtype, Quantity};
use crate::engine::wording::{counted, joined, listed, quoted};

/// What an analysis gives beyond the signature and the totals.
#[derive(Clone, Copy, Default)]
pub(crate) struct Details {
    pub values: bool,
    pub memory: bool,
    /// Whether a node that cannot run ends the list of values, and is no error.
    pub stops_at_failure: bool,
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
    pub diagnostics: Vec<Diagnostic>,
    pub unbounded: Vec<Unbounded>,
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
    /// Whether some value has no bound on its size, so that the true counts may be higher.
    pub is_lower_bound: bool,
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

/// The signature that the file declares, for a graph whose analysis ends in this error.
pub(crate) fn declared<'a>(model: &Model<'a>, overrides: &Overrides, failure: &Error) -> Result<Analysis<'a>> {
    let budget = Budget::new(steps_for(model));
    let (interface, labels) = Interface::of(model, overrides, &budget)?;
    let everything = Unchecked::new("", "", format!("the graph cannot be analysed: {failure}"));
    let signature = interface.declared_signature(everything, &budget)?;
    let unknown = Quantity::UNKNOWN;
    let (renamed, diagnostics) = remarks(&labels, &interface, &signature, &BTreeSet::new(), &[]);
    Ok(Analysis {
        signature,
        values: Vec::new(),
        weight_nbytes: unknown.clone(),
        peak_nbytes: unknown,
        memory: None,
        renamed,
        diagnostics,
        unbounded: Vec::new(),
    })
}

/// It sorts the model's nodes if they are out of order.
pub(crate) fn analyze<'a>(model: &mut Model<'a>, overrides: &Overrides, details: Details) -> Result<Analysis<'a>> {
    analyze_within(model, overrides, details, &Allowance::unlimited())
}

pub(crate) fn analyze_within<'a>(
    model: &mut Model<'a>,
    overrides: &Overrides,
    details: Details,
    allowance: &Allowance,
) -> Result<Analysis<'a>> {
    allowance.hold(model.names.len() * size_of::<Slot>())?;
    order::sort(model)?;
    let (model, budget, weight_nbytes) = (&*model, allowance.budget(steps_for(model)), Weights::of(model).checked()?);
    let (interface, labels) = Interface::of(model, overrides, budget)?;
    let Attempt { cx, mut state, timeline } =
        Start { model, interface: &interface, labels, budget, allowance }.best_attempt()?;
    let timeline = match timeline {
        Err(failure) if details.stops_at_failure && failure.reason() != Reason::LimitExceeded => {
            let values = Shower::new(&cx, &Naming::default()).values(model, &state)?;
            budget.start_question();
            return Ok(Analysis { values, weight_nbytes, ..declared(model, overrides, &failure)? });
        }
        timeline => timeline?,
    };
    check_declared_values(&cx, &mut state)?;

    let symbols = interface.input_symbols.clone();
    let mut outputs = Outputs { cx: &cx, state: &mut state, interface: &interface, naming: Naming::default(), symbols };
    let ports = interface.outputs.iter().map(|declared| outputs.port(declared)).collect::<Result<_>>()?;
    let Outputs { naming, symbols, .. } = outputs;
    let unchecked = unchecked::remaining(&cx, &mut state)?;
    let mut statement = Statement { cx: &cx, state: &state, interface: &interface, naming: &naming, symbols };
    let mut shower = Shower::new(&cx, &naming);
    let values = if details.values { shower.values(model, &state)? } else { Vec::new() };
    // What the caller says of an output's named size bounds the sizes behind it.
    let named = naming.equalities()?.and(interface.bounds_on_data(&cx.scope)?);
    cx.budget.start_question();
    let bounded = cx.supposing(&named)?;
    let bounded = bounded.as_ref().unwrap_or(&cx);
    let stated = interface.constraints.iter().map(|(_, condition)| condition);
    let known = || Condition::all(stated.chain(cx.raw_findings().map(|finding| &finding.condition)).cloned());
    let memory = details.memory.then(|| {
        let proved = bounded.supposing(&proved_limits(&unchecked))?;
        memory(proved.as_ref().unwrap_or(bounded), model, &interface, known(), &timeline, &mut shower)
    });
    let memory = budget.unless_too_hard(memory.transpose())?.flatten();
    statement.symbols.extend(shower.shapes.values().flat_map(|shape| shape.iter().flat_map(Size::symbols)));
    let (sums, peak_nbytes, warning) = peak_of(bounded, &state, &timeline, &naming)?;
    let (signature, ties) = statement.signature(ports, unchecked, sums)?;

    let unbounded = unbounded(&state, &naming, &signature, &ties);
    let (renamed, mut diagnostics) = remarks(&state.labels, &interface, &signature, &ties.bounded, &unbounded);
    // A peak with no bound is no upper bound, however its sums were merged.
    let in_peak: Vec<_> = unbounded.iter().filter(|size| size.is_in_peak).collect();
    let warning = in_peak.first().map(|first| no_bound_on_the_peak(first, in_peak.len() - 1)).or(warning);
    diagnostics.extend(state.diagnostics.into_list().chain(warning));
    Ok(Analysis { signature, values, weight_nbytes, peak_nbytes, memory, renamed, diagnostics, unbounded })
}

/// The limits, such as `seq <= 512`, past which the model is not known to run.
fn proved_limits(unchecked: &[Unchecked]) -> Condition {
    let is_limit = |unless: &&Condition| unless.is_inequality() && unless.evaluate(&|_| Some(1)) == Some(true);
    Condition::all(unchecked.iter().map(|entry| &entry.unless).filter(is_limit).cloned())
}

/// Warns of a rank or a number in `value_info` that the graph contradicts.
fn check_declared_values(cx: &Context, state: &mut State) -> Result<()> {
    for declared in &state.model.graph.value_info {
        let tensor = state.slot(declared.id).and_then(|slot| slot.value.tensor()).cloned();
        let (Some(tensor), Type::Tensor(_, Some(dims))) = (tensor, &declared.kind) else { continue };
        cx.budget.start_question();
        let mut agrees = dims.len() == tensor.rank();
        for (size, stated) in tensor.shape.iter().zip(dims).filter_map(|(size, dim)| Some((size, dim.value?))) {
            let simplified = cx.budget.unless_too_hard(cx.simplify(size))?;
            agrees &= stated < 0 || simplified.is_none_or(|size| size.as_int() == Some(stated));
        }
        if !agrees {
            let name = quoted(state.model.name(declared.id));
            let shape = listed(&tensor.shape);
            let message = || format!("the shape that the file declares for {name} is stale: the graph gives {shape}");
            let subject = state.model.name(declared.id);
            state.diagnostics.add("stale value", || Diagnostic::new(DiagnosticCode::StaleShape, subject, message()));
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

impl<'s> Shower<'s> {
    fn new(cx: &'s Context<'s>, naming: &'s Naming) -> Self {
        Self { cx, naming, shapes: HashMap::default() }
    }

    /// The outputs of the main graph's nodes, as far as the walk came.
    fn values<'a>(&mut self, model: &Model<'a>, state: &State) -> Result<Vec<NamedValue<'a>>> {
        let mut values = Vec::new();
        for node in &model.graph.nodes {
            for (id, slot) in node.outputs.iter().filter_map(|&id| Some((id, state.slot(id)?))) {
                values.push(self.named(model.name(id), node.op, &slot.value)?);
            }
        }
        Ok(values)
    }

    fn named<'a>(&mut self, name: &'a str, op: &'a str, value: &Value) -> Result<NamedValue<'a>> {
        let tensor = match value.as_tensor() {
            Ok(tensor) => match self.cx.budget.unless_too_hard(self.shape(&tensor.shape))? {
                Some(shape) => Ok((tensor.dtype, shape)),
                None => Err("its sizes take too many steps to work out".into()),
            },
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
        self.cx.budget.hold(size_of_val(shape) + sizes_bytes(shape) + sizes_bytes(&shown))?;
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
        is_lower_bound: profile.is_lower_bound,
    })
}

/// The sums for the signature, their largest, and any warning about them.
fn peak_of(
    cx: &Context,
    state: &State,
    timeline: &Timeline,
    naming: &Naming,
) -> Result<(Vec<Size>, Quantity, Option<Diagnostic>)> {
    let is_on_data = cx.scope.keys().any(|name| is_anonymous(name) && !state.input_symbols.contains(name));
    let peak = match peak::peak(cx, timeline, is_on_data) {
        Ok(peak) => peak,
        Err(error) if cx.budget.is_spent_for_good() => return Err(error),
        Err(error) => {
            return Ok((
                Vec::new(),
                Quantity::UNKNOWN,
                Some(Diagnostic::new(DiagnosticCode::UnknownPeak, "", format!("the peak is not known: {error}"))),
            ));
        }
    };
    cx.budget.start_question();
    let sums = peak.sums.iter().map(|sum| naming.renamed(cx, sum)).collect::<Result<Vec<_>>>()?;
    let exact = Size::largest_of(sums.clone());
    let warning = peak.is_loose.then(|| {
        Diagnostic::new(
            DiagnosticCode::LoosePeak,
            "",
            "the peak is only an upper bound, since too many nodes may have it",
        )
    });
    Ok((
        sums,
        exact.as_ref().and_then(Size::as_int).map_or(Quantity { exact, bounds: peak.bounds }, Into::into),
        warning,
    ))
}

fn no_bound_on_the_peak(first: &Unbounded, others: usize) -> Diagnostic {
    let others = if others == 0 { String::new() } else { format!(", and {}", counted(others, "later size")) };
    let message = format!(
        "the peak has no bound, since the data decides {first}{others}; state bounds like --symbol '{}<=N'",
        first.symbol
    );
    Diagnostic::new(DiagnosticCode::UnboundedPeak, &*first.symbol, message)
}

/// The renamings that the signature shows, and warnings about its labels. `related` has the symbols with a bound.
fn remarks(
    labels: &Labels,
    interface: &Interface,
    signature: &Signature,
    related: &BTreeSet<Name>,
    unbounded: &[Unbounded],
) -> (Vec<(String, Name)>, Vec<Diagnostic>) {
    const SHOWN: usize = 8;
    let renamed = labels.renamed.iter().filter(|(_, symbol)| signature.scope.contains_key(symbol));
    let is_shown = |text: &&&str| renamed.clone().any(|(label, _)| label == *text);
    let cause = "exporters put this label on masks whose length is the past plus the new tokens";
    let mut diagnostics: Vec<_> = labels
        .not_enforced
        .iter()
        .filter(is_shown)
        .map(|text| {
            Diagnostic::new(DiagnosticCode::LabelNotEnforced, *text, format!("`{text}` is not enforced: {cause}"))
        })
        .collect();

    let in_outputs: BTreeSet<&Name> =
        signature.outputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.symbols()).collect();
    let is_free = |name: &&Name| {
        !interface.input_symbols.contains(*name) && !related.contains(*name) && signature.scope[*name].max.is_none()
    };
    let free: Vec<_> = in_outputs.into_iter().filter(is_free).collect();
    // One warning for all, since a decoder can have hundreds of outputs with unnamed sizes.
    if let Some(first) = free.first() {
        let maker = |name: &Name| {
            unbounded.iter().find(|size| size.symbol == *name).map(|size| format!(" (from {})", size.maker))
        };
        let shown = joined(free.iter().take(SHOWN).map(|name| format!("`{name}`{}", maker(name).unwrap_or_default())));
        let rest = if free.len() > SHOWN { format!(" and {} more", free.len() - SHOWN) } else { String::new() };
        diagnostics.push(Diagnostic::new(DiagnosticCode::UnboundedOutput, first.to_string(), format!(
            "only outputs have {shown}{rest}, so output bytes have no bound; state bounds like --symbol '{first}<=N'"
        )));
    }
    (renamed.map(|(label, symbol)| ((*label).into(), symbol.clone())).collect(), diagnostics)
}
