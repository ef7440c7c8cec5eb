//! When each buffer of activations is live.

use super::model::ValueId;
use super::value::Value;
use crate::engine::symbolic::Condition;

/// One run of a graph. A step is the index of a node.
#[derive(Default)]
pub(super) struct Timeline {
    pub steps: usize,
    /// Where this run of a branch is made, if the sizes decide that.
    pub taken_if: Option<Condition>,
    /// In the order of their first steps.
    pub buffers: Vec<Buffer>,
    /// The runs of subgraphs and functions, in order, each with the step of its node.
    pub inner: Vec<(usize, Timeline)>,
}

pub(super) struct Buffer {
    pub id: ValueId,
    pub value: Value,
    pub first: usize,
    pub last: usize,
}

/// Where a value's bytes are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    /// It is a weight, or is computed from constants alone.
    Constant,
    /// A buffer of the graph at this depth.
    Buffer { depth: usize, index: usize },
    /// An activation that the node of a subgraph passes in.
    Lent,
}

impl Timeline {
    pub fn allocate(&mut self, depth: usize, id: ValueId, value: &Value, step: usize) -> Storage {
        self.buffers.push(Buffer { id, value: value.clone(), first: step, last: step });
        Storage::Buffer { depth, index: self.buffers.len() - 1 }
    }

    /// Keeps the storage live up to this step, if it is one of the buffers of this graph, which is at `own_depth`.
    pub fn keep(&mut self, own_depth: usize, storage: Storage, step: usize) {
        if let Storage::Buffer { depth, index } = storage
            && depth == own_depth
        {
            self.buffers[index].last = self.buffers[index].last.max(step);
        }
    }
}
