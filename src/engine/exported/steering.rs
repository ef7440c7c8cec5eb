//! Whether the values of a program's float weights can decide if it runs, or what shapes it gives.

use super::schema::{Graph, Node, Program};
use crate::engine::{Dtype, Signature};

/// An op with a rule runs on any floats. So they matter only through an op with none, or once they have become an
/// integer, a truth value or a number that stands alone.
pub(crate) fn floats_can_steer(program: &Program, signature: &Signature) -> bool {
    let has_unknown_op = signature.unchecked.iter().any(|entry| entry.unless == false.into() && entry.values.is_none());
    has_unknown_op || converts_floats(&program.graph_module.graph)
}

fn converts_floats(graph: &Graph) -> bool {
    let dtype_of = |name: &str| graph.tensor_values.get(name).and_then(|tensor| tensor.dtype());
    let is_real = |dtype: Dtype| dtype.is_floating() || dtype.name().starts_with("complex");
    let converts = |node: &Node| {
        let reads_floats = node.tensors_read().any(|name| dtype_of(name).is_none_or(is_real));
        let writes_others = node.tensors_written().any(|name| !dtype_of(name).is_some_and(is_real))
            || node.outputs.iter().any(|output| output.scalars().next().is_some());
        reads_floats && writes_others && !matches!(node.op(), "sym_numel" | "sym_size")
    };
    graph.nodes.iter().any(|node| converts(node) || node.subgraphs().any(converts_floats))
}
