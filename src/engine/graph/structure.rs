//! Nodes, values, the buffers that values share, and subgraphs under their conditions.

use smallvec::SmallVec;

use super::types::{TensorTypes, Type};
use crate::engine::symbolic::Condition;

/// One run of a model, at every input size at once. Its names are borrowed from the model.
#[derive(Default)]
pub(crate) struct Graph<'a> {
    pub main: Block<'a>,
    pub types: TensorTypes,
    /// The values of the main block and of every subgraph.
    values: Vec<Value<'a>>,
}

/// Nodes in the order that they run: the main graph, or one run of a subgraph.
#[derive(Default)]
pub(crate) struct Block<'a> {
    /// The caller holds these from the start to the end.
    pub inputs: Vec<ValueId>,
    pub nodes: Vec<Node<'a>>,
    pub outputs: Vec<ValueId>,
    /// The sizes at which a branch is taken. `None` if the block always runs, or if the data decides.
    pub taken_if: Option<Condition>,
    /// Whether a subgraph's outputs become those of its node, as in PyTorch. Otherwise the node allocates its outputs
    /// before the subgraph runs, as in ONNX Runtime.
    pub hands_over_outputs: bool,
}

#[derive(Default)]
pub(crate) struct Node<'a> {
    pub op: &'a str,
    pub name: &'a str,
    /// All that it reads, and all that its subgraphs read from outside them.
    pub inputs: SmallVec<[ValueId; 4]>,
    pub outputs: SmallVec<[ValueId; 4]>,
    /// They run one at a time, while the node's inputs are live.
    pub subgraphs: Vec<Block<'a>>,
    /// The space that its kernel takes while it runs. It is no activation, so only a model of a runtime counts it.
    pub scratch: Option<ValueId>,
}

/// Later values have greater ids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ValueId(u32);

impl ValueId {
    /// Its place among `Graph::values`.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) struct Value<'a> {
    pub name: &'a str,
    pub kind: Type,
    pub storage: Storage,
    /// Whether the type is only what the file declares. A declaration may be stale, so it bounds no memory.
    pub is_declared: bool,
}

/// Where a value's bytes are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    /// In a buffer of its own, which is allocated when the value is written.
    Own,
    /// In the buffer of another value, whose storage is `Own`: it is a view, or the result of an in-place op.
    SharedWith(ValueId),
    /// In a buffer that the caller of its block accounts for.
    Borrowed,
    /// Among the weights, or computed from weights alone when the model is loaded.
    Constant,
}

impl<'a> Value<'a> {
    pub fn new(name: &'a str, kind: Type, storage: Storage) -> Self {
        Self { name, kind, storage, is_declared: false }
    }
}

impl<'a> Graph<'a> {
    /// Every front end runs out of steps long before the ids run out.
    pub fn add_value(&mut self, value: Value<'a>) -> ValueId {
        let id = self.next_value_id();
        self.values.push(value);
        id
    }

    pub fn next_value_id(&self) -> ValueId {
        ValueId(self.values.len() as u32)
    }

    pub fn value(&self, id: ValueId) -> &Value<'a> {
        &self.values[id.0 as usize]
    }

    pub fn values(&self) -> impl Iterator<Item = (ValueId, &Value<'a>)> {
        (0..).map(ValueId).zip(&self.values)
    }

    pub fn value_mut(&mut self, id: ValueId) -> &mut Value<'a> {
        &mut self.values[id.0 as usize]
    }

    /// The value that owns the buffer which this value is in, if it is in one.
    pub fn owner(&self, id: ValueId) -> Option<ValueId> {
        match self.value(id).storage {
            Storage::Own => Some(id),
            Storage::SharedWith(owner) => Some(owner),
            Storage::Borrowed | Storage::Constant => None,
        }
    }

    /// The storage of a new view of this value.
    pub fn view_of(&self, id: ValueId) -> Storage {
        match self.value(id).storage {
            Storage::Own => Storage::SharedWith(id),
            storage => storage,
        }
    }
}
