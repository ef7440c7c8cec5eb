//! Tries to prove that the new model runs on every request that the old one may have run, with the same outputs.
//!
//! A request that is unchecked on the old model may have run there, so all but the refused ones count. Each must be
//! proved on the new model. If both have the same graph, it is enough that the new one does not refuse it.

mod outputs;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use super::cases::{Case, Cases};
use super::change::{Change, ChangeKind};
use super::matching::{Absent, Matching};
use super::region::Region;
use super::values::{ELEMENT, elements_of};
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::signature::conditions::open_finding;
use crate::engine::signature::definition::{Port, Signature, ValueRange};
use crate::engine::signature::demands::Solution;
use crate::engine::symbolic::{Condition, Name, Size, is_anonymous};

/// The models are not proved compatible from the first gap on. Later ones only add to the report.
const MOST_GAPS: usize = 64;
/// Every choice among these is proved apart.
const MOST_OPTIONAL_INPUTS: usize = 6;

/// Requests for which something is not proved.
pub(super) struct Gap<'a> {
    pub region: Region<'a>,
    pub absent: Absent,
    /// The input whose values are in doubt, and one of its elements.
    pub element: Option<(String, Size)>,
    /// What to report if no request in it shows more.
    pub doubt: Change,
}

pub(super) struct Proof<'a> {
    pub old_cases: Cases<'a>,
    pub new_cases: Cases<'a>,
    pub is_same_graph: bool,
    pub budget: &'a Budget,
    /// How many symbols the proof has made, so that each gets a name of its own.
    pub made_symbols: Cell<usize>,
}

/// The requests of one case of the old model, on their way through what one case of the new model asks of them.
struct Step<'s, 'a> {
    proof: &'s Proof<'a>,
    old: &'s Signature,
    new: Case<'s>,
    /// Whether the old model's findings all hold, so that its entries may refuse values and its outputs are known.
    is_old_known: bool,
    absent: &'s Absent,
    /// The requests that meet all that was asked so far.
    region: Region<'a>,
    gaps: &'s mut Vec<Gap<'a>>,
}

/// Adds a gap, while there is room.
fn note<'a>(gaps: &mut Vec<Gap<'a>>, gap: Gap<'a>) {
    if gaps.len() < MOST_GAPS {
        gaps.push(gap);
    }
}

/// The requests that meet a model's ports, and its constraints on them. `None` if there are none.
pub(super) fn stated_region<'a>(signature: &Signature, budget: &'a Budget) -> Result<Option<Region<'a>>> {
    let mut region = Region::over(signature.scope.clone(), budget);
    let sizes = signature.inputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.shape());
    let mut conditions = Vec::new();
    for size in sizes.filter(|size| !size.is_plain()) {
        conditions.push(size.is_defined()?.and(Condition::is_nonnegative(size)?));
    }
    let constraints = signature.constraints.iter().flat_map(|constraint| constraint.condition.conjuncts());
    conditions.extend(constraints.filter(|part| part.symbols().is_disjoint(&signature.model_symbols)).cloned());
    for condition in &conditions {
        if !region.narrow(condition)? {
            return Ok(None);
        }
    }
    Ok(Some(region))
}

