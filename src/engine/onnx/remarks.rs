//! What a user should know of a finished analysis: labels that mislead, stale shapes, and sizes with no bound.

use std::collections::BTreeSet;

use super::interface::Interface;
use super::labels::Labels;
use super::model::{Dimension, Type};
use super::state::State;
use super::unbounded::Unbounded;
use crate::engine::context::Context;
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::Result;
use crate::engine::signature::Signature;
use crate::engine::symbolic::{Name, Size};
use crate::engine::wording::{counted, joined, listed, quoted};

/// The symbols that one message names.
const MOST_NAMED: usize = 8;

/// Each label that is no valid name, with its symbol, if the signature has that symbol.
pub(super) fn renamed_labels(labels: &Labels, signature: &Signature) -> Vec<(String, Name)> {
    let shown = labels.renamed.iter().filter(|(_, symbol)| signature.scope.contains_key(symbol));
    shown.map(|(label, symbol)| ((*label).into(), symbol.clone())).collect()
}

pub(super) fn unenforced_labels(labels: &Labels, renamed: &[(String, Name)]) -> Vec<Diagnostic> {
    let cause = "exporters put this label on masks whose length is the past plus the new tokens";
    let shown = labels.not_enforced.iter().filter(|&text| renamed.iter().any(|(label, _)| label == text));
    shown
        .map(|text| {
            Diagnostic::new(DiagnosticCode::LabelNotEnforced, *text, format!("`{text}` is not enforced: {cause}"))
        })
        .collect()
}

/// One diagnostic for all the outputs' sizes that are not `bounded`, since a decoder can have hundreds.
pub(super) fn unbounded_outputs(
    interface: &Interface,
    signature: &Signature,
    bounded: &BTreeSet<Name>,
    unbounded: &[Unbounded],
) -> Option<Diagnostic> {
    let in_outputs: BTreeSet<&Name> =
        signature.outputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.symbols()).collect();
    let is_free = |name: &&Name| {
        !interface.input_symbols.contains(*name) && !bounded.contains(*name) && signature.scope[*name].max.is_none()
    };
    let free: Vec<&Name> = in_outputs.into_iter().filter(is_free).collect();
    let first = free.first()?;
    let described = |name: &&Name| match unbounded.iter().find(|size| size.symbol == **name) {
        Some(size) => format!("`{name}` (from {})", size.maker),
        None => format!("`{name}`"),
    };
    let mut names = joined(free.iter().take(MOST_NAMED).map(described)).to_string();
    if free.len() > MOST_NAMED {
        names += &format!(" and {} more", free.len() - MOST_NAMED);
    }
    let message =
        format!("only outputs have {names}, so output bytes have no bound; state bounds like --symbol '{first}<=N'");
    Some(Diagnostic::new(DiagnosticCode::UnboundedOutput, first.to_string(), message))
}

pub(super) fn unbounded_peak(unbounded: &[Unbounded]) -> Option<Diagnostic> {
    let mut in_peak = unbounded.iter().filter(|size| size.is_in_peak);
    let first = in_peak.next()?;
    let others = match in_peak.count() {
        0 => String::new(),
        count => format!(", and {}", counted(count, "later size")),
    };
    let symbol = &first.symbol;
    let message = format!(
        "the peak has no bound, since the data decides {first}{others}; state bounds like --symbol '{symbol}<=N'"
    );
    Some(Diagnostic::new(DiagnosticCode::UnboundedPeak, symbol.to_string(), message))
}

/// Notes each rank or number in the file's `value_info` that the graph contradicts.
pub(super) fn note_stale_values(cx: &Context, state: &mut State) -> Result<()> {
    for declared in &state.model.graph.value_info {
        let tensor = state.slot(declared.id).and_then(|slot| slot.value.tensor()).cloned();
        let (Some(tensor), Type::Tensor(_, Some(dims))) = (tensor, &declared.kind) else { continue };
        if contradicts(cx, &tensor.shape, dims)? {
            let name = state.model.name(declared.id);
            state.diagnostics.add("stale value", || {
                let shape = listed(&tensor.shape);
                let message =
                    format!("the shape that the file declares for {} is stale: the graph gives {shape}", quoted(name));
                Diagnostic::new(DiagnosticCode::StaleShape, name, message)
            });
        }
    }
    Ok(())
}

fn contradicts(cx: &Context, shape: &[Size], declared: &[Dimension]) -> Result<bool> {
    for (size, dimension) in shape.iter().zip(declared) {
        let Some(stated @ 0..) = dimension.value else { continue };
        if size.as_int() == Some(stated) {
            continue;
        }
        cx.budget.start_question();
        if cx.budget.unless_too_hard(cx.simplify(size))?.is_some_and(|size| size.as_int() != Some(stated)) {
            return Ok(true);
        }
    }
    Ok(shape.len() != declared.len())
}
