//! The allocations of one run in their order, for a model of an allocator to follow.

use super::liveness::lifetimes;
use super::structure::{Block, Graph, ValueId};
use crate::engine::symbolic::Condition;

#[derive(Default)]
pub(crate) struct Timeline<'g> {
    /// In the order that they are allocated.
    pub buffers: Vec<Allocation>,
    pub events: Vec<Event>,
    /// For each block, the conditions under which it runs.
    pub blocks: Vec<Vec<&'g Condition>>,
}

pub(crate) struct Allocation {
    pub owner: ValueId,
    /// Its place among the timeline's blocks.
    pub block: usize,
}

/// Each has a place among the timeline's buffers.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Allocate(usize),
    Free(usize),
}

impl Event {
    pub fn buffer(self) -> usize {
        let (Self::Allocate(buffer) | Self::Free(buffer)) = self;
        buffer
    }
}

impl<'g> Timeline<'g> {
    /// A node's subgraphs run once each, after its outputs are allocated. Every buffer is freed by the end.
    pub fn of(graph: &Graph, block: &'g Block) -> Self {
        let mut timeline = Self::default();
        timeline.add(graph, block, Vec::new());
        timeline
    }

    fn add(&mut self, graph: &Graph, block: &'g Block, mut conditions: Vec<&'g Condition>) {
        conditions.extend(&block.taken_if);
        let place = self.blocks.len();
        self.blocks.push(conditions);
        let mut unallocated = lifetimes(graph, block).into_iter().peekable();
        let mut freed_after = vec![Vec::new(); block.nodes.len() + 1];
        for step in 0..=block.nodes.len() {
            while let Some(buffer) = unallocated.next_if(|buffer| buffer.first_step() == step) {
                freed_after[buffer.last_step].push(Event::Free(self.buffers.len()));
                self.events.push(Event::Allocate(self.buffers.len()));
                self.buffers.push(Allocation { owner: buffer.owner, block: place });
            }
            for subgraph in block.nodes.get(step).into_iter().flat_map(|node| &node.subgraphs) {
                self.add(graph, subgraph, self.blocks[place].clone());
            }
            self.events.append(&mut freed_after[step]);
        }
    }
}
