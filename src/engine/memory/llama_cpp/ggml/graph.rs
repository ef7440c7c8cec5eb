//! A graph of ggml, with only what its allocator sees: each op's operands, and the size of its result.

use smallvec::SmallVec;

use super::heap::{Extent, Schedule};

/// An op's result, or a view of it.
#[derive(Clone, Copy)]
pub(crate) struct Tensor {
    /// Its elements for each token.
    pub width: i64,
    node: usize,
    /// No op overwrites a view.
    pub is_view: bool,
}

impl Tensor {
    pub fn part(self, width: i64) -> Self {
        Self { width, is_view: true, ..self }
    }

    pub fn reshaped(self) -> Self {
        self.part(self.width)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Its buffer is taken before anything runs.
    Input,
    Fresh,
    /// It may overwrite an operand: `ggml_op_can_inplace`.
    Elementwise,
    /// It writes to the cache, and takes no buffer.
    Store,
}

struct Node {
    kind: Kind,
    extent: Extent,
    operands: SmallVec<[Tensor; 3]>,
    is_ordered: bool,
    is_output: bool,
}

/// Weights and the cache are in other buffers, so they are not among the operands.
#[derive(Default)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    /// The nodes that run, in the order that they do.
    order: Vec<usize>,
}

impl Graph {
    pub fn input(&mut self, extent: Extent) -> Tensor {
        self.add(Kind::Input, extent, &[])
    }

    /// An op that always writes to a new buffer, of this many elements for each token.
    pub fn fresh(&mut self, width: i64, operands: &[Tensor]) -> Tensor {
        self.fresh_of(Extent::per_token(width), operands)
    }

    pub fn fresh_of(&mut self, extent: Extent, operands: &[Tensor]) -> Tensor {
        self.add(Kind::Fresh, extent, operands)
    }

    /// An elementwise op, a rotation, an RMS norm or a softmax. Its result has the shape of its first operand.
    ///
    /// Such an op changes nothing if it is the only reader of an op's whole result, so the blocks leave those out.
    pub fn elementwise<const N: usize>(&mut self, operands: [Tensor; N]) -> Tensor {
        self.add(Kind::Elementwise, Extent::per_token(operands[0].width), &operands)
    }

    /// Copies to the cache, once all that the operands need has run.
    pub fn store(&mut self, operands: &[Tensor]) {
        let copy = self.add(Kind::Store, Extent::Bytes(0), operands);
        self.run(copy);
    }

    /// Keeps a tensor to the end.
    pub fn mark_output(&mut self, tensor: Tensor) {
        self.nodes[tensor.node].is_output = true;
    }

    fn add(&mut self, kind: Kind, extent: Extent, operands: &[Tensor]) -> Tensor {
        self.nodes.push(Node { kind, extent, operands: operands.into(), is_ordered: false, is_output: false });
        let width = if let Extent::Words { per_token, .. } = extent { per_token } else { 0 };
        Tensor { width, node: self.nodes.len() - 1, is_view: false }
    }

    /// `ggml_build_forward_expand`: an op runs only when something asks for it, after its operands from the first on.
    pub fn run(&mut self, tensor: Tensor) {
        let mut pending = vec![tensor.node];
        while let Some(&index) = pending.last() {
            let node = &self.nodes[index];
            if let Some(operand) = node.operands.iter().find(|operand| !self.nodes[operand.node].is_ordered) {
                pending.push(operand.node);
                continue;
            }
            if !node.is_ordered {
                self.nodes[index].is_ordered = true;
                self.order.push(index);
            }
            pending.pop();
        }
    }

    /// `ggml_gallocr_alloc_graph_impl`. A buffer that nothing reads is never given back.
    pub fn schedule(&self) -> Schedule {
        let mut schedule = Schedule::default();
        let mut readers = vec![0_usize; self.nodes.len()];
        // The buffer that each node's result owns.
        let mut buffers = vec![None; self.nodes.len()];
        for &index in &self.order {
            let node = &self.nodes[index];
            if node.kind == Kind::Input {
                buffers[index] = Some(schedule.take(node.extent));
            }
            for operand in &node.operands {
                readers[operand.node] += 1;
            }
        }
        for &index in &self.order {
            let node = &self.nodes[index];
            let can_overwrite = |operand: &&Tensor| {
                let source = &self.nodes[operand.node];
                !operand.is_view && readers[operand.node] == 1 && !source.is_output && source.extent == node.extent
            };
            buffers[index] = match node.kind {
                Kind::Input => continue,
                Kind::Store => None,
                Kind::Elementwise if let Some(operand) = node.operands.iter().find(can_overwrite) => {
                    buffers[operand.node].take()
                }
                Kind::Elementwise | Kind::Fresh => Some(schedule.take(node.extent)),
            };
            for operand in &node.operands {
                readers[operand.node] -= 1;
                if readers[operand.node] == 0
                    && !self.nodes[operand.node].is_output
                    && let Some(buffer) = buffers[operand.node].take()
                {
                    schedule.give_back(buffer);
                }
            }
        }
        schedule
    }
}
