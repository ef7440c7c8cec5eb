//! What is known of the symbols beyond their ranges. `prover/learn.rs` adds to it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::condition::Condition;
use super::memo::Memo;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Monomial, Name, Size};

/// With nothing known and nothing asked, it holds no memory.
#[derive(Default)]
pub(crate) struct Facts {
    relations: Option<Rc<Relations>>,
    memo: OnceCell<Box<Memo>>,
    without_ranges: OnceCell<Box<Facts>>,
}

#[derive(Clone, Default)]
pub(super) struct Relations {
    /// Symbols that an equality replaces. No value here, and no joint condition, has one of them.
    pub solved: BTreeMap<Name, Size>,
    pub joint: Vec<Joint>,
    /// Symbols that data or a definition gives, rather than the inputs. No other is rewritten to them.
    pub derived: BTreeSet<Name>,
}

/// A condition that is joined to each goal that shares a symbol with it.
#[derive(Clone)]
pub(super) struct Joint {
    pub condition: Condition,
    pub symbols: BTreeSet<Name>,
    pub rewrite: Option<Rewrite>,
}

#[derive(Clone)]
pub(super) enum Rewrite {
    /// `dividend == divisor * quotient`, where `quotient` is the atom `dividend // divisor`.
    Multiple { dividend: Size, divisor: i128, quotient: Atom },
    /// A product of atoms with one value, as in `(h // 8)*(w // 8) == 16`.
    Product { factors: Monomial, value: Size },
}

impl Facts {
    /// The same facts, with nothing remembered.
    pub fn fork(&self) -> Self {
        Self { relations: self.relations.clone(), ..Self::default() }
    }

    /// No facts, with the answers that `keep_answers_of` last kept.
    pub fn ranges_alone(&self) -> Self {
        Self { memo: self.memo().for_ranges_alone.take().map(OnceCell::from).unwrap_or_default(), ..Self::default() }
    }

    pub fn keep_answers_of(&self, ranges_alone: Self) {
        self.memo().for_ranges_alone.set(ranges_alone.memo.into_inner());
    }

    /// No facts, to remember what holds whatever the ranges are.
    pub(super) fn without_ranges(&self) -> &Self {
        self.without_ranges.get_or_init(Box::default)
    }

    /// Must follow every change to a symbol's range.
    pub fn forget_answers(&mut self) {
        self.memo.take();
    }

    /// How many conditions are known that ranges cannot hold.
    #[inline]
    pub fn count(&self) -> usize {
        self.relations.as_ref().map_or(0, |relations| relations.solved.len() + relations.joint.len())
    }

    /// Adds a condition as it stands, to be joined to goals. It narrows and rewrites nothing.
    pub fn join(&mut self, condition: Condition) {
        self.relations_mut().joint.push(Joint { symbols: condition.symbols(), condition, rewrite: None });
    }

    pub fn mark_derived(&mut self, name: Name) {
        self.relations_mut().derived.insert(name);
    }

    /// Marks the symbols that were derived in a branch, since they outlive it.
    pub fn keep_derived(&mut self, branch: &Self) {
        let count = |facts: &Self| facts.relations().map_or(0, |relations| relations.derived.len());
        if let Some(inner) = branch.relations().filter(|_| count(branch) > count(self)) {
            self.relations_mut().derived.clone_from(&inner.derived);
        }
    }

    pub fn is_derived(&self, name: &str) -> bool {
        self.relations.as_ref().is_some_and(|relations| relations.derived.contains(name))
    }

    pub(super) fn memo(&self) -> &Memo {
        self.memo.get_or_init(Box::default)
    }

    pub(super) fn relations(&self) -> Option<&Relations> {
        self.relations.as_deref()
    }

    pub(super) fn relations_mut(&mut self) -> &mut Relations {
        self.forget_answers();
        Rc::make_mut(self.relations.get_or_insert_default())
    }
}

impl Relations {
    /// Up to `most` joint conditions that have one of the symbols, or that chain to one. The nearest come first.
    pub fn related(&self, mut symbols: BTreeSet<Name>, most: usize, budget: &Budget) -> Result<Vec<&Joint>> {
        let (mut found, mut rest): (Vec<&Joint>, Vec<&Joint>) = (Vec::new(), self.joint.iter().rev().collect());
        while found.len() < most && !symbols.is_empty() {
            budget.charge(rest.len() as u64)?;
            let start = found.len();
            found.extend(rest.extract_if(.., |joint| !joint.symbols.is_disjoint(&symbols)));
            symbols = found[start..].iter().flat_map(|joint| joint.symbols.iter().cloned()).collect();
        }
        found.truncate(most);
        Ok(found)
    }
}
