//! Another order in which a block's nodes may run.

use foldhash::{HashMap, HashMapExt};

use super::structure::Block;

enum Visit {
    Enter(usize),
    Leave(usize),
}

/// The indices of the nodes, in the order of a depth-first search back from those whose outputs no node reads. Among
/// a node's producers, and among those last nodes, the one that the block lists later runs first.
pub(crate) fn depth_first_order(block: &Block) -> Vec<usize> {
    let mut writers = HashMap::with_capacity(block.nodes.len());
    let mut producers = Vec::new();
    // The producers of node `index` are `producers[starts[index]..starts[index + 1]]`.
    let mut starts = vec![0];
    let mut is_read = vec![false; block.nodes.len()];
    for (index, node) in block.nodes.iter().enumerate() {
        let start = producers.len();
        producers.extend(node.inputs.iter().filter_map(|input| writers.get(input).copied()));
        producers[start..].sort_unstable();
        producers[start..].iter().for_each(|&producer: &usize| is_read[producer] = true);
        starts.push(producers.len());
        writers.extend(node.outputs.iter().map(|&output| (output, index)));
    }

    let mut order = Vec::with_capacity(block.nodes.len());
    let mut is_entered = vec![false; block.nodes.len()];
    let mut stack: Vec<_> = (0..block.nodes.len()).filter(|&index| !is_read[index]).map(Visit::Enter).collect();
    while let Some(visit) = stack.pop() {
        match visit {
            Visit::Leave(index) => order.push(index),
            Visit::Enter(index) if is_entered[index] => {}
            Visit::Enter(index) => {
                is_entered[index] = true;
                stack.push(Visit::Leave(index));
                stack.extend(producers[starts[index]..starts[index + 1]].iter().copied().map(Visit::Enter));
            }
        }
    }
    order
}
