//! ONNX: the initializers become tensors, and the graph's inputs and outputs the signature.

mod expression;
mod graph;
mod protobuf;
mod symbols;

use std::collections::BTreeSet;
use std::io::{Read, Seek};

use super::{Limits, Model, Note, Problem, invalid};
use crate::engine::{Budget, Declaration, Name, PortDraft, PortForm, SignatureDraft, Size, Source};
#[cfg(test)]
pub(super) use expression::translate;
use graph::ValueInfo;
use symbols::Symbols;

pub(super) fn read(file: impl Read + Seek, length: u64, limits: &Limits) -> Result<Model, Problem> {
    let mut graph = graph::read(file, length)?;
    // A graph may return one value twice, and runtimes give it once, by name.
    let mut returned = BTreeSet::new();
    graph.outputs.retain(|output| returned.insert(output.name.clone()));
    let mut symbols = Symbols::of(&graph)?;
    let (mut inputs, in_inputs) = draft_ports(&graph.inputs, &mut symbols)?;
    let (outputs, in_outputs) = draft_ports(&graph.outputs, &mut symbols)?;
    for (draft, input) in inputs.iter_mut().zip(&graph.inputs) {
        draft.is_optional = input.has_optional_type() || graph.model.tensors.contains_key(&input.name);
    }

    let Symbols { names, mut notes, .. } = symbols;
    // A mistyped limit must not pass for an enforced one.
    if let Some(Declaration { name, .. }) = limits.symbols.iter().find(|limit| !names.contains(&*limit.name)) {
        return invalid(match names.iter().min_by_key(|known| strsim::levenshtein(known, name)) {
            Some(nearest) => format!("the model has no symbol `{name}`; the nearest is `{nearest}`"),
            None => format!("the model has no symbol `{name}`: all of its sizes are numbers"),
        });
    }
    let has_max = |name: &Name| limits.symbols.iter().any(|limit| limit.name == *name && limit.max.is_some());
    let unbounded: Vec<_> = in_outputs.difference(&in_inputs).filter(|name| !has_max(name)).collect();
    notes.extend(unbounded_warning(&unbounded));

    // ONNX Runtime runs empty batches, so every symbol starts at 0.
    let from_zero = names.into_iter().map(|name| Declaration { name: name.into(), min: Some(0), max: None });
    let symbols = from_zero.chain(limits.symbols.iter().cloned()).collect();
    let draft = SignatureDraft { inputs, outputs, symbols, constraints: limits.constraints.clone() };
    Ok(Model { signature: Some(draft.build(&Budget::default())?), notes, ..graph.model })
}

/// One warning for all, since a decoder can have hundreds of outputs with unnamed sizes.
fn unbounded_warning(names: &[&Name]) -> Option<Note> {
    const SHOWN: usize = 8;
    let first = names.first()?;
    let shown = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let rest = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    Some(Note::Warning(format!(
        "only outputs have {shown}{rest}, so output bytes have no bound; state bounds like --symbol '{first}<=N'"
    )))
}

/// The ports, and the symbols in their sizes.
fn draft_ports<'a>(
    ports: &'a [ValueInfo],
    symbols: &mut Symbols<'a>,
) -> Result<(Vec<PortDraft<'static>>, BTreeSet<Name>), Problem> {
    let (mut drafts, mut used) = (Vec::new(), BTreeSet::new());
    for port in ports {
        let form = match (port.dtype()?, port.dims()) {
            (Some(dtype), Some(dims)) => {
                let sizes = dims.iter().enumerate().map(|(index, dim)| symbols.size(&port.name, index, dim));
                let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
                used.extend(sizes.iter().flat_map(Size::symbols));
                PortForm::Ranked(Source::shaped(dtype, sizes))
            }
            (dtype, _) => PortForm::Unranked(dtype),
        };
        drafts.push(PortDraft { name: port.name.clone(), is_optional: false, form });
    }
    Ok((drafts, used))
}
