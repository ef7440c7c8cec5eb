//! Which values the runtime's planner may see as alike.
//!
//! The planner keeps a freed buffer for a later value of the same shape, which takes more memory than freeing it. But it
//! compares shapes by their numbers and labels, and a size that has neither equals no other. So a value counts as named
//! unless ONNX's own inference is known to lose one of its sizes.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::engine::context::Context;
use crate::engine::graph::{Graph, Node, TensorTypeId, Type, ValueId};
use crate::engine::onnx::model::{Dimension, Model};
use crate::engine::symbolic::Size;

/// The labels that a file gives a value's dynamic sizes, without those of the graph's inputs. Tools make up a new label
/// wherever they lose track of a size, and so tell equal shapes apart.
pub(super) type InnerLabels<'m> = SmallVec<[&'m str; 2]>;

pub(super) struct Naming<'m> {
    /// By the value's name.
    declared: HashMap<&'m str, &'m [Dimension<'m>]>,
    input_labels: HashSet<&'m str>,
    /// Inference passes labels on and does no arithmetic, so only these sizes have one unless the file declares more.
    input_sizes: HashSet<Size>,
    /// A size of the value that has lost its label. For a list of sizes, it is one among its elements.
    lost: HashMap<ValueId, Size>,
    shapes: Shapes,
}

/// The shape of each type in its simplest form, since a value may have been recorded before its sizes were known equal.
struct Shapes(HashMap<TensorTypeId, Rc<[Size]>>);

impl Shapes {
    fn new(cx: &Context, graph: &Graph) -> Self {
        let mut shapes = HashMap::default();
        for (_, value) in graph.values() {
            let Type::Tensor(tensor) = value.kind else { continue };
            shapes.entry(tensor).or_insert_with(|| {
                let shape = &graph.types.get(tensor).shape;
                // A size that is too hard to simplify only differs from more others.
                shape.iter().map(|size| cx.simplify(size)).collect::<Result<_, _>>().unwrap_or_else(|_| shape.clone())
            });
        }
        Self(shapes)
    }

    fn of(&self, graph: &Graph, id: ValueId) -> &[Size] {
        let Type::Tensor(tensor) = graph.value(id).kind else { return &[] };
        self.0.get(&tensor).map_or(&[], |shape| shape)
    }
}

impl<'m> Naming<'m> {
    pub fn of(cx: &Context, model: &'m Model<'m>, graph: &Graph, inputs: &[ValueId]) -> Self {
        let mut declared = HashMap::default();
        model.visit_graphs(&mut |graph| {
            declared
                .extend(graph.value_info.iter().filter_map(|one| Some((model.name(one.id), one.kind.element()?.1?))));
        });
        let input_dims = model.graph.inputs.iter().filter_map(|input| input.kind.element()?.1).flatten();
        let shapes = Shapes::new(cx, graph);
        Self {
            declared,
            input_labels: input_dims.map(|dim| dim.label).collect(),
            input_sizes: inputs.iter().flat_map(|&input| shapes.of(graph, input)).cloned().collect(),
            lost: HashMap::default(),
            shapes,
        }
    }

    /// Notes which size of the node's outputs has no label. Nodes must come in an order in which they can run.
    pub fn follow(&mut self, graph: &Graph, node: &Node, is_constant: impl Fn(ValueId) -> bool) {
        // A computed shape may bring back the labels of the tensor that it was read from.
        let sources = match (node.op, &node.inputs[..]) {
            ("Reshape" | "Expand", [_, shape]) if !is_constant(*shape) => &node.inputs[1..],
            _ => &node.inputs[..],
        };
        for &output in &node.outputs {
            let shape = self.shapes.of(graph, output);
            let mut dynamic = shape.iter().filter(|size| size.as_int().is_none());
            let mut inherited = sources.iter().filter_map(|source| self.lost.get(source));
            let is_list_of_sizes = shape.len() <= 1 && dynamic.clone().next().is_none();
            // A declaration labels a value's sizes, but not the elements of a list of them.
            if !is_list_of_sizes && self.declared.contains_key(graph.value(output).name) {
                continue;
            }
            let lost = match (node.op, node.inputs.first()) {
                ("Range", _) => dynamic.next(),
                ("Slice", Some(&whole))
                    if let Some(cut) = dynamic.find(|size| !self.shapes.of(graph, whole).contains(size)) =>
                {
                    Some(cut)
                }
                _ => inherited.find(|size| is_list_of_sizes || shape.contains(size)),
            };
            if let Some(size) = lost.cloned() {
                self.lost.insert(output, size);
            }
        }
    }

    /// Whether the file declares a number or a label for each of the value's sizes, so that the runtime has them all.
    pub fn is_declared(&self, graph: &Graph, id: ValueId) -> bool {
        let dims = self.declared.get(graph.value(id).name);
        dims.is_some_and(|dims| dims.iter().all(|dim| dim.value.is_some() || !dim.label.is_empty()))
    }

    /// Values of one shape are alike if these are equal too. `None` if the value is like no other.
    pub fn labels(&self, graph: &Graph, id: ValueId) -> Option<InnerLabels<'m>> {
        let shape = self.shapes.of(graph, id);
        if let Some(dims) = self.declared.get(graph.value(id).name) {
            let dynamic = dims.iter().zip(shape).filter(|(_, size)| size.as_int().is_none());
            return Some(
                dynamic.map(|(dim, _)| dim.label).filter(|label| !self.input_labels.contains(label)).collect(),
            );
        }
        let had_label = |size: &Size| !self.declared.is_empty() || self.input_sizes.contains(size);
        let has_label = |size: &Size| had_label(size) && self.lost.get(&id) != Some(size);
        let is_named = shape.iter().all(|size| size.as_int().is_some() || has_label(size));
        is_named.then(InnerLabels::new)
    }
}
