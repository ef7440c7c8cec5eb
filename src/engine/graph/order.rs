//! Another order in which a block's nodes may run.

use foldhash::{HashMap, HashMapExt};

use super::structure::Node;

enum Visit {
    Enter(usize),
    Leave(usize),
}

/// The nodes in the order of a depth-first search back from those whose outputs no node reads. Among a node's
/// producers, and among those last nodes, the one that is listed later runs first.
pub(crate) fn in_depth_first_order(nodes: Vec<Node>) -> Vec<Node> {
    let order = depth_first_order(&nodes);
    let mut nodes: Vec<_> = nodes.into_iter().map(Some).collect();
    order.into_iter().filter_map(|index| nodes[index].take()).collect()
}

fn depth_first_order(nodes: &[Node]) -> Vec<usize> {
    let mut writers = HashMap::with_capacity(nodes.len());
    for (index, node) in nodes.iter().enumerate() {
        writers.extend(node.outputs.iter().map(|&output| (output, index)));
    }
    let mut producers = Vec::new();
    // The producers of node `index` are `producers[starts[index]..starts[index + 1]]`.
    let mut starts = vec![0];
    let mut is_read = vec![false; nodes.len()];
    for node in nodes {
        let start = producers.len();
        producers.extend(node.inputs.iter().filter_map(|input| writers.get(input).copied()));
        producers[start..].sort_unstable();
        producers[start..].iter().for_each(|&producer: &usize| is_read[producer] = true);
        starts.push(producers.len());
    }

    let mut order = Vec::with_capacity(nodes.len());
    let mut is_entered = vec![false; nodes.len()];
    let mut stack: Vec<_> = (0..nodes.len()).filter(|&index| !is_read[index]).map(Visit::Enter).collect();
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
