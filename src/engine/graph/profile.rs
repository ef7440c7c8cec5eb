//! Live bytes node by node, at one choice of sizes.

use foldhash::HashMap;

use super::liveness::{Lifetime, lifetimes};
use super::structure::{Block, Graph, ValueId};
use super::types::{TensorType, TensorTypeId};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Point, Size};

pub(crate) struct Profile {
    pub sizes: Point,
    /// At each node of the main block.
    pub live_nbytes: Vec<i64>,
    /// Whether some value has no bound on its size, and so counts as less than it may take.
    pub is_lower_bound: bool,
    /// The first step with the most live bytes.
    pub peak_step: usize,
    /// What is live at that step with its bytes, the largest first.
    pub at_peak: Vec<(ValueId, i64)>,
}

/// The profile where the inputs have these sizes. A size that depends on data is at its bound, or else counts as 0.
pub(crate) fn profile(cx: &Context, graph: &Graph, sizes: Point) -> Result<Profile> {
    let equalities = sizes.iter().map(|(name, value)| Condition::is(&Size::symbol(name.as_str().into()), *value));
    let at_sizes = cx.supposing(&Condition::try_all(equalities)?)?;
    let cx = at_sizes.as_ref().unwrap_or(cx);
    let mut counter = Counter { cx, graph, counted: HashMap::default(), has_unbounded: false };

    let mut live_nbytes = counter.live_bytes(&graph.main)?;
    let peak_step = (0..live_nbytes.len()).rev().max_by_key(|&step| live_nbytes[step]).unwrap_or(0);
    live_nbytes.truncate(graph.main.nodes.len());
    let mut at_peak = Vec::new();
    for buffer in lifetimes(graph, &graph.main) {
        if (buffer.first_step()..=buffer.last_step).contains(&peak_step) {
            at_peak.push((buffer.owner, counter.buffer_bytes(&buffer)?));
        }
    }
    at_peak.sort_by_key(|&(_, nbytes)| std::cmp::Reverse(nbytes));
    Ok(Profile { sizes, live_nbytes, is_lower_bound: counter.has_unbounded, peak_step, at_peak })
}

/// Counts saturate, since a graph may claim any shape.
struct Counter<'c> {
    cx: &'c Context<'c>,
    graph: &'c Graph<'c>,
    counted: HashMap<TensorTypeId, i64>,
    has_unbounded: bool,
}

impl Counter<'_> {
    /// One count for each node, and one for the block's end.
    fn live_bytes(&mut self, block: &Block) -> Result<Vec<i64>> {
        let steps = block.nodes.len() + 1;
        let mut live = 0_i128;
        let mut written_at = vec![0_i128; steps];
        let mut freed_after = vec![0_i128; steps];
        for buffer in lifetimes(self.graph, block) {
            let nbytes = i128::from(self.buffer_bytes(&buffer)?);
            match buffer.written_at {
                Some(step) => written_at[step] += nbytes,
                None => live += nbytes,
            }
            freed_after[buffer.last_step] += nbytes;
        }
        let mut counts = Vec::with_capacity(steps);
        for step in 0..steps {
            let before = live;
            live += written_at[step];
            let mut most = live;
            for subgraph in block.nodes.get(step).into_iter().flat_map(|node| &node.subgraphs) {
                let around = if subgraph.hands_over_outputs { before } else { live };
                most = most.max(around + i128::from(self.subgraph_peak(subgraph)?));
            }
            counts.push(i64::try_from(most).unwrap_or(i64::MAX));
            live -= freed_after[step];
        }
        Ok(counts)
    }

    fn subgraph_peak(&mut self, subgraph: &Block) -> Result<i64> {
        if let Some(taken_if) = &subgraph.taken_if
            && self.cx.prover().refutes(taken_if)?
        {
            return Ok(0);
        }
        Ok(self.live_bytes(subgraph)?.into_iter().max().unwrap_or(0))
    }

    fn buffer_bytes(&mut self, buffer: &Lifetime) -> Result<i64> {
        let Some(tensors) = buffer.tensors(self.graph) else {
            self.has_unbounded = true;
            return Ok(0);
        };
        tensors.iter().try_fold(0_i64, |sum, &tensor| Ok(sum.saturating_add(self.tensor_bytes(tensor)?)))
    }

    fn tensor_bytes(&mut self, id: TensorTypeId) -> Result<i64> {
        if let Some(&nbytes) = self.counted.get(&id) {
            return Ok(nbytes);
        }
        self.cx.budget.start_question();
        let TensorType { dtype, shape } = self.graph.types.get(id);
        // The bytes of strings are not known.
        self.has_unbounded |= dtype.bits().is_none();
        let mut bits = i128::from(dtype.bits().unwrap_or(0));
        for size in shape.iter() {
            let most = self.cx.prover().bounds(&self.cx.simplify(size)?)?.upper;
            self.has_unbounded |= most.is_none();
            bits = bits.saturating_mul(most.unwrap_or(0).max(0).into());
        }
        let nbytes = i64::try_from(bits.saturating_add(7) / 8).unwrap_or(i64::MAX);
        self.counted.insert(id, nbytes);
        Ok(nbytes)
    }
}
