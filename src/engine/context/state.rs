//! The state of one question: its symbols, what is known of them, and its budget.

use super::history::History;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Declarations, Facts, Name, Prover, Range, Scope, Size, Truth, learn};

/// The origin of a condition: an op, at a node of a graph or on a line of a program.
#[derive(Clone, Copy, Default)]
pub(crate) struct Site<'a> {
    pub op: &'a str,
    pub node: &'a str,
    pub line: u32,
}

pub(crate) struct Context<'a> {
    /// The symbols' ranges, narrowed by the facts. Change one through `set_range` or `try_learn`.
    pub(crate) scope: Scope,
    pub(crate) facts: Facts,
    pub(crate) budget: &'a Budget,
    pub(crate) site: Site<'a>,
    /// Accept descriptors that are valid for only some values, as a signature's ports may be.
    pub(crate) is_tolerant: bool,
    /// Whether the running op has given its result storage of its own.
    pub(crate) copies: Truth,
    /// How many buffer numbers have been handed out.
    storages: u32,
    pub(crate) declarations: &'a Declarations,
    /// Allocated on first use, so that a question about static shapes does not pay for it.
    history: Option<Box<History>>,
}

impl<'a> Context<'a> {
    #[inline]
    pub(crate) fn new(declarations: &'a Declarations, budget: &'a Budget) -> Result<Self> {
        Ok(Self::in_scope(declarations.scope()?, declarations, budget))
    }

    /// A context over ranges that are already final, with no declarations to apply.
    #[inline]
    pub(crate) fn over(scope: Scope, budget: &'a Budget) -> Self {
        static NONE: Declarations = Declarations::EMPTY;
        Self::in_scope(scope, &NONE, budget)
    }

    #[inline]
    fn in_scope(scope: Scope, declarations: &'a Declarations, budget: &'a Budget) -> Self {
        Self {
            scope,
            facts: Facts::default(),
            budget,
            site: Site::default(),
            is_tolerant: false,
            copies: Truth::Never,
            storages: 0,
            declarations,
            history: None,
        }
    }

    #[inline]
    pub(super) fn history(&self) -> Option<&History> {
        self.history.as_deref()
    }

    pub(super) fn history_mut(&mut self) -> &mut History {
        self.history.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn prover(&self) -> Prover<'_> {
        Prover { scope: &self.scope, facts: Some(&self.facts), budget: self.budget }
    }

    #[inline]
    pub(crate) fn proves(&self, condition: &Condition) -> Result<bool> {
        self.prover().proves(condition)
    }

    #[inline]
    pub(crate) fn simplify(&self, size: &Size) -> Result<Size> {
        self.prover().simplify(size)
    }

    /// 0 until something is learned, and another number whenever the facts change.
    #[inline]
    pub(crate) fn facts_version(&self) -> u64 {
        self.history().map_or(0, |history| history.version)
    }

    /// A number for a new buffer. The budget runs out long before the counter could overflow.
    pub(crate) fn new_storage(&mut self) -> u32 {
        self.storages += 1;
        self.storages
    }

    pub(crate) fn set_range(&mut self, name: &Name, range: Range) {
        self.facts.set_range(&mut self.scope, name, range);
    }

    /// Takes the condition as known from here on. False, with nothing changed, if it contradicts the facts.
    pub(crate) fn try_learn(&mut self, condition: &Condition) -> Result<bool> {
        let is_possible = learn(&mut self.scope, &mut self.facts, condition, self.budget)?;
        self.history_mut().version += u64::from(is_possible);
        Ok(is_possible)
    }

    /// A copy of the context in which the condition is a fact too, for proofs. `None` if it contradicts the facts.
    pub(crate) fn supposing(&self, condition: &Condition) -> Result<Option<Self>> {
        let mut inner = self.fork()?;
        inner.is_tolerant = self.is_tolerant;
        inner.history_mut().version = self.facts_version() + 1;
        Ok(learn(&mut inner.scope, &mut inner.facts, condition, self.budget)?.then_some(inner))
    }

    /// A copy of the symbols and facts, with an empty history.
    pub(crate) fn fork(&self) -> Result<Self> {
        self.budget.charge((self.scope.len() + self.facts.count()) as u64)?;
        Ok(Self { facts: self.facts.fork(), ..Self::in_scope(self.scope.clone(), self.declarations, self.budget) })
    }
}
