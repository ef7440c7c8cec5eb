//! Checks that every value is written once and before it is read, and sorts the nodes of a file that has them
//! in another order, as ONNX Runtime does.

use super::model::{Attribute, Graph, Model, Node, ValueId};
use crate::engine::error::{Error, Result};
use crate::engine::wording::quoted;

#[derive(Clone, Copy, PartialEq)]
enum Writer {
    /// An outer graph, or nothing.
    Elsewhere,
    InputOrInitializer,
    Node(u32),
}

struct Sorter<'m, 'a> {
    names: &'m [&'a str],
    /// The writer of each value, by its id, within the graph that is being sorted.
    writers: Vec<Writer>,
}

pub(super) fn sort(model: &mut Model) -> Result<()> {
    let mut sorter = Sorter { names: &model.names, writers: vec![Writer::Elsewhere; model.names.len()] };
    for graph in model.functions.iter_mut().map(|function| &mut function.body).chain([&mut model.graph]) {
        let outer = sorter.sort(graph)?;
        let read = |node: &Node| node.reads().find(|id| outer.binary_search(id).is_ok());
        if let Some((node, id)) = graph.nodes.iter().find_map(|node| Some((node, read(node)?))) {
            let name = quoted(sorter.names[id.index()]);
            return Err(sorter.refuse(node, &format!("reads {name}, which is no input, initializer or node's output")));
        }
    }
    Ok(())
}

impl Sorter<'_, '_> {
    fn refuse(&self, node: &Node, fault: &str) -> Error {
        let label = node.label(self.names);
        Error::field(label, format!("node {} ({}) {fault}", quoted(label), node.op.escape_debug()))
    }

    /// Sorts a graph and those inside it. Returns the values that it takes from outside, in ascending order.
    fn sort(&mut self, graph: &mut Graph) -> Result<Vec<ValueId>> {
        for node in &mut graph.nodes {
            let mut captures = Vec::new();
            for (_, attribute) in &mut node.attributes {
                if let Attribute::Graph(inner) = attribute {
                    captures.extend(self.sort(inner)?);
                }
            }
            node.captures = captures.into();
        }
        let given = graph.inputs.iter().map(|input| input.id).chain(graph.initializers.iter().map(|(id, _)| *id));
        let given: Vec<_> = given.collect();
        given.iter().for_each(|id| self.writers[id.index()] = Writer::InputOrInitializer);
        for (index, node) in (0..).zip(&graph.nodes) {
            for id in node.outputs.iter().filter(|&&id| id != ValueId::ABSENT) {
                if std::mem::replace(&mut self.writers[id.index()], Writer::Node(index)) != Writer::Elsewhere {
                    let name = quoted(self.names[id.index()]);
                    return Err(self.refuse(node, &format!("writes {name}, which has a value already")));
                }
            }
        }
        let read = graph.nodes.iter().flat_map(Node::reads).chain(graph.outputs.iter().map(|output| output.id));
        let mut outer: Vec<_> = read.filter(|id| self.writers[id.index()] == Writer::Elsewhere).collect();
        outer.sort_unstable();
        outer.dedup();

        let is_early = |(index, node)| self.sources(node).any(|source| source >= index);
        if graph.nodes.iter().enumerate().any(is_early) {
            let order = self.dependency_order(&graph.nodes)?;
            graph.nodes = order.into_iter().map(|index| std::mem::take(&mut graph.nodes[index])).collect();
        }
        for id in given.iter().chain(graph.nodes.iter().flat_map(|node| &node.outputs)) {
            self.writers[id.index()] = Writer::Elsewhere;
        }
        Ok(outer)
    }

    /// The nodes of this graph whose outputs the node reads.
    fn sources(&self, node: &Node) -> impl Iterator<Item = usize> {
        node.reads().filter_map(|id| match self.writers[id.index()] {
            Writer::Node(index) => Some(index as usize),
            _ => None,
        })
    }

    /// The file's order, except that a node is moved up to just before the first node that needs it. The search is
    /// depth first, with a stack of its own so that a long chain cannot overflow the call stack.
    fn dependency_order(&self, nodes: &[Node]) -> Result<Vec<usize>> {
        let mut is_entered = vec![false; nodes.len()];
        let mut is_placed = vec![false; nodes.len()];
        let mut order = Vec::new();
        let mut path = Vec::new();
        for root in 0..nodes.len() {
            if !std::mem::replace(&mut is_entered[root], true) {
                path.push((root, self.sources(&nodes[root])));
            }
            while let Some((index, sources)) = path.last_mut() {
                match sources.find(|&source| !is_placed[source]) {
                    Some(source) if std::mem::replace(&mut is_entered[source], true) => {
                        return Err(self.refuse(&nodes[source], "is part of a cycle: it needs its own output"));
                    }
                    Some(source) => path.push((source, self.sources(&nodes[source]))),
                    None => {
                        is_placed[*index] = true;
                        order.push(*index);
                        path.pop();
                    }
                }
            }
        }
        Ok(order)
    }
}
