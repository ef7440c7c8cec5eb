//! Findings are the open conditions that a program or graph needs. Each is recorded, taken as a fact from then on, and
//! listed in the answer.

use super::history::{Event, Finding};
use super::state::{Context, Site};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::MAX_QUESTION_STEPS;
use crate::engine::symbolic::{Condition, Point, Scope};

/// The most consecutive findings of one kind that are checked for implying each other. Each check takes a proof.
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

    /// Takes a caller's constraint as known from the start, so that it is not reported as a finding.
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

    /// Learns the condition, and returns its readable form. `None` if it contradicts the facts.
    fn learn_readably(&mut self, condition: &Condition) -> Result<Option<Condition>> {
        let readable = self.prover().readable(condition)?;
        if !self.try_learn(&readable)? {
            return Ok(None);
        }
        // The prover may be unable to derive the original from the readable form, and then the original is learned too.
        let is_possible = readable == *condition || self.proves(condition)? || self.try_learn(condition)?;
        Ok(is_possible.then_some(readable))
    }

    /// Records an open condition as a finding at the current site. Returns false if it contradicts the facts.
    pub(super) fn find(&mut self, condition: &Condition, is_required: bool) -> Result<bool> {
        self.record(self.finding(condition.clone(), is_required))
    }

    pub(super) fn finding(&self, condition: Condition, is_required: bool) -> Finding {
        let Site { op, node, line } = self.site;
        Finding { condition, is_required, op: op.to_owned(), node: node.to_owned(), line, fails_at: Point::new() }
    }

    /// Records a finding from a branch that has ended. `condition` restates it for the code around the branch.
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

    /// A context that knows only what was known before the first finding.
    pub(crate) fn before_findings(&self) -> Self {
        let mut before = Self::over(self.declared_scope(), self.budget);
        if let Some((_, facts)) = self.history().and_then(|history| history.start.as_ref()) {
            before.facts = facts.fork();
        }
        before.facts.keep_derived(&self.facts);
        before
    }

    /// The findings so far, in order, including any that the others imply.
    pub(crate) fn raw_findings(&self) -> impl Iterator<Item = &Finding> {
        let events = self.history().into_iter().flat_map(|history| &history.events);
        events.filter_map(|event| if let Event::Found(finding) = event { Some(finding) } else { None })
    }

    /// The findings in order, each with a counterexample if one is found. Findings that the others imply are dropped.
    pub(crate) fn findings(&self) -> Result<Vec<Finding>> {
        let found = self.raw_findings().collect::<Vec<_>>();
        let mut kept = Vec::new();
        if found.is_empty() {
            return Ok(kept);
        }
        // Pruning and examples are optional, so when their budget runs out the remaining findings stay as they are.
        let share = Budget::new(MAX_QUESTION_STEPS / 2);
        let mut known = Context::before_findings(self);
        known.budget = &share;
        // A relation may hold only because of a finding, and would then make the finding look implied. So relations are
        // used for the examples, but not for pruning.
        let relations = self.relations();
        // A required finding and an assumed one mean different things where they are false. So a finding is compared
        // with later ones only within a run of its own kind.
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

    /// Learns a finding, and returns a point at which it fails. `None` if the earlier and `later` findings imply it.
    fn take_in(&mut self, condition: &Condition, later: &[&Finding], relations: &[Condition]) -> Result<Option<Point>> {
        self.budget.charge(1)?;
        if self.is_implied(condition, later)? {
            return Ok(None);
        }
        let fails_at = self.counterexample(condition, relations)?;
        self.try_learn(condition).map(|_| Some(fails_at))
    }

    /// `findings`, followed by the definition of each abbreviation, for an answer that has no separate field for
    /// definitions.
    pub(crate) fn findings_and_definitions(&self) -> Result<Vec<Finding>> {
        let definitions = self.history().into_iter().flat_map(|history| history.definitions.iter().cloned());
        Ok(self.findings()?.into_iter().chain(definitions).collect())
    }

    fn is_implied(&self, condition: &Condition, later: &[&Finding]) -> Result<bool> {
        let later = Condition::all(later.iter().map(|finding| finding.condition.clone()));
        // If the later findings might divide by zero without this one, they cannot replace it.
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