impl<'a> Proof<'a> {
    /// Adds the gaps that the proof leaves. Gives the requests that both models are likely to take, if there are any.
    pub fn cover(&self, old: Case, new: &Signature, gaps: &mut Vec<Gap<'a>>) -> Result<Option<Region<'a>>> {
        let signature = old.signature;
        let Some(mut region) = stated_region(signature, self.budget)? else { return Ok(None) };
        for (index, finding) in signature.findings.iter().enumerate() {
            if !finding.is_required
                && let Some(unchecked) = region.exception_to(&finding.condition)?
            {
                self.cover_unchecked(old, index, unchecked, new, gaps)?;
            }
            if !region.narrow(&finding.condition)? {
                return Ok(None);
            }
        }
        // What it says of its own sizes may rest on its findings.
        let mut facts: Vec<_> = signature.constraints.iter().map(|constraint| constraint.condition.clone()).collect();
        facts.retain(|condition| !condition.symbols().is_disjoint(&signature.model_symbols));
        for size in stated_output_sizes(signature.outputs.iter()) {
            facts.push(Condition::is_nonnegative(size)?);
        }
        for fact in &facts {
            if !region.narrow(fact)? {
                return Ok(None);
            }
        }
        for absent in self.choices_of_inputs(signature, new, &region, gaps)? {
            self.step(signature, Case::whole(new), &absent, region.fork()?, gaps).run()?;
        }
        self.step(signature, Case::whole(new), &Absent::new(), region, gaps).run().map(Some)
    }

    /// Covers the requests for which an assumption about the old model fails.
    fn cover_unchecked(
        &self,
        old: Case,
        index: usize,
        region: Region<'a>,
        new: &Signature,
        gaps: &mut Vec<Gap<'a>>,
    ) -> Result<()> {
        if self.is_same_graph {
            let absent = Absent::new();
            let step = self.step(old.signature, Case::whole(new), &absent, region, gaps);
            return Step { is_old_known: false, ..step }.run().map(drop);
        }
        if let Some(case) = self.old_cases.against_finding(old, index) {
            let mut inner_gaps = Vec::new();
            self.cover(case.as_case(), new, &mut inner_gaps)?;
            if inner_gaps.is_empty() {
                return Ok(());
            }
        }
        let finding = &old.signature.findings[index];
        let message = format!("the old model is unchecked unless {}", open_finding(finding, &finding.condition));
        note(gaps, Gap { region, absent: Absent::new(), element: None, doubt: Change::unchecked(message) });
        Ok(())
    }

    /// The ways to leave out optional inputs that need a proof of their own, beside the one for giving them all. The
    /// new model's default for an input may have other sizes and values than the old one's.
    fn choices_of_inputs(
        &self,
        old: &Signature,
        new: &Signature,
        region: &Region<'a>,
        gaps: &mut Vec<Gap<'a>>,
    ) -> Result<Vec<Absent>> {
        let optional: Absent =
            old.inputs.iter().filter(|port| port.is_optional).map(|port| port.name.to_string()).collect();
        if optional.is_empty() || self.is_same_graph || !(old.is_analysed() || new.is_analysed()) {
            return Ok(Vec::new());
        }
        self.budget.start_question();
        let decided = new.solve_sizes(&new.sizes_given_by(old, &optional), BTreeMap::new(), self.budget)?.values;
        let matters = |port: &&Port| {
            let mut symbols = port.tensor.iter().flat_map(|tensor| tensor.symbols());
            symbols.any(|name| !decided.contains_key(name)) || new.entries_about(port).next().is_some()
        };
        let ports = optional.iter().filter_map(|name| new.input(name)).filter(|port| port.is_optional);
        let names: Vec<_> = ports.filter(matters).map(|port| port.name.to_string()).collect();
        if names.len() > MOST_OPTIONAL_INPUTS {
            let message = format!("more than {MOST_OPTIONAL_INPUTS} optional inputs have sizes or values of their own");
            let doubt = Change::unchecked(message);
            note(gaps, Gap { region: region.fork()?, absent: optional, element: None, doubt });
            return Ok(Vec::new());
        }
        let choice = |bits: usize| {
            let chosen = names.iter().enumerate().filter(|(place, _)| (bits >> place) & 1 == 1);
            chosen.map(|(_, name)| name.clone()).collect()
        };
        Ok((1..1 << names.len()).map(choice).collect())
    }

    fn step<'s>(
        &'s self,
        old: &'s Signature,
        new: Case<'s>,
        absent: &'s Absent,
        region: Region<'a>,
        gaps: &'s mut Vec<Gap<'a>>,
    ) -> Step<'s, 'a> {
        Step { proof: self, old, new, is_old_known: true, absent, region, gaps }
    }
}

/// The sizes that a check refuses a request for if they are negative. Those that a graph gives never are.
fn stated_output_sizes<'s>(ports: impl Iterator<Item = &'s Port>) -> impl Iterator<Item = &'s Size> {
    let tensors = ports.filter(|port| !port.is_inferred).flat_map(|port| &port.tensor);
    tensors.flat_map(|tensor| tensor.shape()).filter(|size| !size.is_plain())
}

