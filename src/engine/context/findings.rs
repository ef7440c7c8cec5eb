//! Open conditions that are noted, taken as known, and listed at the end for people and programs to read.

use super::history::{Event, Finding};
use super::state::{Context, Site};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::MAX_QUESTION_STEPS;
use crate::engine::symbolic::{Condition, Point, Scope};

/// The most findings of one kind in a row that are compared with each other. It takes a proof for each.
const MOST_COMPARED: usize = 48;

impl Context<'_> {
    /// From here on, an open condition becomes a finding and a fact.
    pub(crate) fn find_conditions(&mut self) {
        let start = (self.scope.clone(), self.facts.fork());
        self.history_mut().start = Some(start);
    }

    #[inline]
    pub(crate) fn finds_conditions(&self) -> bool {
        self.history().is_some_and(|history| history.start.is_some())
    }

    /// Takes a condition that the caller states as known from the start.
    pub(crate) fn constrain(&mut self, condition: Condition) -> Result<()> {
        let is_possible = !self.prover().refutes(&condition)? && self.learn_readably(&condition)?.is_some();
        if !is_possible {
            let message = "no values in the symbols' ranges meet it, together with the constraints before it";
            return Err(Error::new(Reason::SymbolConflict, message));
        }
        if self.finds_conditions() && self.history().is_some_and(|history| history.events.is_empty()) {
            self.find_conditions();
        }
        Ok(())
    }

    /// Learns the condition, and gives its short form. `None` if nothing meets it.
    fn learn_readably(&mut self, condition: &Condition) -> Result<Option<Condition>> {
        let readable = self.prover().readable(condition)?;
        if !self.try_learn(&readable)? {
            return Ok(None);
        }
        // The prover may not find its way back from the short form.
        let is_possible = readable == *condition || self.proves(condition)? || self.try_learn(condition)?;
        Ok(is_possible.then_some(readable))
    }

    /// Notes an open condition at the current site. False if it turns out that nothing meets it.
    pub(super) fn find(&mut self, condition: &Condition, is_required: bool) -> Result<bool> {
        self.record(self.finding(condition.clone(), is_required))
    }

    pub(super) fn finding(&self, condition: Condition, is_required: bool) -> Finding {
        let Site { op, node, line } = self.site;
        Finding { condition, is_required, op: op.to_owned(), node: node.to_owned(), line, fails_at: Point::new() }
    }

    /// Notes a branch's finding, as the condition that it puts on the code around the branch.
    pub(super) fn find_again(&mut self, condition: Condition, finding: Finding) -> Result<()> {
        let is_required = finding.is_required;
        if self.proves(&condition)? || self.record(Finding { condition: condition.clone(), ..finding })? {
            Ok(())
        } else if is_required {
            Err(Error::argument(format!("this is valid only if {condition}, which never holds")))
        } else {
            Err(self.depends("the result has one form if", &condition)?)
        }
    }

    fn record(&mut self, finding: Finding) -> Result<bool> {
        let Some(readable) = self.learn_readably(&finding.condition)? else { return Ok(false) };
        for condition in readable.conjuncts().iter().filter(|&condition| *condition != true.into()) {
            self.budget.charge(16 + (finding.op.len() + finding.node.len()) as u64 / 8)?;
            let found = Finding { condition: condition.clone(), ..finding.clone() };
            self.budget.hold(found.estimated_bytes())?;
            self.history_mut().events.push(Event::Found(found));
        }
        Ok(true)
    }

    /// The ranges before any finding narrowed them, with the symbols that were made since.
    pub(crate) fn declared_scope(&self) -> Scope {
        let mut scope = self.scope.clone();
        if let Some(history) = self.history() {
            let start = history.start.iter().flat_map(|(scope, _)| scope);
            scope.extend(history.fresh.iter().chain(start).map(|(name, range)| (name.clone(), *range)));
        }
        scope
    }

    /// What was known before any finding.
    pub(crate) fn before_findings(&self) -> Self {
        let mut before = Self::over(self.declared_scope(), self.budget);
        if let Some((_, facts)) = self.history().and_then(|history| history.start.as_ref()) {
            before.facts = facts.fork();
        }
        before.facts.keep_derived(&self.facts);
        before
    }

    /// The findings so far as they were met, with none dropped.
    pub(crate) fn raw_findings(&self) -> impl Iterator<Item = &Finding> {
        let events = self.history().into_iter().flat_map(|history| &history.events);
        events.filter_map(|event| if let Event::Found(finding) = event { Some(finding) } else { None })
    }

    /// The findings in order, each with an example, and without those that the others imply.
    pub(crate) fn findings(&self) -> Result<Vec<Finding>> {
        let found = self.raw_findings().collect::<Vec<_>>();
        let mut kept = Vec::new();
        if found.is_empty() {
            return Ok(kept);
        }
        // Pruning and examples are niceties, so when their steps run out the remaining findings stay as they are.
        let share = Budget::new(MAX_QUESTION_STEPS / 2);
        let mut known = Context::before_findings(self);
        known.budget = &share;
        // One that rests on a finding could hide that finding, so relations serve only for the examples.
        let relations = self.relations();
        // A finding's kind says what happens where it is false, so only neighbours of its kind can stand in for it.
        for run in found.chunk_by(|a, b| a.is_required == b.is_required).flat_map(|run| run.chunks(MOST_COMPARED)) {
            for (index, &finding) in run.iter().enumerate() {
                let fails_at = match known.take_in(&finding.condition, &run[index + 1..], &relations) {
                    Err(error) if error.reason() == Reason::LimitExceeded => Some(Point::new()),
                    outcome => outcome?,
                };
                kept.extend(fails_at.map(|fails_at| Finding { fails_at, ..finding.clone() }));
            }
        }
        self.budget.charge(share.used()).map(|()| kept)
    }

    /// Learns a finding, and gives an example that breaks it. `None` if the others imply it.
    fn take_in(&mut self, condition: &Condition, later: &[&Finding], relations: &[Condition]) -> Result<Option<Point>> {
        self.budget.charge(1)?;
        if self.is_implied(condition, later)? {
            return Ok(None);
        }
        let fails_at = self.counterexample(condition, relations)?;
        self.try_learn(condition).map(|_| Some(fails_at))
    }

    /// `findings`, and after them the definition of each name, for an answer that has no other place for those.
    pub(crate) fn findings_and_definitions(&self) -> Result<Vec<Finding>> {
        let definitions = self.history().into_iter().flat_map(|history| history.definitions.iter().cloned());
        Ok(self.findings()?.into_iter().chain(definitions).collect())
    }

    fn is_implied(&self, condition: &Condition, later: &[&Finding]) -> Result<bool> {
        let later = Condition::all(later.iter().map(|finding| finding.condition.clone()));
        // Without the condition before them, the later ones might divide by zero.
        if !self.proves(&later.is_defined()?)? {
            return self.proves(condition);
        }
        if later.symbols().is_disjoint(&condition.symbols()) {
            return self.proves(condition);
        }
        self.supposing(&later)?.map_or(Ok(false), |given| given.proves(condition))
    }

    fn counterexample(&self, condition: &Condition, relations: &[Condition]) -> Result<Point> {
        let mut inner = self.fork()?;
        if condition.symbols().iter().any(|name| self.facts.is_derived(name)) {
            self.budget.charge(relations.iter().map(Condition::complexity).sum())?;
            relations.iter().for_each(|relation| inner.facts.join(relation.clone()));
        }
        Ok(inner.prover().example(&!condition.clone())?.unwrap_or_default())
    }
}
