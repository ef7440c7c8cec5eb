//! The sizes that the data decides and nothing bounds, each with the node that makes it.

use std::collections::BTreeSet;

use super::data_sizes::DataSize;
use super::outputs::Naming;
use super::state::State;
use super::statement::Ties;
pub(crate) use crate::engine::graph::Unbounded;
use crate::engine::signature::Signature;
use crate::engine::symbolic::{Name, Size};
use crate::engine::wording::place;

/// The symbols that need a bound from the caller before all the signature's symbols have one, in the order of their
/// nodes.
pub(super) fn unbounded(
    state: &State,
    naming: &Naming,
    signature: &Signature,
    Ties { bounded, derived }: &Ties,
) -> Vec<Unbounded> {
    let shown = |name: &Name| naming.renamed.get(name).unwrap_or(name).clone();
    let mut in_peak: BTreeSet<Name> = signature.peak_nbytes.iter().flat_map(Size::symbols).collect();
    let mut found = Vec::new();
    for DataSize { name, site, most, .. } in state.data_sizes.in_order().iter().rev() {
        let is_in_peak = in_peak.contains(&shown(name));
        // If a bound was too hard to state, the signature has the symbol without it.
        let is_free = signature.scope.contains_key(&shown(name)) && !derived.contains(&shown(name));
        if let Some(most) = most
            && (!is_free || bounded.contains(&shown(name)))
        {
            // The size is bounded by older symbols, so the peak depends on them in its place.
            if is_in_peak {
                in_peak.extend(most.symbols().iter().map(shown));
            }
            continue;
        }
        let is_its_multiple = |size: &Size| size.as_linear().is_some_and(|(only, slope, _)| only == name && slope > 0);
        let output = naming.defined.iter().find(|(_, size)| is_its_multiple(size)).map(|(label, _)| label.clone());
        let symbol = output.unwrap_or_else(|| shown(name));
        if signature.scope.contains_key(&symbol) && !bounded.contains(&symbol) && !bounded.contains(&shown(name)) {
            found.extend(place(site.op, site.node).map(|maker| Unbounded { symbol, maker, is_in_peak }));
        }
    }
    found.reverse();
    found
}
