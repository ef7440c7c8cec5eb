//! A whole graph's answer: its signature, its values, its weights and its peak.

use std::collections::BTreeSet;

use super::allowance::Allowance;
use super::attempt::{Attempt, Start};
use super::interface::Interface;
use super::listing::{Listing, Memory, NamedValue};
use super::model::Model;
use super::outputs::{Naming, Outputs};
use super::session::{Session, session};
use super::state::{Slot, State};
use super::statement::Statement;
use super::unbounded::{Unbounded, unbounded};
use super::weights::Weights;
use super::{loadable, order, remarks, unchecked};
use crate::engine::budget::Budget;
use crate::engine::context::{Context, Finding};
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::{self, Precision};
use crate::engine::limits::{BASE_GRAPH_STEPS, GRAPH_STEPS_PER_NODE};
use crate::engine::signature::{Limit, Overrides, Signature, Unchecked, proved_limits};
use crate::engine::symbolic::{Condition, Name, Size, is_anonymous};
use crate::engine::tensor::Quantity;

/// What an analysis gives beyond the signature and the totals.
#[derive(Clone, Copy, Default)]
pub(crate) struct Details {
    pub values: bool,
    pub memory: bool,
    /// Whether a node that cannot run ends the list of values, and is no error.
    pub stops_at_failure: bool,
}

pub(crate) struct Analysis {
    pub signature: Signature,
    /// The outputs of the main graph's nodes, in order.
    pub values: Vec<NamedValue>,
    pub weight_nbytes: Quantity,
    pub peak_nbytes: Quantity,
    /// What ONNX Runtime takes to load the model, beside its weights. The error says why the signature has no
    /// `working_nbytes`.
    pub loading_nbytes: std::result::Result<i64, String>,
    pub memory: Option<Memory>,
    /// Each label that is no valid name, with its symbol.
    pub renamed: Vec<(String, Name)>,
    pub diagnostics: Vec<Diagnostic>,
    pub unbounded: Vec<Unbounded>,
}

fn steps_for(model: &Model) -> u64 {
    let mut items = 0;
    model.visit_graphs(&mut |graph| items += graph.nodes.len() + graph.initializers.len() + graph.inputs.len());
    BASE_GRAPH_STEPS + GRAPH_STEPS_PER_NODE * items as u64
}

/// The signature that the file declares, for a graph whose analysis ends in this error.
pub(crate) fn declared(model: &Model, overrides: &Overrides, failure: &Error) -> Result<Analysis> {
    let budget = Budget::new(steps_for(model));
    let (interface, labels) = Interface::of(model, overrides, &budget)?;
    let everything = Unchecked::new("", "", format!("the graph cannot be analysed: {failure}"));
    let signature = interface.declared_signature(everything, &budget)?;
    let renamed = remarks::renamed_labels(&labels, &signature);
    let mut diagnostics = remarks::unenforced_labels(&labels, &renamed);
    diagnostics.extend(remarks::unbounded_outputs(&interface, &signature, &BTreeSet::new(), &[]));
    Ok(Analysis {
        signature,
        values: Vec::new(),
        weight_nbytes: Quantity::UNKNOWN,
        peak_nbytes: Quantity::UNKNOWN,
        loading_nbytes: Err("the graph cannot be analysed".into()),
        memory: None,
        renamed,
        diagnostics,
        unbounded: Vec::new(),
    })
}

#[cfg(test)]
pub(crate) fn analyze(model: &mut Model, overrides: &Overrides, details: Details) -> Result<Analysis> {
    analyze_within(model, overrides, details, &Allowance::unlimited())
}

