//! The memory of the module that PyTorch loads from a program, as it runs op by op on a CPU without gradients.
//!
//! The module drops each tensor after its last use, so it holds the graph's own buffers and the running op's scratch
//! space. But they come from `malloc`, whose heap keeps holes that no later tensor fits.

mod attention;
mod convolution;
mod kernel;
mod products;
mod scratch;

pub(super) use kernel::Kernel;
pub(super) use scratch::scratch;

use foldhash::HashSet;
use smallvec::smallvec;

use crate::engine::error::{Error, Result};
use crate::engine::graph::{self, Block, Graph, Node, Precision, Share, Storage, TensorTypeId, Type, Value};
use crate::engine::wording::place;
use crate::engine::{Context, Size};

/// A margin for what loading imports, the pages of the libraries that run, and their buffers for each thread.
const RUNTIME_BYTES: i64 = 256 << 20;
/// A margin for a node in the program, in the module, and in oneDNN's cache of kernels.
const NODE_BYTES: i64 = 64 << 10;
/// glibc maps a block of this size or more by itself, and gives it back when it is freed. Smaller ones are in its heap.
const MAPPED_BYTES: i64 = 32 << 20;
/// A margin. An aligned block that is freed is too small for another of its size, until its neighbours are free too.
/// So the heap keeps holes, and this is how many count, each as large as the largest block there.
/// The most that were ever seen is 15.
const MOST_HOLES: usize = 24;
/// A small program has no more holes than its first few runs allocate blocks.
const RUNS_WITH_HOLES: usize = 4;

pub(super) struct Eager {
    /// What loading takes beside the contents of the file.
    pub loading_nbytes: i64,
    /// What requests of one size add to the loaded module is the largest of these.
    pub working_nbytes: Vec<Size>,
}

/// Makes each node's scratch space one of its outputs. The error says why the memory is not known.
pub(super) fn eager(cx: &Context, graph: &mut Graph) -> Result<Eager> {
    let mut main = std::mem::take(&mut graph.main);
    let mut census = Census::default();
    census.add_scratch(graph, &mut main)?;
    let each_alone = census.each_alone(graph);

    // With no share of its own, a sum of peaks is the other block's peak as one sum.
    let nothing = Share { block: &Block::default(), percent: &|_| 100 };
    let largest = graph::sum_of_peaks(cx, graph, nothing, [100], &each_alone, Precision::Close)?;
    graph.main = main;
    let peak = graph::peak(cx, graph, Precision::Close)?;
    let (Some([largest]), [_, ..]) = (largest.as_ref().map(|[sums]| &sums[..]), &peak.sums[..]) else {
        return Err(Error::argument("the graph has values whose size is unknown"));
    };
    cx.budget.start_question();
    let holes = Size::count(MOST_HOLES.min(RUNS_WITH_HOLES * census.blocks));
    let slack = cx.mul(&holes, &cx.min(largest, &MAPPED_BYTES.into())?)?;
    let working_nbytes = peak.sums.iter().map(|sum| cx.add(sum, &slack)).collect::<Result<_>>()?;
    Ok(Eager { loading_nbytes: RUNTIME_BYTES + NODE_BYTES * census.nodes, working_nbytes })
}

/// What one run allocates.
#[derive(Default)]
struct Census {
    nodes: i64,
    blocks: usize,
    /// The distinct types of the blocks, in the order that they first come.
    types: Vec<TensorTypeId>,
    seen: HashSet<TensorTypeId>,
}

impl Census {
    fn add_scratch(&mut self, graph: &Graph, block: &mut Block) -> Result<()> {
        for node in &mut block.nodes {
            self.nodes += 1;
            if let Some(Type::Unknown(reason)) = node.scratch.map(|scratch| &graph.value(scratch).kind) {
                return Err(Error::argument(format!("{} {reason}", place(node.op, node.name).unwrap_or_default())));
            }
            node.outputs.extend(node.scratch);
            let values = node.outputs.iter().map(|&output| graph.value(output));
            for value in values.filter(|value| value.storage == Storage::Own) {
                let tensors = value.kind.tensors().unwrap_or_default();
                self.blocks += tensors.len();
                self.types.extend(tensors.iter().filter(|&&tensor| self.seen.insert(tensor)));
            }
            node.subgraphs.iter_mut().try_for_each(|subgraph| self.add_scratch(graph, subgraph))?;
        }
        Ok(())
    }

    /// A block whose peak is the largest of the types. They are in a subgraph, where a size may be one that stands for
    /// nothing because its branch is not taken.
    fn each_alone<'a>(&self, graph: &mut Graph<'a>) -> Block<'a> {
        let alone = |&tensor: &TensorTypeId| {
            let value = graph.add_value(Value::new("", Type::Tensor(tensor), Storage::Own));
            Node { outputs: smallvec![value], ..Node::default() }
        };
        let subgraphs = vec![Block { nodes: self.types.iter().map(alone).collect(), ..Block::default() }];
        Block { nodes: vec![Node { subgraphs, ..Node::default() }], ..Block::default() }
    }
}
