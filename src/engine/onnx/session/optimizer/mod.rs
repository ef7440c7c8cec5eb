//! What ONNX Runtime's optimiser makes of a graph, as far as that changes its large buffers.
//!
//! A rewrite is followed only where the runtime is sure to make it. One that hangs on what its shape inference knows,
//! or on an attribute that the one graph does not have, is left out, and its nodes count as they are.

mod draft;
mod patterns;
mod quantized;

use draft::Draft;

use crate::engine::error::Result;
use crate::engine::graph::{Block, Graph, in_depth_first_order};
use crate::engine::onnx::allowance::Allowance;
use crate::engine::onnx::state::Scalars;

/// The block after the rewrites, with its nodes in the order that the runtime runs them.
pub(super) fn optimized<'m>(
    graph: &mut Graph<'m>,
    scalars: &Scalars,
    block: &Block<'m>,
    allowance: &Allowance,
) -> Result<Block<'m>> {
    let mut draft = Draft::of(graph, scalars, block, allowance)?;
    for (node, original) in block.nodes.iter().enumerate() {
        for subgraph in &original.subgraphs {
            let subgraph = optimized(draft.graph, scalars, subgraph, allowance)?;
            draft.add_subgraph(node, subgraph);
        }
    }
    quantized::fuse(&mut draft);
    patterns::fuse(&mut draft);
    Ok(Block {
        inputs: block.inputs.clone(),
        nodes: in_depth_first_order(draft.into_nodes()),
        outputs: block.outputs.clone(),
        taken_if: block.taken_if.clone(),
        hands_over_outputs: false,
    })
}
