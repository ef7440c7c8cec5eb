//! What is known of the symbols beyond their ranges. `prover/learn.rs` adds to it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::condition::Condition;
use super::joints::{Joint, Joints, Number};
use super::memo::Memo;
use super::scope::{Range, Scope};
use crate::engine::size::{Name, Size};

/// The facts about symbols, and the prover's cached answers. Nothing is allocated until the first fact or question.
#[derive(Default)]
pub(crate) struct Facts {
    relations: Option<Rc<Relations>>,
    memo: OnceCell<Box<Memo>>,
    without_ranges: OnceCell<Box<Facts>>,
    /// The open checkpoints, the oldest first.
    checkpoints: Vec<Checkpoint>,
}

#[derive(Clone, Default)]
pub(super) struct Relations {
    /// Symbols that an equality has eliminated, with their values. They occur in no value here and in no joint.
    pub solved: BTreeMap<Name, Size>,
    /// A reverse index of `solved`: each pair is a symbol, and a solved symbol whose value contains it.
    uses: BTreeSet<(Name, Name)>,
    pub joint: Joints,
    /// Symbols whose values come from data or a definition, rather than from the inputs' shapes. An input's symbol is
    /// never solved in terms of a derived symbol.
    pub derived: BTreeSet<Name>,
}

impl Relations {
    /// The solved symbols whose values contain `name`.
    pub fn solved_with<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = &'a Name> {
        let from_first = self.uses.range((name.clone(), Name::default())..);
        from_first.take_while(move |(used, _)| used == name).map(|(_, solved)| solved)
    }

    /// Sets or removes a symbol's solution, and returns the previous solution.
    fn replace_solution(&mut self, name: &Name, value: Option<Size>) -> Option<Size> {
        let symbols = value.as_ref().map(Size::symbols).unwrap_or_default();
        let old = put_or_remove(&mut self.solved, name, value);
        for used in old.iter().flat_map(Size::symbols) {
            self.uses.remove(&(used, name.clone()));
        }
        self.uses.extend(symbols.into_iter().map(|used| (used, name.clone())));
        old
    }
}

impl Facts {
    /// A copy of the facts, without the cached answers or the checkpoints.
    pub fn fork(&self) -> Self {
        Self { relations: self.relations.clone(), ..Self::default() }
    }

    /// An empty set of facts, for proofs from ranges alone. It takes over the cache that `keep_answers_of` last saved.
    pub fn ranges_alone(&self) -> Self {
        Self { memo: self.memo().for_ranges_alone.take().map(OnceCell::from).unwrap_or_default(), ..Self::default() }
    }

    pub fn keep_answers_of(&self, ranges_alone: Self) {
        self.memo().for_ranges_alone.set(ranges_alone.memo.into_inner());
    }

    /// An empty set of facts, whose cache holds the answers that are true for any ranges.
    pub(super) fn without_ranges(&self) -> &Self {
        self.without_ranges.get_or_init(Box::default)
    }

    fn forget_answers(&mut self) {
        self.memo.take();
    }

    /// How many facts are known besides the ranges.
    #[inline]
    pub fn count(&self) -> usize {
        self.relations.as_ref().map_or(0, |relations| relations.solved.len() + relations.joint.count())
    }

    /// Adds the condition as a joint, unchanged. Unlike `learn`, this narrows no range and solves for no symbol.
    pub fn join(&mut self, condition: Condition) {
        self.relations_mut().joint.add(condition, None);
    }

    pub fn mark_derived(&mut self, name: Name) {
        self.relations_mut().derived.insert(name);
    }

