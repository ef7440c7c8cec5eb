//! What a session takes when it loads a model: itself, the constants that it computes, and its copies of weights.

use foldhash::HashMap;

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::graph::{Block, Graph, Node, Storage, TensorTypeId, ValueId};
use crate::engine::limits::MAX_NODE_STEPS;
use crate::engine::onnx::kernels;
use crate::engine::wording::quoted;

/// A margin for the runtime's code, its tables of ops and its threads. They take about 10 MiB on two cores.
const RUNTIME_BYTES: i64 = 14 << 20;
/// A margin for a node with its kernel and its entries in the plan.
const NODE_BYTES: i64 = 4 << 10;

/// The values that a loaded model holds, and what loading them takes. Counts saturate, since a file may claim any shape.
pub(super) struct Constants {
    /// By value. It is false for one that the graph calls constant and the runtime computes on each run.
    is_loaded: Vec<bool>,
    nodes: i64,
    /// The constants that loading computes, each step of a chain included. None is freed until all are made.
    computed_nbytes: i64,
    /// Kernels' own copies. The originals are freed, but the heap need not give them back.
    packed_nbytes: i64,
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
    /// The bytes of the weights behind each output of a convolution.
    convolved_with: HashMap<ValueId, i64>,
}

impl Constants {
    pub fn of(cx: &Context, graph: &Graph, main: &Block) -> Result<Self> {
        let is_loaded = graph.values().map(|(_, value)| value.storage == Storage::Constant).collect();
        let constants =
            Self { is_loaded, nodes: 0, computed_nbytes: 0, packed_nbytes: 0, passing_nbytes: 0, rewritten_nbytes: 0 };
        let mut counter =
            Counter { cx, graph, constants, counted: HashMap::default(), convolved_with: HashMap::default() };
        counter.count_block(main)?;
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

    /// All that loading takes beside the stored weights.
    pub fn loading_nbytes(&self) -> i64 {
        let copies = self.packed_nbytes.max(self.passing_nbytes);
        [NODE_BYTES * self.nodes, self.computed_nbytes, self.rewritten_nbytes, copies]
            .into_iter()
            .fold(RUNTIME_BYTES, i64::saturating_add)
    }
}

impl Counter<'_> {
    fn count_block(&mut self, block: &Block) -> Result<()> {
        for node in &block.nodes {
            self.cx.budget.start_share(MAX_NODE_STEPS);
            self.constants.nodes += 1;
            if kernels::is_never_folded(node.op) || !node.inputs.iter().all(|&input| self.constants.has(input)) {
                node.outputs.iter().for_each(|output| self.constants.is_loaded[output.index()] = false);
            }
            if self.constants.is_folded(node) {
                let outputs = self.stored_bytes(&node.outputs)?;
                let operands = self.stored_bytes(&node.inputs)?.saturating_add(outputs);
                self.add_computed(outputs);
                self.constants.passing_nbytes = self.constants.passing_nbytes.max(operands);
            } else if node.subgraphs.is_empty() {
                self.count_copies(node)?;
            }
            node.subgraphs.iter().try_for_each(|subgraph| self.count_block(subgraph))?;
        }
        Ok(())
    }

    fn count_copies(&mut self, node: &Node) -> Result<()> {
        let mut operands = 0_i64;
        for &input in &node.inputs {
            if self.constants.has(input) {
                let Bytes { stored, cast } = self.bytes(input)?;
                operands = operands.saturating_add(cast);
                if cast > stored && !kernels::is_lookup(node.op) {
                    self.add_computed(cast);
                }
            } else if kernels::rescales_weights(node.op)
                && let Some(weights) = self.convolved_with.remove(&input)
            {
                self.add_computed(weights);
            }
        }
        if kernels::is_convolution(node.op) {
            self.constants.rewritten_nbytes = self.constants.rewritten_nbytes.max(operands);
            self.convolved_with.extend(node.outputs.first().map(|&output| (output, operands)));
        }
        let copies = operands.saturating_mul(kernels::copies_of_constants(node.op));
        self.constants.packed_nbytes = self.constants.packed_nbytes.saturating_add(copies);
        Ok(())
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
