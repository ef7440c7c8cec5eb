//! The node that makes each size that the data decides.

use std::collections::BTreeSet;

use super::schema::{Argument, Graph};
use super::symbols::{Symbols, labels};
use crate::engine::graph::Unbounded;
use crate::engine::wording::place;
use crate::engine::{Name, Size};

/// Each symbol that no input has, in the order of the nodes whose results first have them.
pub(super) fn data_sizes(
    graph: &Graph,
    symbols: &Symbols,
    of_inputs: &BTreeSet<Name>,
    peak: &[Size],
) -> Vec<Unbounded> {
    let mut search = Search {
        symbols,
        in_peak: peak.iter().flat_map(Size::symbols).collect(),
        seen: of_inputs.clone(),
        found: Vec::new(),
    };
    search.graph(graph);
    search.found
}

struct Search<'s, 'a> {
    symbols: &'s Symbols<'a>,
    in_peak: BTreeSet<Name>,
    seen: BTreeSet<Name>,
    found: Vec<Unbounded>,
}

impl Search<'_, '_> {
    fn graph(&mut self, graph: &Graph) {
        for node in &graph.nodes {
            node.subgraphs().for_each(|subgraph| self.graph(subgraph));
            let tensors = node.tensors_written().filter_map(|name| graph.tensor_values.get(name));
            let sizes = tensors.flat_map(|tensor| &tensor.sizes).filter_map(|size| size.expression());
            let numbers = node.outputs.iter().flat_map(Argument::scalars).filter_map(|name| graph.expression_of(name));
            for symbol in sizes.chain(numbers).flat_map(labels).filter_map(|label| self.symbols.name_of(label)) {
                if self.seen.insert(symbol.clone())
                    && let Some(maker) = place(node.op(), node.label())
                {
                    self.found.push(Unbounded {
                        symbol: symbol.clone(),
                        maker,
                        is_in_peak: self.in_peak.contains(symbol),
                    });
                }
            }
        }
    }
}