/// Sorts the model's nodes if they are out of order.
pub(crate) fn analyze_within(
    model: &mut Model,
    overrides: &Overrides,
    details: Details,
    allowance: &Allowance,
) -> Result<Analysis> {
    allowance.hold(model.names.len() * size_of::<Slot>())?;
    order::sort(model)?;
    let model = &*model;
    let budget = allowance.budget(steps_for(model));
    let weight_nbytes = Weights::of(model).checked()?;
    let (interface, labels) = Interface::of(model, overrides, budget)?;
    let start = Start { model, interface: &interface, labels, budget, allowance };
    let Attempt { cx, state, outcome } = start.best_attempt()?;
    let analysis = match outcome {
        Ok(()) => conclude(&cx, state, &interface, details)?,
        Err(failure) if details.stops_at_failure && failure.reason() != Reason::LimitExceeded => {
            let values = Listing::new(&cx, &state.graph, &Naming::default()).values()?;
            Analysis { values, ..declared(model, overrides, &failure)? }
        }
        Err(failure) => return Err(failure),
    };
    Ok(Analysis { weight_nbytes, ..analysis })
}

/// The signature for the few requests that the overrides leave. If a node cannot run on them, that is no error: the
/// findings then end in one that never holds, and say what was assumed on the way to it.
pub(crate) fn analyze_case(model: &mut Model, overrides: &Overrides, allowance: &Allowance) -> Result<Signature> {
    allowance.hold(model.names.len() * size_of::<Slot>())?;
    order::sort(model)?;
    let model = &*model;
    let budget = allowance.budget(steps_for(model));
    let (interface, labels) = Interface::of(model, overrides, budget)?;
    let start = Start { model, interface: &interface, labels, budget, allowance };
    let Attempt { cx, state, outcome } = start.best_attempt()?;
    let Err(failure) = outcome else { return Ok(conclude(&cx, state, &interface, Details::default())?.signature) };

    let (findings, on_data): (Vec<Finding>, Vec<_>) =
        cx.raw_findings().cloned().partition(|finding| finding.condition.symbols().is_subset(&interface.input_symbols));
    let names_a_node = !failure.details().subject.is_empty();
    let is_certain = names_a_node && failure.is_failure_of_the_program() && failure.reason() != Reason::Overflow;
    if !is_certain || on_data.iter().any(|finding| !finding.is_required) {
        return Err(failure);
    }
    let never = Finding {
        condition: false.into(),
        is_required: true,
        op: String::new(),
        node: failure.details().subject.clone(),
        line: 0,
        fails_at: Default::default(),
    };
    let mut spec = declared(model, overrides, &failure)?.signature.to_spec();
    spec.findings = findings.into_iter().chain([never]).collect();
    spec.resolve(&Budget::default())
}

/// The answer for a graph that was walked to its end, all but its weights.
fn conclude<'m>(cx: &Context, mut state: State<'m>, interface: &Interface<'m>, details: Details) -> Result<Analysis> {
    remarks::note_stale_values(cx, &mut state)?;
    // The pass has steps of its own, so that it takes none from the proofs.
    state.doubt_of_loading = loadable::doubt_about(state.model, &Budget::new(steps_for(state.model)));
    let symbols = interface.input_symbols.clone();
    let mut outputs = Outputs { cx, state: &mut state, interface, naming: Naming::default(), symbols };
    let ports = interface.outputs.iter().map(|declared| outputs.port(declared)).collect::<Result<_>>()?;
    let Outputs { naming, mut symbols, .. } = outputs;
    let unchecked = unchecked::remaining(cx, &mut state)?;

    let mut listing = Listing::new(cx, &state.graph, &naming);
    let values = if details.values { listing.values()? } else { Vec::new() };
    // An override that bounds an output's named size also bounds the sizes behind that name.
    let bounds_on_data = naming.equalities()?.and(interface.bounds_on_data(&cx.scope)?);
    cx.budget.start_question();
    let bounded = cx.supposing(&bounds_on_data)?;
    let bounded = bounded.as_ref().unwrap_or(cx);
    let mut memory = None;
    if details.memory {
        let stated = interface.constraints.iter().map(|(_, condition)| condition);
        let known = Condition::all(stated.chain(cx.raw_findings().map(|finding| &finding.condition)).cloned());
        let profile = proved_limits(&unchecked, true.into(), bounded.prover())
            .and_then(|limits| bounded.supposing(&Limit::all(&limits)))
            .and_then(|proved| listing.memory(proved.as_ref().unwrap_or(bounded), interface, known));
        memory = cx.budget.unless_too_hard(profile)?;
    }
    symbols.extend(listing.symbols());
    let peak = peak_of(bounded, &state, &naming)?;
    let (loading_nbytes, working_nbytes) = match session_of(bounded, &mut state, &naming, &peak) {
        Ok(session) => (Ok(session.loading_nbytes), session.working_nbytes),
        Err(error) if cx.budget.is_spent_for_good() => return Err(error),
        Err(error) => (Err(error.to_string()), Vec::new()),
    };
    let statement = Statement { cx, state: &state, interface, naming: &naming, symbols };
    let (signature, ties) = statement.signature(ports, unchecked, peak.sums, working_nbytes)?;

    let unbounded = unbounded(&state, &naming, &signature, &ties);
    let renamed = remarks::renamed_labels(&state.labels, &signature);
    let mut diagnostics = remarks::unenforced_labels(&state.labels, &renamed);
    diagnostics.extend(remarks::unbounded_outputs(interface, &signature, &ties.bounded, &unbounded));
    diagnostics.extend(state.diagnostics.into_list());
    // A peak with no bound is no upper bound, however its sums were merged.
    diagnostics.extend(remarks::unbounded_peak(&unbounded).or(peak.diagnostic));
    Ok(Analysis {
        signature,
        values,
        weight_nbytes: Quantity::UNKNOWN,
        peak_nbytes: peak.nbytes,
        loading_nbytes,
        memory,
        renamed,
        diagnostics,
        unbounded,
    })
}

