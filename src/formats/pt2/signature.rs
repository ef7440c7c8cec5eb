//! An exported program's ports, conditions and peak, as one signature.

use std::collections::{BTreeSet, HashSet};

use super::conditions::{data_bounds, findings, index_ranges};
use super::peak::Peak;
use super::schema::{Graph, Program};
use super::symbols::Symbols;
use crate::engine::{Budget, Context, Dtype, PortForm, PortSpec, SignatureSpec, Size, TensorInput};
use crate::formats::error::{Problem, invalid};
use crate::formats::model::Model;

/// The steps of work for one program, which are a few seconds' worth.
const MAX_STEPS: u64 = 100_000_000;
/// Unread guards that get a warning each.
const SHOWN_GUARDS: usize = 8;

pub(super) fn add_to(model: &mut Model, program: &Program) -> Result<(), Problem> {
    let (graph, stated) = (&program.graph_module.graph, &program.graph_module.signature);
    let (symbols, budget) = (Symbols::of(program)?, Budget::new(MAX_STEPS));
    let cx = symbols.context(&budget);
    let given = || stated.input_specs.iter().filter_map(|spec| Some(&spec.user_input.as_ref()?.arg));
    let mut spec = SignatureSpec::default();

    let (ranges, mut input_symbols) = (index_ranges(graph), BTreeSet::new());
    for name in given().filter_map(|input| input.tensor()) {
        let (port, shape) = port(model, graph, name, &symbols, &cx)?;
        input_symbols.extend(shape.iter().flat_map(Size::symbols));
        spec.inputs.push(PortSpec { values: ranges.get(name).copied().unwrap_or_default(), ..port });
    }
    for name in given().filter_map(|input| input.integer_name()) {
        let size = graph.sym_int_values.get(name).and_then(|size| symbols.size(&cx, size));
        if let Some(symbol) = size.as_ref().and_then(Size::as_symbol) {
            model.warn(format!("the input `{name}` is an integer and no tensor; give it as the symbol {symbol}"));
            input_symbols.insert(symbol.clone());
        }
    }
    // A program may return one value twice.
    let (returned, mut seen) =
        (stated.output_specs.iter().filter_map(|spec| spec.user_output.as_ref()), HashSet::new());
    for output in returned.map(|output| &output.arg) {
        if let Some(name) = output.tensor().filter(|name| seen.insert(*name)) {
            spec.outputs.push(port(model, graph, name, &symbols, &cx)?.0);
        } else if let Some(name) = output.integer_name().filter(|name| seen.insert(*name)) {
            let scalar = TensorInput::shaped(Dtype::Int64, Vec::new());
            spec.outputs.push(PortSpec::new(name.into(), PortForm::Ranked(scalar)));
        }
    }

    let unread;
    (spec.findings, unread) = findings(program, &symbols, &cx, &input_symbols)?;
    let has_assumptions = spec.findings.iter().any(|finding| !finding.is_required);
    spec.outputs.iter_mut().for_each(|port| port.is_inferred = has_assumptions);
    for guard in unread.iter().take(SHOWN_GUARDS) {
        model.warn(format!(
            "this guard cannot be read, so it is not enforced: {}",
            guard.chars().take(200).collect::<String>()
        ));
    }
    if unread.len() > SHOWN_GUARDS {
        model.warn(format!("{} more guards cannot be read", unread.len() - SHOWN_GUARDS));
    }
    spec.constraints = data_bounds(graph, &symbols, &cx, &input_symbols);
    match (Peak { symbols: &symbols, cx: &cx }).of(graph, given().filter_map(|input| input.tensor())) {
        Some(candidates) => spec.peak_nbytes = candidates,
        None => model.warn("the peak of activations is not known: a size cannot be read, or their sum is too long"),
    }
    spec.symbols = symbols.scope.iter().map(|(name, range)| range.declaration(name.clone())).collect();
    model.signature = Some(spec.build(&Budget::default())?);
    Ok(())
}

/// The port and its sizes. One with a size that cannot be read has any shape.
fn port<'a>(
    model: &mut Model,
    graph: &'a Graph,
    name: &str,
    symbols: &Symbols<'a>,
    cx: &Context,
) -> Result<(PortSpec<'static>, Vec<Size>), Problem> {
    let Some(tensor) = graph.tensor_values.get(name) else {
        return invalid(format!("the program does not describe its tensor `{name}`"));
    };
    cx.budget.start_question();
    let (form, shape) = match (tensor.dtype(), symbols.shape(cx, tensor)) {
        (Some(dtype), Some(shape)) => (PortForm::Ranked(TensorInput::shaped(dtype, shape.clone())), shape),
        (dtype, _) => {
            model.warn(format!("the dtype or a size of `{name}` cannot be read, so it may have any shape"));
            (PortForm::Unranked(dtype), Vec::new())
        }
    };
    Ok((PortSpec::new(name.into(), form), shape))
}