impl<'a> Step<'_, 'a> {
    /// Asks what a check of the new model asks, in the same order. Gives the requests that meet it all.
    fn run(mut self) -> Result<Region<'a>> {
        let Matching { mut solution, free_pairs } =
            Matching::new(self.old, self.new.signature, self.absent, self.proof.budget)?;
        self.give_values_to_the_rest(&mut solution);
        self.check_sizes(&solution)?;
        self.check_limits(&solution, |symbols, own| symbols.is_disjoint(own))?;
        let is_new_known = self.check_findings(&solution)?;
        self.check_values(&solution, is_new_known)?;
        if !is_new_known {
            return Ok(self.region);
        }
        self.check_limits(&solution, |symbols, own| !symbols.is_disjoint(own))?;
        if self.is_old_known {
            self.check_outputs(&solution, &free_pairs)?;
        }
        if !self.proof.is_same_graph {
            self.check_entries(&solution)?;
            self.check_free_symbols(&solution, &free_pairs)?;
        }
        Ok(self.region)
    }

    /// A symbol that the request's inputs leave open may have any value, as the size of an input's default may.
    fn give_values_to_the_rest(&mut self, solution: &mut Solution) {
        let new = self.new.signature;
        let means_the_same = self.proof.is_same_graph || !(self.old.is_analysed() || new.is_analysed());
        let old_symbols = self.old.input_symbols();
        for name in new.input_symbols() {
            let Some(&range) = new.scope.get(&name).filter(|_| !solution.values.contains_key(&name)) else { continue };
            let value = if means_the_same && old_symbols.contains(&name) {
                Size::symbol(name.clone())
            } else {
                let number = self.proof.made_symbols.replace(self.proof.made_symbols.get() + 1);
                self.region.declare(&format!("{name} {number}").into(), range)
            };
            solution.values.insert(name, value);
        }
        if self.proof.is_same_graph {
            // What the graph says of its inner sizes is true of both models, and may be hard to prove again.
            solution.values.retain(|name, _| !(is_anonymous(name) && new.model_symbols.contains(name)));
        }
        solution.values.insert(ELEMENT.into(), Size::symbol(ELEMENT.into()));
    }

    fn translated(&self, condition: &Condition, solution: &Solution) -> Result<Option<Condition>> {
        self.proof.budget.start_question();
        solution.condition(condition)
    }

    /// Notes a gap unless the condition is proved, and goes on with the requests that meet it. One that no request
    /// meets is passed over, so that it hides no other change.
    fn demand(&mut self, condition: &Condition, doubt: impl FnOnce() -> Change) -> Result<()> {
        if let Some(region) = self.region.exception_to(condition)? {
            self.note(region, doubt());
            self.region.narrow(condition)?;
        }
        Ok(())
    }

    fn note(&mut self, region: Region<'a>, doubt: Change) {
        note(self.gaps, Gap { region, absent: self.absent.clone(), element: None, doubt });
    }

    fn doubt_everywhere(&mut self, doubt: Change) -> Result<()> {
        self.demand(&false.into(), || doubt)
    }

    fn check_sizes(&mut self, solution: &Solution) -> Result<()> {
        let (old, new) = (self.old, self.new.signature);
        for (port, dim, stated, given) in new.sizes_given_by(old, self.absent) {
            self.proof.budget.start_question();
            let size = solution.size(stated)?;
            self.demand(&size.is_defined()?.and(Condition::equal(&size, given)?), || {
                let message = format!("the new model needs {} to have {stated} in dimension {dim}", port.name);
                Change::undecided(ChangeKind::InputShape, &port.name, message)
            })?;
        }
        Ok(())
    }

    /// Checks the ranges and constraints that `is_due` picks, by their symbols and those that the model decides.
    fn check_limits(
        &mut self,
        solution: &Solution,
        is_due: fn(&BTreeSet<Name>, &BTreeSet<Name>) -> bool,
    ) -> Result<()> {
        let new = self.new.signature;
        let mut limits = Vec::new();
        for (name, range) in &new.scope {
            let symbol = Size::symbol(name.clone());
            limits.push(Condition::at_least(&symbol, &range.min.into())?);
            limits.extend(range.max.map(|max| Condition::at_least(&max.into(), &symbol)).transpose()?);
        }
        limits.extend(new.constraints.iter().flat_map(|constraint| constraint.condition.conjuncts()).cloned());
        for limit in limits.iter().filter(|limit| is_due(&limit.symbols(), &new.model_symbols)) {
            // One on a size with no value says what the model does, and asks nothing of a request.
            if let Some(condition) = self.translated(limit, solution)? {
                let message = || format!("the new model has the limit {limit}");
                self.demand(&condition, || Change::undecided(ChangeKind::SizeLimit, "", message()))?;
            }
        }
        Ok(())
    }

    /// Whether any request may be left for which the new model's assumptions all hold.
    fn check_findings(&mut self, solution: &Solution) -> Result<bool> {
        let new = self.new.signature;
        for (index, finding) in new.findings.iter().enumerate() {
            let doubt = || {
                let text = open_finding(finding, &finding.condition);
                if finding.is_required {
                    Change::undecided(ChangeKind::SizeLimit, "", format!("the new model runs only if {text}"))
                } else {
                    Change::unchecked(format!("the new model is unchecked unless {text}"))
                }
            };
            let Some(condition) = self.translated(&finding.condition, solution)? else {
                if !self.proof.is_same_graph {
                    self.doubt_everywhere(doubt())?;
                } else if !finding.is_required {
                    return Ok(false);
                }
                continue;
            };
            if finding.is_required {
                self.demand(&condition, doubt)?;
            } else if let Some(unchecked) = self.region.exception_to(&condition)? {
                if !self.proof.is_same_graph && !self.is_proved_as_a_case(index, &unchecked)? {
                    self.note(unchecked, doubt());
                }
                if !self.region.narrow(&condition)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether the requests for which an assumption about the new model fails are proved by an analysis of their own.
    fn is_proved_as_a_case(&self, index: usize, region: &Region<'a>) -> Result<bool> {
        let Some(case) = self.proof.new_cases.against_finding(self.new, index) else { return Ok(false) };
        let mut gaps = Vec::new();
        self.proof.step(self.old, case.as_case(), self.absent, region.fork()?, &mut gaps).run()?;
        Ok(gaps.is_empty())
    }

    /// The old model's port for an input of the new one, if the request has it.
    fn given(&self, name: &str) -> Option<&Port> {
        self.old.input(name).filter(|_| !self.absent.contains(name))
    }

    fn check_values(&mut self, solution: &Solution, is_new_known: bool) -> Result<()> {
        let (old, new) = (self.old, self.new.signature);
        for is in new.inputs.iter().filter(|port| new.limits_values_of(port)) {
            let Some(was) = old.input(&is.name).filter(|_| !self.absent.contains(is.name.as_str())) else { continue };
            for (element, range) in elements_of(was.dtype)? {
                let mut region = self.region.fork()?;
                region.declare(&ELEMENT.into(), range);
                let mut may_have_run = has_elements(was)?.and(was.admits(&element)?);
                if self.is_old_known {
                    may_have_run = may_have_run.and(old.entries_admit(was, &element)?);
                }
                if !region.narrow(&may_have_run)? {
                    continue;
                }
                // A value that is refused makes a better example than one that is only unchecked, so it comes first.
                let mut goals = vec![is.admits(&element)?];
                goals.extend(is_new_known.then(|| new.entries_admit(is, &element)).transpose()?);
                goals.extend((!self.proof.is_same_graph).then(|| new.is_known_to_take(is, &element)).transpose()?);
                for goal in goals {
                    let goal = self.translated(&goal, solution)?.unwrap_or(self.proof.is_same_graph.into());
                    let Some(part) = region.exception_to(&goal)? else { continue };
                    let mut message =
                        format!("the new model is not known to take every value of {} that the old did", is.name);
                    if let ValueRange { min: Some(min), max: Some(max) } = is.values {
                        message += &format!("; its range is {min}..{max}");
                    }
                    let doubt = Change::undecided(ChangeKind::InputValues, &is.name, message);
                    let element = Some((is.name.to_string(), element.clone()));
                    note(self.gaps, Gap { region: part, absent: self.absent.clone(), element, doubt });
                }
            }
        }
        Ok(())
    }

    /// Checks the unchecked entries that no value of the request settles.
    fn check_entries(&mut self, solution: &Solution) -> Result<()> {
        let new = self.new.signature;
        for entry in &new.unchecked {
            let limited = entry.values.as_ref().and_then(|limit| new.input(&limit.input));
            if limited.is_some_and(|port| self.given(&port.name).is_some()) {
                continue;
            }
            let is_settled = self.translated(&entry.is_settled_without_input(new)?, solution)?;
            if let Some(region) = self.region.exception_to(&is_settled.unwrap_or(false.into()))? {
                let extent = if entry.is_never_settled() { " for every request" } else { "" };
                self.note(region, Change::unchecked(format!("the new model is unchecked{extent}: {entry}")));
            }
        }
        Ok(())
    }
}

/// Where an input is not empty.
pub(super) fn has_elements(port: &Port) -> Result<Condition> {
    let sizes = port.tensor.iter().flat_map(|tensor| tensor.shape());
    Condition::try_all(sizes.map(|size| Condition::at_least(size, &Size::ONE)))
}
