//! The new model's symbols as sizes of the old one. They are matched by their places in the ports, and not by name.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::signature::definition::{Port, Signature};
use crate::engine::signature::demands::{SharedSize, Solution};
use crate::engine::symbolic::{Name, Size, is_anonymous};

/// The old model's optional inputs that a request leaves out.
pub(super) type Absent = BTreeSet<String>;

pub(super) struct Matching<'a> {
    pub solution: Solution<'a>,
    /// Each symbol of the new model that no input decides, with the one of the old model that it is taken for. It is a
    /// size that the data decides, or one that a request binds: a signature does not say which.
    pub free_pairs: BTreeMap<Name, Name>,
}

impl Signature {
    pub(super) fn input_symbols(&self) -> BTreeSet<Name> {
        self.inputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.symbols()).cloned().collect()
    }

    /// Whether there is a graph behind it. One that is written by hand says all there is to say, and is taken at its
    /// word.
    pub(super) fn is_analysed(&self) -> bool {
        !(self.graph_digest.is_empty() && self.peak_nbytes.is_empty() && self.unchecked.is_empty())
            || self.outputs.iter().any(|port| port.is_inferred)
    }

    /// The sizes of the inputs that both have, without the absent ones.
    pub(super) fn sizes_given_by<'s>(&'s self, old: &'s Self, absent: &Absent) -> Vec<SharedSize<'s>> {
        let mut sizes = self.shared_sizes(old);
        sizes.retain(|(port, ..)| !absent.contains(port.name.as_str()));
        sizes
    }

    /// The symbols that neither an input nor an equality decides.
    pub(super) fn free_symbols(&self, budget: &Budget) -> Result<BTreeSet<Name>> {
        let decided = self.input_symbols().into_iter().map(|name| (name.clone(), Size::symbol(name))).collect();
        let decided = self.solve_sizes(&[], decided, budget)?.values;
        Ok(self.scope.keys().filter(|name| !decided.contains_key(*name)).cloned().collect())
    }

    /// Each of our outputs, with the new model's of that name.
    pub(super) fn paired_outputs<'s>(&'s self, new: &'s Self) -> impl Iterator<Item = (&'s Port, Option<&'s Port>)> {
        let by_name: BTreeMap<_, _> = new.outputs.iter().map(|port| (port.name.as_str(), port)).collect();
        self.outputs.iter().map(move |port| (port, by_name.get(port.name.as_str()).copied()))
    }
}

impl<'a> Matching<'a> {
    /// A symbol of an input that is absent, or that cannot be solved for, is left with no value.
    pub fn new(old: &Signature, new: &Signature, absent: &Absent, budget: &'a Budget) -> Result<Self> {
        let sizes = new.sizes_given_by(old, absent);
        budget.start_question();
        let (old_free, new_free) = (old.free_symbols(budget)?, new.free_symbols(budget)?);

        let mut by_place = Vec::new();
        for (was, is) in old.paired_outputs(new) {
            if let Some((was, is)) = was.tensor.as_ref().zip(is.and_then(|port| port.tensor.as_ref())) {
                let sizes = is.shape().iter().zip(was.shape());
                by_place.extend(sizes.filter_map(|(is, was)| is.as_symbol().zip(was.as_symbol())));
            }
        }
        // One that no port shows has only its name to go by.
        let by_name = new_free.iter().filter(|name| !is_anonymous(name)).map(|name| (name, name));
        let mut unpaired = old_free;
        let mut free_pairs = BTreeMap::new();
        for (is, was) in by_place.into_iter().chain(by_name) {
            if new_free.contains(is) && !free_pairs.contains_key(is) && unpaired.remove(was) {
                free_pairs.insert(is.clone(), was.clone());
            }
        }
        let values = free_pairs.iter().map(|(is, was)| (is.clone(), Size::symbol(was.clone()))).collect();
        Ok(Self { solution: new.solve_sizes(&sizes, values, budget)?, free_pairs })
    }
}
