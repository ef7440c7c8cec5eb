//! What a session takes for itself and for the parts of a model's file, whichever of them run.

use crate::engine::graph::Block;
use crate::engine::onnx::model::{Attribute, Constant, Graph, Model};

/// A margin for the runtime's code, its tables of ops and its threads. They take about 10 MiB on two cores.
const RUNTIME_BYTES: i64 = 14 << 20;
/// A margin for a node with its kernel and its entries in the plan.
const NODE_BYTES: i64 = 4 << 10;
/// A margin for an initializer's entries in the session's tables.
const INITIALIZER_BYTES: i64 = 2 << 10;
/// A margin for the tables and the plan that each subgraph has of its own.
const SUBGRAPH_BYTES: i64 = 12 << 10;
/// A margin for one copy of a node as protobuf parses it.
const PARSED_NODE_BYTES: i64 = 512;
/// A subgraph is an attribute of its node. Loading copies a node's attributes, and then the subgraphs in them again.
/// So all that is in a subgraph has this many more copies for each level that it is down.
const COPIES_PER_LEVEL: i64 = 2;

/// The bytes beside one copy of the weights. `main` is the graph as it runs, with each call of a function written out.
pub(super) fn loaded_nbytes(model: &Model, main: &Block) -> i64 {
    let mut census = Census { nodes: 0, nbytes: RUNTIME_BYTES };
    census.add_graph(&model.graph, 0);
    model.functions.iter().for_each(|function| census.add_graph(&function.body, 0));
    census.nbytes.saturating_add(NODE_BYTES * census.nodes.max(nodes_in(main)))
}

fn nodes_in(block: &Block) -> i64 {
    block.nodes.iter().map(|node| 1 + node.subgraphs.iter().map(nodes_in).sum::<i64>()).sum()
}

struct Census {
    nodes: i64,
    /// All but what the nodes take. It saturates, since a file may claim any shape.
    nbytes: i64,
}

impl Census {
    fn add_graph(&mut self, graph: &Graph, depth: i64) {
        self.nodes += graph.nodes.len() as i64;
        self.add(INITIALIZER_BYTES * graph.initializers.len() as i64);
        if depth > 0 {
            self.add(SUBGRAPH_BYTES);
            self.add(parsed_nbytes(graph).saturating_mul(COPIES_PER_LEVEL * depth));
        }
        for subgraph in graph.nodes.iter().flat_map(|node| node.subgraphs()) {
            self.add_graph(subgraph, depth + 1);
        }
    }

    fn add(&mut self, nbytes: i64) {
        self.nbytes = self.nbytes.saturating_add(nbytes);
    }
}

/// One copy of a graph, without its subgraphs.
fn parsed_nbytes(graph: &Graph) -> i64 {
    let stored = |constant: &Constant| constant.numel().saturating_mul(constant.dtype.bits().unwrap_or(0).into()) / 8;
    let attributes = graph.nodes.iter().flat_map(|node| &node.attributes).map(|(_, attribute)| match attribute {
        Attribute::Tensor(constant) => stored(constant),
        Attribute::Ints(numbers) => size_of_val(&numbers[..]) as i64,
        Attribute::Floats(numbers) => size_of_val(&numbers[..]) as i64,
        _ => 0,
    });
    let initializers = graph.initializers.iter().map(|(_, constant)| stored(constant));
    attributes.chain(initializers).fold(PARSED_NODE_BYTES * graph.nodes.len() as i64, i64::saturating_add)
}
