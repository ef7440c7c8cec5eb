//! When each buffer of a block is live. A step is the index of a node, and one more step stands for the block's end.

use foldhash::{HashMap, HashMapExt};

use super::structure::{Block, Graph, Storage, ValueId};
use super::types::TensorTypeId;

/// A buffer is live from the node that writes it to the last node that reads it or a view of it.
pub(super) struct Lifetime {
    pub owner: ValueId,
    /// `None` for an input of the block, which is live before any node runs.
    pub written_at: Option<usize>,
    pub last_step: usize,
}

impl Lifetime {
    pub fn first_step(&self) -> usize {
        self.written_at.unwrap_or(0)
    }

    /// The tensors whose bytes the buffer holds. `None` if nothing bounds them.
    pub fn tensors<'g>(&self, graph: &'g Graph) -> Option<&'g [TensorTypeId]> {
        let value = graph.value(self.owner);
        if value.is_declared { None } else { value.kind.tensors() }
    }
}

/// The buffers that the block owns, in the order that they are allocated. Its inputs and outputs are live to the end.
pub(super) fn lifetimes(graph: &Graph, block: &Block) -> Vec<Lifetime> {
    let end = block.nodes.len();
    let mut last_reads = HashMap::with_capacity(end);
    for (step, node) in block.nodes.iter().enumerate() {
        last_reads.extend(node.inputs.iter().filter_map(|&input| graph.owner(input)).map(|owner| (owner, step)));
    }
    last_reads.extend(block.outputs.iter().filter_map(|&output| graph.owner(output)).map(|owner| (owner, end)));

    let has_own_buffer = |id: &&ValueId| graph.value(**id).storage == Storage::Own;
    let mut lifetimes = Vec::new();
    for &owner in block.inputs.iter().filter(has_own_buffer) {
        lifetimes.push(Lifetime { owner, written_at: None, last_step: end });
    }
    for (step, node) in block.nodes.iter().enumerate() {
        for &owner in node.outputs.iter().filter(has_own_buffer) {
            let last_step = last_reads.get(&owner).copied().unwrap_or(step);
            lifetimes.push(Lifetime { owner, written_at: Some(step), last_step });
        }
    }
    lifetimes
}
