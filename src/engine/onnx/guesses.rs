//! The guesses that rules make, so that a walk which fails after a guess can be made again with the other choice.

use std::collections::BTreeSet;

use super::model::Node;

/// Tells the nodes of one model apart, those of its subgraphs too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeId(usize);

impl NodeId {
    pub fn of(node: &Node) -> Self {
        Self(std::ptr::from_ref(node).addr())
    }
}

/// The nodes whose rules had to guess, and the failures that followed.
#[derive(Default)]
pub(super) struct Guesses {
    /// The nodes that are to guess the other way in this walk.
    pub reversed: BTreeSet<NodeId>,
    pub latest: Option<NodeId>,
    /// The latest guess before each failure.
    pub suspects: Vec<NodeId>,
    /// The nodes that were found to fail wherever the assumptions hold.
    pub failures: usize,
}

impl Guesses {
    /// Notes that the node guesses. Returns whether it is to guess as it would by itself.
    pub fn make(&mut self, node: &Node) -> bool {
        self.latest = Some(NodeId::of(node));
        !self.reversed.contains(&NodeId::of(node))
    }

    pub fn note_failure(&mut self) {
        self.failures += 1;
        self.suspects.extend(self.latest.take());
    }
}
