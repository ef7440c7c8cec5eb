//! An exported program's ports, conditions and peak, as one signature.

use std::collections::{BTreeSet, HashSet};

use super::guards;
use super::ledger::Ledger;
use super::peak::Peak;
use super::schema::{Graph, Program};
use super::symbols::Symbols;
use super::tables::Tables;
use super::walk::Walk;
use crate::engine::error::{Error, Result};
use crate::engine::name_after;
use crate::engine::{
    Budget, Context, Dtype, PortForm, PortSpec, Range, SignatureSpec, Size, TensorInput, Unchecked, folded, quoted,
};
use crate::engine::{Diagnostic, DiagnosticCode, Signature};

/// The steps of work for one program, which are a few seconds' worth.
const MAX_STEPS: u64 = 100_000_000;

pub(crate) struct Analysis {
    pub signature: Signature,
    pub diagnostics: Vec<Diagnostic>,
}

/// `enforces_guards` says whether the module that PyTorch loads from the file checks the program's guards.
pub(crate) fn analyze(program: &Program, mut tables: Tables, enforces_guards: bool) -> Result<Analysis> {
    let mut diagnostics = Vec::new();
    let graph = &program.graph_module.graph;
    let stated = &program.graph_module.signature;
    let symbols = Symbols::of(program)?;
    let budget = Budget::new(MAX_STEPS);
    let cx = symbols.context(&budget);
    let given = || stated.input_specs.iter().filter_map(|spec| Some(&spec.user_input.as_ref()?.arg));
    let mut spec = SignatureSpec::default();

    let mut input_symbols = BTreeSet::new();
    for name in given().filter_map(|input| input.tensor()) {
        let (port, shape) = port(&mut diagnostics, graph, name, &symbols, &cx)?;
        input_symbols.extend(shape.iter().flat_map(Size::symbols));
        spec.inputs.push(port);
    }
    for name in given().filter_map(|input| input.integer_name()) {
        let size = graph.sym_int_values.get(name).and_then(|size| symbols.size(&cx, size));
        if let Some(symbol) = size.as_ref().and_then(Size::as_symbol) {
            diagnostics.push(Diagnostic::new(
                DiagnosticCode::IntegerInput,
                name,
                format!("the input `{name}` is an integer and no tensor; give it as the symbol {symbol}"),
            ));
            input_symbols.insert(symbol.clone());
        }
    }
    // A program may return one value twice.
    let returned = stated.output_specs.iter().filter_map(|spec| spec.user_output.as_ref());
    let mut seen = HashSet::new();
    for output in returned.map(|output| &output.arg) {
        if let Some(name) = output.tensor().filter(|name| seen.insert(*name)) {
            spec.outputs.push(port(&mut diagnostics, graph, name, &symbols, &cx)?.0);
        } else if let Some(name) = output.integer_name().filter(|name| seen.insert(*name)) {
            let scalar = TensorInput::shaped(Dtype::Int64, Vec::new());
            spec.outputs.push(PortSpec::new(name.into(), PortForm::Ranked(scalar)));
        }
    }

    let run = |tables: &Tables| {
        let mut ledger = Ledger::new(&cx, &input_symbols);
        guards::note(program, &symbols, &cx, enforces_guards, &mut ledger);
        let mut walk = Walk::new(&symbols, &cx, ledger);
        (walk.program(&program.graph_module, tables), walk)
    };
    let (changed, mut walk) = run(&tables);
    // What a weight holds in the file is known only of the first call, if the program changes it.
    if tables.forget(changed.into_iter()) {
        walk = run(&tables).1;
    }
    let Walk { mut ledger, constraints, .. } = walk;
    (spec.findings, spec.constraints) = (ledger.findings(), constraints);
    let has_assumptions = spec.findings.iter().any(|finding| !finding.is_required);
    spec.outputs.iter_mut().for_each(|port| port.is_inferred = has_assumptions);
    for port in &mut spec.inputs {
        port.values = ledger.ranges.get(&port.name).copied().unwrap_or_default();
        if let PortForm::Unranked(_) = port.form {
            let cause = format!("the dtype or a size of the input {} could not be read", quoted(&port.name));
            ledger.unchecked.push(Unchecked::new("", "", cause));
        }
    }
    spec.unchecked = folded(std::mem::take(&mut ledger.unchecked));
    spec.assume_value_limits();

    let mut scope = symbols.scope.clone();
    let unknown = name_after("unknown_nbytes", "", |name| scope.contains_key(name));
    let peak = Peak { symbols: &symbols, reading: &cx, ledger: &ledger, unknown: Size::symbol(unknown.clone()) };
    match peak.of(graph, given().filter_map(|input| input.tensor())) {
        Some(candidates) => spec.peak_nbytes = candidates,
        None => diagnostics.push(Diagnostic::new(
            DiagnosticCode::UnknownPeak,
            "",
            "the peak of activations is not known: a size cannot be read, or their sum is too long",
        )),
    }
    if spec.peak_nbytes.iter().any(|sum| sum.symbols().contains(&unknown)) {
        scope.insert(unknown, Range::ANY);
    }
    spec.symbols = scope.iter().map(|(name, range)| range.declaration(name.clone())).collect();
    Ok(Analysis { signature: spec.build(&Budget::default())?, diagnostics })
}

/// The port and its sizes. One with a size that cannot be read has any shape.
fn port<'a>(
    diagnostics: &mut Vec<Diagnostic>,
    graph: &'a Graph,
    name: &str,
    symbols: &Symbols<'a>,
    cx: &Context,
) -> Result<(PortSpec<'static>, Vec<Size>)> {
    let Some(tensor) = graph.tensor_values.get(name) else {
        return Err(Error::argument(format!("the program does not describe its tensor `{name}`")));
    };
    cx.budget.start_question();
    let (form, shape) = match (tensor.dtype(), symbols.shape(cx, tensor)) {
        (Some(dtype), Some(shape)) => (PortForm::Ranked(TensorInput::shaped(dtype, shape.clone())), shape),
        (dtype, _) => {
            diagnostics.push(Diagnostic::new(
                DiagnosticCode::UnreadablePort,
                name,
                format!("the dtype or a size of `{name}` cannot be read, so it may have any shape"),
            ));
            (PortForm::Unranked(dtype), Vec::new())
        }
    };
    Ok((PortSpec::new(name.into(), form), shape))
}