    /// Copies the set of derived symbols from `later`, a later state of these facts.
    pub fn keep_derived(&mut self, later: &Self) {
        let count = |facts: &Self| facts.relations().map_or(0, |relations| relations.derived.len());
        if let Some(inner) = later.relations().filter(|_| count(later) > count(self)) {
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

/// An undo log: the old state of everything that has changed since the checkpoint was set. Rolling back costs only as
/// much as the changes did, whereas a snapshot would copy all that is known. A rollback keeps new symbols, and the set
/// of derived symbols.
#[derive(Default)]
struct Checkpoint {
    ranges: BTreeMap<Name, Option<Range>>,
    solutions: BTreeMap<Name, Option<Size>>,
    removed_joints: Vec<(Number, Rc<Joint>)>,
    first_new_joint: Number,
    answers: OnceCell<Box<Memo>>,
}

impl Checkpoint {
    fn restore(&self, scope: &mut Scope, facts: &mut Facts) {
        for (name, range) in &self.ranges {
            put_or_remove(scope, name, *range);
        }
        if facts.relations.is_none() {
            return;
        }
        let relations = facts.relations_mut();
        for (name, value) in &self.solutions {
            relations.replace_solution(name, value.clone());
        }
        relations.joint.remove_from(self.first_new_joint);
        self.removed_joints.iter().for_each(|(number, removed)| relations.joint.put(*number, removed.clone()));
    }

    fn note_removed(&mut self, number: Number, joint: Rc<Joint>) {
        if number < self.first_new_joint {
            self.removed_joints.push((number, joint));
        }
    }
}

/// Sets the entry, or removes it for `None`. Returns the previous value.
fn put_or_remove<T>(map: &mut BTreeMap<Name, T>, name: &Name, value: Option<T>) -> Option<T> {
    match value {
        Some(value) => map.insert(name.clone(), value),
        None => map.remove(name),
    }
}

/// Checkpoints, and the changes that they can undo.
impl Facts {
    /// Starts logging changes. The caller must end with `keep_changes` or `roll_back`.
    pub(super) fn set_checkpoint(&mut self) {
        let first_new_joint = self.relations().map_or(0, |relations| relations.joint.next_number());
        self.checkpoints.push(Checkpoint { first_new_joint, ..Checkpoint::default() });
    }

    /// Sets a checkpoint that will always be rolled back. The cached answers are set aside, and `roll_back` restores
    /// them.
    pub fn begin_branch(&mut self) {
        self.set_checkpoint();
        if let Some(checkpoint) = self.checkpoints.last_mut() {
            checkpoint.answers = std::mem::take(&mut self.memo);
        }
    }

    pub(super) fn keep_changes(&mut self) {
        let (Some(inner), Some(outer)) = (self.checkpoints.pop(), self.checkpoints.last_mut()) else { return };
        for (name, range) in inner.ranges {
            outer.ranges.entry(name).or_insert(range);
        }
        for (name, value) in inner.solutions {
            outer.solutions.entry(name).or_insert(value);
        }
        inner.removed_joints.into_iter().for_each(|(number, joint)| outer.note_removed(number, joint));
    }

    pub fn roll_back(&mut self, scope: &mut Scope) {
        if let Some(checkpoint) = self.checkpoints.pop() {
            checkpoint.restore(scope, self);
            self.memo = checkpoint.answers;
        }
    }

    /// A copy of what is known outside every branch.
    pub fn outside_branches(&self, scope: &Scope) -> (Scope, Self) {
        let mut scope = scope.clone();
        let mut facts = self.fork();
        self.checkpoints.iter().rev().for_each(|checkpoint| checkpoint.restore(&mut scope, &mut facts));
        (scope, facts)
    }

    pub fn set_range(&mut self, scope: &mut Scope, name: &Name, range: Range) {
        let old = scope.insert(name.clone(), range);
        self.forget_answers();
        if let Some(checkpoint) = self.checkpoints.last_mut() {
            checkpoint.ranges.entry(name.clone()).or_insert(old);
        }
    }

    /// Adds a symbol with a range that survives rollbacks, since a value that is made in a branch can outlive the
    /// branch.
    pub fn introduce(&mut self, scope: &mut Scope, name: &Name, range: Range) {
        if scope.insert(name.clone(), range).is_none() {
            return;
        }
        self.forget_answers();
        for checkpoint in &mut self.checkpoints {
            checkpoint.ranges.remove(name);
            checkpoint.answers.take();
        }
    }

    pub(super) fn set_solution(&mut self, name: &Name, value: Option<Size>) {
        let old = self.relations_mut().replace_solution(name, value);
        if let Some(checkpoint) = self.checkpoints.last_mut() {
            checkpoint.solutions.entry(name.clone()).or_insert(old);
        }
    }

    pub(super) fn take_joint(&mut self, number: Number) -> Option<Condition> {
        let joint = self.relations_mut().joint.take(number)?;
        let condition = joint.condition.clone();
        if let Some(checkpoint) = self.checkpoints.last_mut() {
            checkpoint.note_removed(number, joint);
        }
        Some(condition)
    }
}
