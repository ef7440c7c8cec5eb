//! An input's default, which takes its place in a request that leaves the input out.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::interface::{DeclaredPort, Interface};
use super::state::State;
use super::unchecked;
use super::value::Tensor;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::signature::Unchecked;
use crate::engine::symbolic::{Condition, Name, Size};
use crate::engine::wording::quoted;

/// A check supposes that a missing input suits its port. This leaves unchecked the sizes at which an input's default
/// does not, by its shape or by its values.
pub(super) fn note_misfits(cx: &Context, state: &mut State, interface: &Interface) -> Result<()> {
    if !interface.inputs.iter().any(|input| input.has_default) {
        return Ok(());
    }
    let stored: HashMap<_, _> = state.model.graph.initializers.iter().map(|(id, constant)| (*id, constant)).collect();
    let mut seen = BTreeSet::new();
    let mut shared = BTreeSet::new();
    for symbols in interface.inputs.iter().map(|input| input.symbols().collect::<BTreeSet<_>>()) {
        shared.extend(symbols.into_iter().filter(|name| !seen.insert(name.clone())));
    }
    let mut limits: HashMap<String, Vec<(Size, Size)>> = HashMap::default();
    for limit in state.unchecked.iter().flat_map(|entry| &entry.values) {
        limits.entry(limit.input.clone()).or_default().push((limit.min.clone(), limit.max.clone()));
    }
    for (index, input) in interface.inputs.iter().enumerate() {
        let Some(constant) = stored.get(&input.id) else { continue };
        cx.budget.start_question();
        let default = Tensor::stored(constant);
        let mut limits = limits.remove(input.name).unwrap_or_default();
        limits.extend(state.value_ranges.get(&index).map(|&(min, max)| (min.into(), max.into())));
        let unless = has_its_shape(&default, input, &shared)?.and(keeps_to(cx, &default, &limits)?);
        let cause = format!("the default of the input {} may not suit the other inputs", quoted(input.name));
        unchecked::note(cx, state, Unchecked { unless, ..Unchecked::new("", "", cause) })?;
    }
    Ok(())
}

/// The condition that the default has the port's shape. A symbol that no other input has needs no condition, since a
/// check leaves it open.
fn has_its_shape(default: &Tensor, port: &DeclaredPort, shared: &BTreeSet<Name>) -> Result<Condition> {
    let Some(shape) = &port.shape else { return Ok(true.into()) };
    let is_open = |size: &Size| size.as_symbol().is_some_and(|name| !shared.contains(name));
    let bound = shape.iter().zip(&default.shape).filter(|(size, _)| !is_open(size));
    let are_equal = Condition::try_all(bound.map(|(size, stored)| Condition::equal(size, stored)))?;
    Ok(are_equal.and((shape.len() == default.rank()).into()))
}

/// The condition that the default's elements are within each of the limits.
fn keeps_to(cx: &Context, default: &Tensor, limits: &[(Size, Size)]) -> Result<Condition> {
    if limits.is_empty() || default.shape.contains(&Size::ZERO) {
        return Ok(true.into());
    }
    let Some(span) = default.span(cx)? else { return Ok(false.into()) };
    let ends = limits.iter().flat_map(|(min, max)| [(&span.least, min), (max, &span.greatest)]);
    Condition::try_all(ends.map(|(high, low)| Condition::at_least(high, low)))
}
