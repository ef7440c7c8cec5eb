//! What a question has recorded besides its facts: open conditions, findings, branches and new symbols.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::engine::error::Error;
use crate::engine::symbolic::{Condition, Facts, Name, Point, Range, Scope, Size};

#[derive(Default)]
pub(super) struct History {
    pub version: u64,
    /// The running op's open requirements, each with the error to report where it is false.
    pub required: Vec<(Condition, Error)>,
    /// What the running op assumed in order to have one rank, number of pieces or layout.
    pub assumed: Vec<Condition>,
    /// The ranges and facts from before the first finding. It is `Some` only if open conditions become findings.
    pub start: Option<(Scope, Facts)>,
    pub events: Vec<Event>,
    /// The conditions of the branches that are being run, the outermost first.
    pub branches: Vec<Condition>,
    /// The symbols that the question made or took over, with the ranges that they started with.
    pub fresh: BTreeMap<Name, Range>,
    /// The defining equality of each abbreviation, as a finding that always holds.
    pub definitions: Vec<Finding>,
    pub next_anonymous: usize,
    /// Maps each abbreviated expression to the symbol, or symbol plus constant, that stands for it.
    pub names: HashMap<Size, Size>,
    /// The buffers of results that are copies at only some sizes, by buffer number.
    pub possible_copies: HashMap<u32, PossibleCopy>,
}

/// For a result that was given a copy's layout but may be a view: the conditions under which the copy's strides, and
/// its offset, are right.
#[derive(Clone)]
pub(crate) struct PossibleCopy {
    pub has_its_strides: Condition,
    pub has_its_offset: Condition,
}

/// One entry in the ordered log of what was learned.
#[derive(Clone)]
pub(super) enum Event {
    Found(Finding),
    /// The bound of a data-dependent size, or the definition of an abbreviation. It holds wherever its code is reached.
    Related(Condition),
}

/// A condition that a program or graph turned out to need. It is stated on the premise that all earlier findings hold.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub condition: Condition,
    /// True if the program fails where the condition is false. Otherwise the condition is an assumption, and the answer
    /// promises nothing where it is false.
    pub is_required: bool,
    pub op: String,
    pub node: String,
    pub line: u32,
    /// Small values that meet the findings before it and break this one, if any were found.
    pub fails_at: Point,
}

impl Finding {
    /// An estimate of the memory that the finding takes, as a fact and as the copies that go into the answer.
    pub(super) fn estimated_bytes(&self) -> usize {
        1024 + 3 * (self.op.len() + self.node.len()) + 2 * self.condition.heap_bytes()
    }
}
