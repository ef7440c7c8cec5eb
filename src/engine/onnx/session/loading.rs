//! What a session takes for a model's constants: those that it computes on loading, and its copies of weights.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::graph::{Block, Graph, Node, Storage, TensorTypeId, Type, ValueId};
use crate::engine::limits::MAX_NODE_STEPS;
use crate::engine::onnx::kernels;
use crate::engine::onnx::rules::is_view;
use crate::engine::symbolic::Size;
use crate::engine::wording::quoted;

/// glibc maps a block of this size or more by itself, and gives it back when it is freed. Smaller ones are in its heap.
const MAPPED_BYTES: i64 = 32 << 20;
/// Of a constant that is computed in a subgraph. One is a margin for the holes that this leaves in the heap.
const COPIES_IN_SUBGRAPH: i64 = 2;
/// Of a weight that a branch reads, if the branch was not walked: it may be transposed there, and then packed.
const COPIES_IN_UNKNOWN_BRANCH: i64 = COPIES_IN_SUBGRAPH + 1;

/// The values that a loaded model holds, and what loading them takes. Counts saturate, since a file may claim any shape.
#[derive(Default)]
pub(super) struct Constants {
    /// By value. It is false for one that the graph calls constant and the runtime computes on each run.
    is_loaded: Vec<bool>,
    /// The constants that loading computes, each step of a chain included. None is freed until all are made.
    computed_nbytes: i64,
    /// Kernels' own copies. The originals are freed, but the heap need not give them back.
    packed_nbytes: i64,
    /// The largest of the weights that are given back once they are packed. They are packed one at a time.
    replaced_nbytes: i64,
    /// The most that one step holds for a moment, before any constant is packed. Reading a constant copies it, and
    /// computing one copies its operands too.
    passing_nbytes: i64,
    /// The weights of the largest convolution, which are copied once more while they are rewritten.
    rewritten_nbytes: i64,
}

/// The bytes of a constant.
#[derive(Clone, Copy, Default)]
struct Bytes {
    stored: i64,
    /// In the dtype that kernels compute in.
    cast: i64,
}

struct Counter<'c> {
    cx: &'c Context<'c>,
    graph: &'c Graph<'c>,
    constants: Constants,
    counted: HashMap<TensorTypeId, Bytes>,
    inputs: HashSet<ValueId>,
    /// By value, how often it is read or returned.
    reads: Vec<u8>,
    /// The values that follow from constants and fixed shapes. They are constants if the runtime infers those shapes,
    /// and are computed on each run if it does not, so they count as both.
    may_be_folded: HashSet<ValueId>,
    /// The op and the bytes of the weights behind a value, while a later node may still be multiplied into them.
    weighted_by: HashMap<ValueId, (&'c str, i64)>,
}

impl Constants {
    pub fn of(cx: &Context, graph: &Graph, main: &Block) -> Result<Self> {
        let is_loaded: Vec<_> = graph.values().map(|(_, value)| value.storage == Storage::Constant).collect();
        let mut reads = vec![0; is_loaded.len()];
        count_reads(main, &mut reads);
        let mut counter = Counter {
            cx,
            graph,
            constants: Self { is_loaded, ..Self::default() },
            counted: HashMap::default(),
            inputs: main.inputs.iter().copied().collect(),
            reads,
            may_be_folded: HashSet::default(),
            weighted_by: HashMap::default(),
        };
        counter.count_block(main, 1)?;
        for (id, _) in graph.values() {
            if counter.constants.has(id) {
                cx.budget.start_share(MAX_NODE_STEPS);
                counter.constants.passing_nbytes = counter.constants.passing_nbytes.max(counter.bytes(id)?.stored);
            }
        }
        Ok(counter.constants)
    }

    pub fn has(&self, id: ValueId) -> bool {
        self.is_loaded[id.index()]
    }

    /// Whether the node runs once, when the model is loaded.
    pub fn is_folded(&self, node: &Node) -> bool {
        node.outputs.iter().all(|&output| self.has(output))
    }

    /// What the constants take beside the stored weights.
    pub fn loading_nbytes(&self) -> i64 {
        // A mapped block does not fill the hole that a passing copy has left in the heap.
        let hole = if self.replaced_nbytes > 0 { self.passing_nbytes.min(MAPPED_BYTES) } else { 0 };
        let packing = self.packed_nbytes.saturating_add(self.replaced_nbytes).saturating_add(hole);
        self.computed_nbytes.saturating_add(self.rewritten_nbytes).saturating_add(packing.max(self.passing_nbytes))
    }
}