/// The peak, under the names that the signature has for its symbols.
struct NamedPeak {
    sums: Vec<Size>,
    /// The largest of the sums.
    nbytes: Quantity,
    diagnostic: Option<Diagnostic>,
}

fn precision(cx: &Context, state: &State) -> Precision {
    let is_on_data = cx.scope.keys().any(|name| is_anonymous(name) && !state.input_symbols.contains(name));
    if is_on_data { Precision::Bound } else { Precision::Close }
}

/// The memory of a session, under the names that the signature has for its symbols.
fn session_of(cx: &Context, state: &mut State, naming: &Naming, peak: &NamedPeak) -> Result<Session> {
    if peak.sums.is_empty() {
        return Err(Error::argument("the graph has values whose size is unknown"));
    }
    cx.budget.start_question();
    let precision = precision(cx, state);
    let mut session = session(cx, state, precision)?;
    if let Some(doubt) = &state.doubt_of_loading {
        return Err(Error::argument(doubt.to_string()));
    }
    cx.budget.start_question();
    for sum in &mut session.working_nbytes {
        *sum = naming.renamed(cx, sum)?;
    }
    Ok(session)
}

fn peak_of(cx: &Context, state: &State, naming: &Naming) -> Result<NamedPeak> {
    let peak = match graph::peak(cx, &state.graph, precision(cx, state)) {
        Ok(peak) => peak,
        Err(error) if cx.budget.is_spent_for_good() => return Err(error),
        Err(error) => {
            let diagnostic =
                Diagnostic::new(DiagnosticCode::UnknownPeak, "", format!("the peak is not known: {error}"));
            return Ok(NamedPeak { sums: Vec::new(), nbytes: Quantity::UNKNOWN, diagnostic: Some(diagnostic) });
        }
    };
    cx.budget.start_question();
    let sums = peak.sums.iter().map(|sum| naming.renamed(cx, sum)).collect::<Result<Vec<_>>>()?;
    let exact = Size::largest_of(sums.clone());
    let nbytes = match exact.as_ref().and_then(Size::as_int) {
        Some(number) => number.into(),
        None => Quantity { exact, bounds: peak.bounds },
    };
    let diagnostic = peak.is_loose.then(|| {
        let message = "the peak is only an upper bound, since too many nodes may have it";
        Diagnostic::new(DiagnosticCode::LoosePeak, "", message)
    });
    Ok(NamedPeak { sums, nbytes, diagnostic })
}
