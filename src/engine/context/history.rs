//! What a question has met so far, beyond the facts themselves.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::engine::error::Error;
use crate::engine::symbolic::{Condition, Facts, Name, Point, Range, Scope, Size};

#[derive(Default)]
pub(super) struct History {
    pub version: u64,
    /// What the running op needs and the prover left open, with the error for where it is false.
    pub required: Vec<(Condition, Error)>,
    /// What the running op assumed in order to have one rank, number of pieces or layout.
    pub assumed: Vec<Condition>,
    /// Present if open conditions become findings. It holds what was known before the first.
    pub start: Option<(Scope, Facts)>,
    pub events: Vec<Event>,
    /// The conditions of the branches that are being run, the outermost first.
    pub branches: Vec<Condition>,
    /// The symbols that the question made or took over, with the ranges that they started with.
    pub fresh: BTreeMap<Name, Range>,
    /// Each name's defining equality, as a finding that always holds.
    pub definitions: Vec<Finding>,
    pub next_anonymous: usize,
    /// The expressions that have names.
    pub names: HashMap<Size, Size>,
    /// By buffer, for those of ops that copy for some values only.
    pub possible_copies: HashMap<u32, PossibleCopy>,
}

/// Where the layout of a copy is right for a result that is a view at some values.
#[derive(Clone)]
pub(crate) struct PossibleCopy {
    pub has_its_strides: Condition,
    pub has_its_offset: Condition,
}

/// Something that was learned, in order.
#[derive(Clone)]
pub(super) enum Event {
    Found(Finding),
    /// The bound of a size that depends on data, or the definition of a name. It holds wherever it is reached.
    Related(Condition),
}

/// A condition that a program or graph turned out to need. It is stated for the values that meet all before it.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub condition: Condition,
    /// If so, the program fails where it is false. If not, nothing is promised there.
    pub is_required: bool,
    pub op: String,
    pub node: String,
    pub line: u32,
    /// Small values that meet the findings before it and break this one, if any were found.
    pub fails_at: Point,
}

impl Finding {
    /// About what it keeps in memory, as a fact and in the copies that make an answer of it.
    pub(super) fn estimated_bytes(&self) -> usize {
        1024 + 3 * (self.op.len() + self.node.len()) + 2 * self.condition.heap_bytes()
    }
}
