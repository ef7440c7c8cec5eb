//! The most bytes of activations that are live at once, as nodes run one at a time in the file's order.

use std::collections::{HashMap, HashSet};

use super::aliasing::shared_input;
use super::ledger::Ledger;
use super::schema::{Graph, Node};
use super::symbols::Symbols;
use crate::engine::context::indicator;
use crate::engine::{Condition, Context, Size};

/// Sums that are each the largest somewhere.
const MOST_CANDIDATES: usize = 64;

pub(super) struct Peak<'s, 'a> {
    pub(super) symbols: &'s Symbols<'a>,
    pub(super) reading: &'s Context<'a>,
    /// A peak is given only where the ledger's findings hold.
    pub(super) ledger: &'s Ledger<'a>,
    /// A symbol for the bytes of a branch that cannot be worked out.
    pub(super) unknown: Size,
}

impl<'a> Peak<'_, 'a> {
    /// Expressions of which the peak is the largest. `None` if a tensor's size cannot be read, or they grow too long.
    pub(super) fn of(&self, graph: &'a Graph, inputs: impl Iterator<Item = &'a str>) -> Option<Vec<Size>> {
        let held =
            inputs.map(|name| self.nbytes(graph, name)).try_fold(Size::ZERO, |sum, bytes| sum.add(&bytes?).ok())?;
        self.largest(self.sums(graph, held)?)
    }

    fn nbytes(&self, graph: &'a Graph, name: &str) -> Option<Size> {
        let tensor = graph.tensor_values.get(name)?;
        let bytes = Size::from(i64::from(tensor.dtype()?.bits()? / 8));
        self.reading.product(self.symbols.shape(self.reading, tensor)?.iter().chain([&bytes])).ok()
    }

    /// The live bytes at each node after which some are freed, and at the end. `held` are live throughout.
    fn sums(&self, graph: &'a Graph, held: Size) -> Option<Vec<Size>> {
        let mut freed_after = vec![Vec::new(); graph.nodes.len()];
        let buffers = buffers(graph);
        let mut live = held;
        let mut sums = Vec::new();
        let mut has_grown = true;
        for (step, node) in graph.nodes.iter().enumerate() {
            self.reading.budget.start_question();
            sums.extend(self.inner_sums(graph, node, &live)?);
            for (name, &last_step) in node.tensors_written().filter_map(|name| buffers.get_key_value(name)) {
                let bytes = self.nbytes(graph, name)?;
                (live, has_grown) = (self.reading.add(&live, &bytes).ok()?, true);
                if let Some(freed) = freed_after.get_mut(last_step) {
                    freed.push(bytes);
                }
            }
            for bytes in std::mem::take(&mut freed_after[step]) {
                sums.extend(std::mem::take(&mut has_grown).then(|| live.clone()));
                live = self.reading.sub(&live, &bytes).ok()?;
            }
        }
        sums.push(live);
        Some(sums)
    }

    /// The sums inside the node's subgraphs. A branch that the sizes decide adds nothing where it is not taken.
    fn inner_sums(&self, graph: &'a Graph, node: &'a Node, live: &Size) -> Option<Vec<Size>> {
        let cx = self.reading;
        let mut sums = Vec::new();
        let predicate = node.inputs.first().filter(|_| node.op() == "cond");
        let predicate = predicate.and_then(|predicate| self.symbols.truth(cx, graph, &predicate.arg));
        let predicate = predicate.and_then(|predicate| self.ledger.resolved(&predicate).ok());
        let Some(predicate) = predicate.filter(|predicate| self.ledger.is_about_inputs(predicate)) else {
            let each = node.subgraphs().map(|subgraph| self.sums(subgraph, live.clone()));
            return Some(each.collect::<Option<Vec<_>>>()?.concat());
        };
        let is_defined =
            |sum: &Size| sum.is_defined().and_then(|is_defined| self.ledger.cx.proves(&is_defined)).unwrap_or(false);
        for (branch, taken) in node.subgraphs().zip([predicate.clone(), !predicate]) {
            let own = self.sums(branch, Size::ZERO).filter(|sums| sums.iter().all(is_defined));
            cx.budget.start_question();
            let is_taken = indicator(cx, &taken).ok()?;
            for sum in own.unwrap_or_else(|| vec![self.unknown.clone()]) {
                sums.push(cx.add(live, &cx.mul(&is_taken, &sum).ok()?).ok()?);
            }
        }
        Some(sums)
    }

    /// Drops each sum that another is never below. The last go first, since later layers hold more.
    fn largest(&self, sums: Vec<Size>) -> Option<Vec<Size>> {
        let covers = |a: &Size, b: &Size| self.ledger.cx.proves(&Condition::at_least(a, b).ok()?).ok();
        let mut seen = HashSet::new();
        let mut kept = Vec::<Size>::new();
        for sum in sums.into_iter().rev().filter(|sum| seen.insert(sum.clone())) {
            self.reading.budget.start_question();
            if !kept.iter().try_fold(false, |is_covered, other| Some(is_covered || covers(other, &sum)?))? {
                kept.retain(|other| covers(&sum, other) != Some(true));
                kept.push(sum);
            }
            if kept.len() > MOST_CANDIDATES {
                return None;
            }
        }
        Some(kept)
    }
}

/// The tensors that the nodes allocate, each with the last step that reads it or a view of it.
fn buffers(graph: &Graph) -> HashMap<&str, usize> {
    let mut owners = HashMap::new();
    let mut last_steps = HashMap::new();
    for (step, node) in graph.nodes.iter().enumerate() {
        last_steps.extend(node.tensors_read().filter_map(|name| Some((*owners.get(name)?, step))));
        match shared_input(graph, node).map(|source| owners.get(source).copied()) {
            Some(Some(owner)) => owners.extend(node.tensors_written().map(|name| (name, owner))),
            // A view of a weight or of an input.
            Some(None) => {}
            None => {
                owners.extend(node.tensors_written().map(|name| (name, name)));
                last_steps.extend(node.tensors_written().map(|name| (name, step)));
            }
        }
    }
    let returned = graph.outputs.iter().flat_map(|output| output.tensors());
    last_steps.extend(returned.filter_map(|name| Some((*owners.get(name)?, usize::MAX))));
    last_steps
}
