//! Joints are the facts that a symbol's range cannot express, such as `a <= b`. They are indexed by symbol, because a
//! graph may have thousands of data-dependent sizes, each with a bound, and a proof about one size must not pay for the
//! others.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::condition::Condition;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Monomial, Name, Size};

/// A fact that the prover takes as a premise for goals that share a symbol with it.
pub(super) struct Joint {
    pub condition: Condition,
    pub symbols: BTreeSet<Name>,
    pub rewrite: Option<Rewrite>,
}

pub(super) enum Rewrite {
    /// `dividend == divisor * quotient`, where `quotient` is the atom `dividend // divisor`.
    Multiple { dividend: Size, divisor: i128, quotient: Atom },
    /// A product of atoms that equals a constant, as in `(h // 8)*(w // 8) == 16`.
    Product { factors: Monomial, value: Size },
}

/// Identifies a joint. Newer joints have higher numbers.
pub(super) type Number = u64;

#[derive(Clone, Default)]
pub(super) struct Joints {
    by_number: BTreeMap<Number, Rc<Joint>>,
    by_symbol: BTreeSet<(Name, Number)>,
    rewriting: BTreeSet<Number>,
    next: Number,
}

impl Joints {
    pub fn count(&self) -> usize {
        self.by_number.len()
    }

    pub fn add(&mut self, condition: Condition, rewrite: Option<Rewrite>) {
        self.put(self.next, Rc::new(Joint { symbols: condition.symbols(), condition, rewrite }));
        self.next += 1;
    }

    pub fn next_number(&self) -> Number {
        self.next
    }

    pub fn remove_from(&mut self, first: Number) {
        while let Some((&newest, _)) = self.by_number.range(first..).next_back() {
            self.take(newest);
        }
    }

    pub fn has_rewrites(&self) -> bool {
        !self.rewriting.is_empty()
    }

    pub fn put(&mut self, number: Number, joint: Rc<Joint>) {
        self.by_symbol.extend(joint.symbols.iter().map(|name| (name.clone(), number)));
        self.rewriting.extend(joint.rewrite.as_ref().map(|_| number));
        self.by_number.insert(number, joint);
    }

    pub fn take(&mut self, number: Number) -> Option<Rc<Joint>> {
        let joint = self.by_number.remove(&number)?;
        for name in &joint.symbols {
            self.by_symbol.remove(&(name.clone(), number));
        }
        self.rewriting.remove(&number);
        Some(joint)
    }

    /// The numbers of the joints that contain the symbol, the newest first.
    pub fn numbers_with(&self, name: &Name) -> impl Iterator<Item = Number> + use<'_> {
        self.by_symbol.range((name.clone(), 0)..=(name.clone(), Number::MAX)).rev().map(|(_, number)| *number)
    }

    pub fn has(&self, condition: &Condition, budget: &Budget) -> Result<bool> {
        // An equal joint would be listed under every one of its symbols. So the lists are read in turn, and the search
        // ends when the shortest does.
        let mut lists: Vec<_> = condition.symbols().iter().map(|name| self.numbers_with(name)).collect();
        for turn in (0..lists.len()).cycle() {
            budget.charge(1)?;
            let Some(number) = lists[turn].next() else { break };
            if self.by_number[&number].condition == *condition {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The rewrites whose symbols are all among `symbols`, the oldest first.
    pub fn rewrites_within(&self, symbols: &BTreeSet<Name>, budget: &Budget) -> Result<Vec<&Rewrite>> {
        budget.charge(self.rewriting.len() as u64)?;
        let joints = self.rewriting.iter().map(|number| &self.by_number[number]);
        Ok(joints.filter(|joint| joint.symbols.is_subset(symbols)).filter_map(|joint| joint.rewrite.as_ref()).collect())
    }

    /// Up to `most` joints that contain one of the symbols, or are linked to one through other joints. The search is
    /// breadth first, and takes the newest joints first at each distance.
    pub fn related(&self, mut symbols: BTreeSet<Name>, most: usize, budget: &Budget) -> Result<Vec<&Joint>> {
        let mut found = Vec::<&Joint>::new();
        let mut seen = BTreeSet::new();
        let mut frontier: Vec<_> = symbols.iter().cloned().collect();
        while found.len() < most && !frontier.is_empty() {
            let room = most - found.len();
            let mut nearest = BTreeSet::new();
            for name in frontier.drain(..) {
                let unseen = self.numbers_with(&name).filter(|number| !seen.contains(number)).take(room);
                budget.charge(1 + unseen.map(|number| nearest.insert(number)).count() as u64)?;
            }
            for number in nearest.into_iter().rev().take(room) {
                let joint = &self.by_number[&number];
                frontier.extend(joint.symbols.iter().filter(|&name| symbols.insert(name.clone())).cloned());
                seen.insert(number);
                found.push(joint);
            }
        }
        Ok(found)
    }
}
