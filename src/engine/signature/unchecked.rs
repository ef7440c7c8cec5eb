//! What the analysis of a model could not check. A request is proved to run only if it settles every such entry.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use crate::engine::symbolic::{Condition, Name, Size};
use crate::engine::wording::{counted, place};

/// A node that may fail for all that is known.
#[derive(Clone)]
pub(crate) struct Unchecked {
    pub op: String,
    /// Empty if the entry is about the whole model.
    pub node: String,
    pub cause: String,
    /// The sizes at which the node is known to run all the same.
    pub unless: Condition,
    /// The values with which it is known to run, at any sizes.
    pub values: Option<ValueLimit>,
    /// How many later nodes the entry stands for too.
    pub more_nodes: u32,
}

/// An inclusive range for the elements of an input.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ValueLimit {
    pub input: String,
    pub min: Size,
    pub max: Size,
    /// Whether the node fails on a value outside it, wherever its entry's `unless` is false. That is claimed only of
    /// values that fit in 32 bits, since a model may cast its indices to those.
    pub is_required: bool,
}

impl Unchecked {
    /// An entry that no request settles.
    pub fn new(op: &str, node: &str, cause: impl Into<String>) -> Self {
        let op = op.into();
        let node = node.into();
        let cause = cause.into();
        Self { op, node, cause, unless: false.into(), values: None, more_nodes: 0 }
    }

    /// Whether neither sizes nor values can settle it.
    pub fn is_never_settled(&self) -> bool {
        self.unless == false.into() && self.values.is_none()
    }

    pub fn symbols(&self) -> BTreeSet<Name> {
        let ends = self.values.iter().flat_map(|limit| [&limit.min, &limit.max]);
        self.unless.symbols().into_iter().chain(ends.flat_map(Size::symbols)).collect()
    }

    pub(super) fn complexity(&self) -> u64 {
        let ends = self.values.as_ref().map_or(0, |limit| limit.min.complexity() + limit.max.complexity());
        4 + self.unless.complexity() + ends
    }
}

impl fmt::Display for Unchecked {
    /// As in `Gather at node "embed": its indices depend on data; it is known to run if seq <= 512`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = place(&self.op, &self.node) {
            match self.more_nodes {
                0 => write!(f, "{place}: ")?,
                more => write!(f, "{place} and {}: ", counted(more as usize, "later node"))?,
            }
        }
        // A cause may quote a model's own names, which are escaped already.
        f.write_str(&self.cause.replace(char::is_control, " "))?;
        let values = self.values.as_ref().map(|ValueLimit { input, min, max, .. }| {
            format!("the values of {} are from {min} to {max}", input.escape_debug())
        });
        let sizes = (self.unless != false.into()).then(|| self.unless.to_string());
        let ways: Vec<_> = values.into_iter().chain(sizes).collect();
        if ways.is_empty() { Ok(()) } else { write!(f, "; it is known to run if {}", ways.join(", or if ")) }
    }
}

/// The entries with those of one cause as one, since models repeat their layers. Each is named after its first node.
pub(crate) fn folded(entries: Vec<Unchecked>) -> Vec<Unchecked> {
    /// Past this many entries, a new kind is folded into one last entry, which nothing settles.
    const MOST_ENTRIES: usize = 32;
    let mut folded = Vec::<Unchecked>::new();
    let mut places = HashMap::new();
    let mut last_nodes: Vec<String> = Vec::new();
    for mut entry in entries {
        let kind = |entry: &Unchecked| (entry.cause.clone(), entry.unless.clone(), entry.values.clone());
        if folded.len() >= MOST_ENTRIES && !places.contains_key(&kind(&entry)) {
            entry = Unchecked::new(&entry.op, &entry.node, "there are too many causes to list");
        }
        let place = *places.entry(kind(&entry)).or_insert(folded.len());
        match folded.get_mut(place) {
            None => {
                last_nodes.push(entry.node.clone());
                folded.push(entry);
            }
            Some(first) => {
                let is_new_node = last_nodes[place] != entry.node && first.node != entry.node;
                first.more_nodes = first.more_nodes.saturating_add(entry.more_nodes).saturating_add(is_new_node.into());
                last_nodes[place] = entry.node;
            }
        }
    }
    folded
}