fn count_reads(block: &Block, reads: &mut [u8]) {
    for value in block.nodes.iter().flat_map(|node| &node.inputs).chain(&block.outputs) {
        reads[value.index()] = reads[value.index()].saturating_add(1);
    }
    block.nodes.iter().flat_map(|node| &node.subgraphs).for_each(|subgraph| count_reads(subgraph, reads));
}

impl<'c> Counter<'c> {
    /// `copies` are those of each constant that is computed in the block.
    fn count_block(&mut self, block: &'c Block<'c>, copies: i64) -> Result<()> {
        for node in &block.nodes {
            self.cx.budget.start_share(MAX_NODE_STEPS);
            if !self.is_surely_folded(node) {
                node.outputs.iter().for_each(|output| self.constants.is_loaded[output.index()] = false);
            }
            if self.constants.is_folded(node) {
                self.count_folding(node, copies)?;
            } else if node.op == "If" {
                self.count_unknown_branch(node)?;
            } else if node.subgraphs.is_empty() {
                self.follow_fixed_shapes(node, copies)?;
                self.count_copies(node)?;
            }
            // A function's body is written out in its caller.
            let copies = if matches!(node.op, "If" | "Loop" | "Scan") { COPIES_IN_SUBGRAPH } else { copies };
            node.subgraphs.iter().try_for_each(|subgraph| self.count_block(subgraph, copies))?;
        }
        Ok(())
    }

    /// Folding runs a node's kernel, and comes before the casts that give most ops one for 16-bit floats.
    fn is_surely_folded(&self, node: &Node) -> bool {
        let is_narrow = |&id: &ValueId| match self.graph.value(id).kind {
            Type::Tensor(tensor) => kernels::is_widened(self.graph.types.get(tensor).dtype),
            _ => false,
        };
        !kernels::is_never_folded(node.op)
            && node.inputs.iter().all(|&input| self.constants.has(input))
            && (kernels::takes_any_dtype(node.op) || !node.inputs.iter().any(is_narrow))
    }

    fn count_folding(&mut self, node: &Node, copies: i64) -> Result<()> {
        let outputs = self.stored_bytes(&node.outputs)?;
        let operands = self.stored_bytes(&node.inputs)?.saturating_add(outputs);
        self.add_computed(outputs.saturating_mul(copies));
        self.constants.passing_nbytes = self.constants.passing_nbytes.max(operands);
        Ok(())
    }

    /// The runtime prepares a branch that no request takes too, unless the condition is a constant.
    fn count_unknown_branch(&mut self, node: &Node) -> Result<()> {
        let [condition, captures @ ..] = &node.inputs[..] else { return Ok(()) };
        if node.subgraphs.len() >= 2 || self.constants.has(*condition) {
            return Ok(());
        }
        for &capture in captures {
            if self.constants.has(capture) {
                let copies = self.bytes(capture)?.cast.saturating_mul(COPIES_IN_UNKNOWN_BRANCH);
                self.add_computed(copies);
            }
        }
        Ok(())
    }

    fn follow_fixed_shapes(&mut self, node: &Node, copies: i64) -> Result<()> {
        let may_be_folded = |input: &ValueId| self.may_be_folded.contains(input);
        if matches!(node.op, "Shape" | "Size") {
            if node.inputs.iter().all(|&input| self.fixed_shape(input).is_some()) {
                self.may_be_folded.extend(&node.outputs);
            }
        } else if node.inputs.iter().all(|input| self.constants.has(*input) || may_be_folded(input))
            && node.inputs.iter().any(may_be_folded)
            && !kernels::is_never_folded(node.op)
        {
            self.may_be_folded.extend(&node.outputs);
            self.count_folding(node, copies)?;
        }
        Ok(())
    }

    fn count_copies(&mut self, node: &'c Node<'c>) -> Result<()> {
        // A lookup of 16-bit floats is widened with its neighbours, unless no node comes before it.
        let is_first = |input: &ValueId| self.constants.has(*input) || self.inputs.contains(input);
        let reads_as_stored = node.op == "Gather" && node.inputs.iter().all(is_first);
        let mut weights = 0_i64;
        for &input in &node.inputs {
            if !self.constants.has(input) {
                continue;
            }
            let Bytes { stored, cast } = self.bytes(input)?;
            if cast > stored && !reads_as_stored {
                self.add_computed(cast);
            }
            let shape = self.fixed_shape(input).unwrap_or_default();
            let packed = self.padded_bytes(node, &shape, cast);
            weights = weights.saturating_add(packed);
            let mut kept = packed.saturating_mul(kernels::copies_of_constant(node.op, shape.len()));
            if matches!(node.op, "MatMul" | "Gemm") && cast >= MAPPED_BYTES && self.reads[input.index()] == 1 {
                self.constants.replaced_nbytes = self.constants.replaced_nbytes.max(cast);
                kept = packed - cast;
            }
            self.constants.packed_nbytes = self.constants.packed_nbytes.saturating_add(kept);
        }
        if kernels::is_convolution(node.op) {
            self.constants.rewritten_nbytes = self.constants.rewritten_nbytes.max(weights);
        }
        self.count_rescaling(node, weights);
        Ok(())
    }

