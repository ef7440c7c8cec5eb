//! A block while it is rewritten, with the writer and the number of readers of each value.

use foldhash::{HashMap, HashMapExt, HashSet};
use smallvec::SmallVec;

use crate::engine::error::Result;
use crate::engine::graph::{Block, Graph, Node, Storage, Type, Value, ValueId};
use crate::engine::onnx::allowance::Allowance;
use crate::engine::onnx::state::Scalars;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::Size;
use crate::engine::tensor::Dtype;

/// The optimiser's passes that make new nodes, in the order that it runs them. A newer node has a higher number, and
/// so runs before its siblings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pass {
    /// The node is one of the file's.
    None,
    Gelu,
    LayerNorm,
    Quantized,
    IntegerToFloat,
    RmsNorm,
    Transpose,
    BiasGelu,
    FastGelu,
    QuickGelu,
    Scale,
}

pub(super) struct Draft<'d, 'm> {
    pub graph: &'d mut Graph<'m>,
    pub scalars: &'d Scalars,
    /// In an order in which they can run. One that was removed leaves a gap.
    nodes: Vec<Option<(Pass, Node<'m>)>>,
    writers: HashMap<ValueId, usize>,
    /// An output of the block has one reader more.
    readers: HashMap<ValueId, usize>,
}

impl<'d, 'm> Draft<'d, 'm> {
    /// Copies the nodes without their subgraphs, and drops those that change nothing.
    pub fn of(
        graph: &'d mut Graph<'m>,
        scalars: &'d Scalars,
        block: &Block<'m>,
        allowance: &Allowance,
    ) -> Result<Self> {
        let count = block.nodes.len();
        allowance.hold(3 * count * size_of::<Node>())?;
        let mut draft = Self {
            graph,
            scalars,
            nodes: Vec::with_capacity(count),
            writers: HashMap::with_capacity(count),
            readers: HashMap::with_capacity(count),
        };
        let returned: HashSet<_> = block.outputs.iter().copied().collect();
        let mut originals = HashMap::new();
        for node in &block.nodes {
            let inputs: SmallVec<_> = node.inputs.iter().map(|input| *originals.get(input).unwrap_or(input)).collect();
            if let ([input, ..], [output]) = (&inputs[..], &node.outputs[..])
                && !returned.contains(output)
                && draft.changes_nothing(node, *input, *output)
            {
                originals.insert(*output, *input);
                draft.nodes.push(None);
                continue;
            }
            draft.count_readers(&inputs);
            draft.writers.extend(node.outputs.iter().map(|&output| (output, draft.nodes.len())));
            let copy = Node { inputs, outputs: node.outputs.clone(), subgraphs: Vec::new(), ..*node };
            draft.nodes.push(Some((Pass::None, copy)));
        }
        draft.count_readers(&block.outputs);
        Ok(draft)
    }

    fn changes_nothing(&self, node: &Node, input: ValueId, output: ValueId) -> bool {
        if self.is_constant(input) || !node.subgraphs.is_empty() {
            return false;
        }
        match node.op {
            "Identity" => true,
            "Cast" => self.dtype(input).is_some() && self.dtype(input) == self.dtype(output),
            _ => false,
        }
    }

    fn count_readers(&mut self, values: &[ValueId]) {
        for &value in values {
            *self.readers.entry(value).or_default() += 1;
        }
    }

    pub fn add_subgraph(&mut self, place: usize, subgraph: Block<'m>) {
        if let Some((_, node)) = &mut self.nodes[place] {
            node.subgraphs.push(subgraph);
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The node at a place, unless it is gone or is a model's function under an op's name.
    pub fn node(&self, place: usize) -> Option<&Node<'m>> {
        self.nodes[place].as_ref().map(|(_, node)| node).filter(|node| node.subgraphs.is_empty())
    }

    /// The node that writes the value, with its place.
    pub fn writer(&self, value: ValueId) -> Option<(usize, &Node<'m>)> {
        let place = *self.writers.get(&value)?;
        Some((place, self.node(place)?))
    }

    pub fn readers(&self, value: ValueId) -> usize {
        self.readers.get(&value).copied().unwrap_or(0)
    }

    pub fn is_constant(&self, value: ValueId) -> bool {
        self.graph.value(value).storage == Storage::Constant
    }

    pub fn dtype(&self, value: ValueId) -> Option<Dtype> {
        let Type::Tensor(tensor) = self.graph.value(value).kind else { return None };
        Some(self.graph.types.get(tensor).dtype)
    }

    pub fn shape(&self, value: ValueId) -> Option<&[Size]> {
        let Type::Tensor(tensor) = self.graph.value(value).kind else { return None };
        Some(&self.graph.types.get(tensor).shape)
    }

    /// A value for a new node's scratch space.
    pub fn add_scratch(&mut self, tensors: &[Tensor]) -> ValueId {
        let types = tensors.iter().map(|tensor| self.graph.types.intern(tensor.dtype, &tensor.shape)).collect();
        self.graph.add_value(Value::new("", Type::Sequence(types), Storage::Own))
    }

    /// Makes the node at a place another op on other inputs, and removes the nodes that nothing reads any more.
    pub fn replace(&mut self, place: usize, pass: Pass, op: &'m str, inputs: &[ValueId], scratch: Option<ValueId>) {
        let Some((_, old)) = self.nodes[place].take() else { return };
        self.count_readers(inputs);
        let mut unread = old.inputs;
        self.nodes[place] = Some((pass, Node { op, inputs: inputs.into(), scratch, ..old }));
        while let Some(value) = unread.pop() {
            self.readers.entry(value).and_modify(|count| *count -= 1);
            if let Some((place, writer)) = self.writer(value)
                && writer.outputs.iter().all(|&output| self.readers(output) == 0)
                && let Some((_, writer)) = self.nodes[place].take()
            {
                unread.extend(writer.inputs);
            }
        }
    }

    /// In the order that the runtime numbers them.
    pub fn into_nodes(self) -> Vec<Node<'m>> {
        let (original, mut made): (Vec<_>, Vec<_>) =
            self.nodes.into_iter().flatten().partition(|(pass, _)| *pass == Pass::None);
        made.sort_by_key(|(pass, _)| *pass);
        original.into_iter().chain(made).map(|(_, node)| node).collect()
    }
}