    /// The optimiser multiplies a node's constants into the weights of the node before it, in a new copy each time.
    fn count_rescaling(&mut self, node: &'c Node<'c>, weights: i64) {
        let Some(&output) = node.outputs.first() else { return };
        if kernels::is_convolution(node.op) || node.op == "MatMul" {
            self.weighted_by.insert(output, (node.op, weights));
            return;
        }
        let mut variables = node.inputs.iter().filter(|&&input| !self.constants.has(input));
        let (Some(operand), None) = (variables.next(), variables.next()) else { return };
        let Some(&(op, weights)) = self.weighted_by.get(operand) else { return };
        let is_rescaled = node.op == "BatchNormalization" || (node.op == "Mul" && kernels::is_convolution(op));
        if is_rescaled {
            self.add_computed(weights);
        }
        if is_rescaled || is_view(node.op) || matches!(node.op, "Add" | "Transpose") {
            self.weighted_by.insert(output, (op, weights));
        }
    }

    /// The bytes of a constant of the node, once its kernel has padded it.
    fn padded_bytes(&self, node: &Node, shape: &[i64], nbytes: i64) -> i64 {
        let channels = || self.shape(*node.inputs.first()?)?.get(1)?.as_int();
        let numel = |sizes: &[i64]| sizes.iter().fold(1_i64, |numel, &size| numel.saturating_mul(size));
        let Some(padded) = kernels::padded_shape(node.op, shape, channels()) else { return nbytes };
        let padded_nbytes = i128::from(nbytes) * i128::from(numel(&padded)) / i128::from(numel(shape).max(1));
        i64::try_from(padded_nbytes).unwrap_or(i64::MAX).max(nbytes)
    }

    fn shape(&self, id: ValueId) -> Option<&[Size]> {
        let Type::Tensor(tensor) = self.graph.value(id).kind else { return None };
        Some(&self.graph.types.get(tensor).shape)
    }

    fn fixed_shape(&self, id: ValueId) -> Option<SmallVec<[i64; 4]>> {
        self.shape(id)?.iter().map(Size::as_int).collect()
    }

    fn add_computed(&mut self, nbytes: i64) {
        self.constants.computed_nbytes = self.constants.computed_nbytes.saturating_add(nbytes);
    }

    fn stored_bytes(&mut self, ids: &[ValueId]) -> Result<i64> {
        ids.iter().try_fold(0_i64, |total, &id| Ok(total.saturating_add(self.bytes(id)?.stored)))
    }

    fn bytes(&mut self, id: ValueId) -> Result<Bytes> {
        let value = self.graph.value(id);
        let unknown = || Error::argument(format!("the constant {} has an unknown size", quoted(value.name)));
        let mut total = Bytes::default();
        for &tensor in value.kind.tensors().ok_or_else(unknown)? {
            self.cx.budget.charge(1)?;
            let Bytes { stored, cast } = self.tensor_bytes(tensor)?.ok_or_else(unknown)?;
            total = Bytes { stored: total.stored.saturating_add(stored), cast: total.cast.saturating_add(cast) };
        }
        Ok(total)
    }

    fn tensor_bytes(&mut self, id: TensorTypeId) -> Result<Option<Bytes>> {
        if let Some(&known) = self.counted.get(&id) {
            return Ok(Some(known));
        }
        let tensor = self.graph.types.get(id);
        let mut numel = 1_i64;
        for size in tensor.shape.iter() {
            let Some(most) = self.cx.prover().bounds(size)?.upper else { return Ok(None) };
            numel = numel.saturating_mul(most.max(0));
        }
        let [Some(stored), Some(cast)] = [tensor.dtype, kernels::computed_in(tensor.dtype)]
            .map(|dtype| Some(numel.saturating_mul(dtype.bits()?.into()).saturating_add(7) / 8))
        else {
            return Ok(None);
        };
        self.counted.insert(id, Bytes { stored, cast });
        Ok(Some(Bytes { stored, cast }))
    }
}
