//! A signature's constraints and findings, against the values that a request gives its symbols.

use super::definition::{Constraint, Signature};
use super::solve::{Equation, Solver};
use crate::engine::context::Finding;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Name, Relation, Size, Truth};
use crate::engine::wording::place;

impl Signature {
    /// Whether every assumed finding is met, so that what the graph inferred holds.
    pub(super) fn check_conditions(&self, solver: &mut Solver) -> Result<bool> {
        let mut of_the_model = Vec::new();
        let mut is_in_range = !solver.has_stray_value;
        for constraint in &self.constraints {
            if let Some(violation) = self.check_constraint(constraint, solver)? {
                let is_derived = self.may_rest_on_findings(&constraint.condition, solver);
                is_in_range &= is_derived;
                if is_derived { &mut of_the_model } else { &mut solver.violations }.push(violation);
            }
        }
        // A graph's bounds and definitions rest on its findings, so they count only if those hold.
        let all_hold = self.findings.is_empty() || (is_in_range && self.check_findings(solver)?);
        if all_hold {
            solver.violations.append(&mut of_the_model);
        }
        Ok(all_hold)
    }

    /// Whether a broken constraint may be one that the analysis of a graph wrote.
    fn may_rest_on_findings(&self, broken: &Condition, solver: &Solver) -> bool {
        let is_broken_by_inputs = |part: &Condition| {
            // A division in a definition asks for its divisor not to be 0, which a finding has assumed.
            !matches!(part, Condition::Compare(_, Relation::NonZero))
                && part.symbols().is_disjoint(&self.model_symbols)
                && part.evaluate(&|name| solver.value(name)) == Some(false)
        };
        !self.findings.is_empty()
            && self.outputs.iter().any(|port| port.is_inferred)
            && !broken.symbols().is_disjoint(&self.model_symbols)
            && !broken.conjuncts().iter().any(is_broken_by_inputs)
    }

    fn check_constraint(
        &self,
        Constraint { text, condition }: &Constraint,
        solver: &mut Solver,
    ) -> Result<Option<Error>> {
        solver.cx.budget.charge(condition.complexity())?;
        if condition.evaluate(&|name| solver.value(name)) == Some(true) {
            return Ok(None);
        }
        let simplified = condition.map_sizes(|size| solver.cx.simplify(size));
        solver.cx.budget.charge(1)?;
        let cause = match simplified {
            Ok(simplified) if self.takes_as_fact(&simplified, solver)? || solver.allows(simplified.clone())? => {
                return Ok(None);
            }
            Ok(_) => String::new(),
            Err(cause) => format!(": {cause}"),
        };
        let values = solver.values_of(condition.symbols());
        let mut violation = Error::new(
            Reason::ConstraintViolated,
            format!("the constraint {} fails{values}{cause}", text.escape_debug()),
        );
        violation.0.condition.clone_from(text);
        Ok(Some(violation.subject(text).expected(text).actual(values.trim_start_matches(" at "))))
    }

    /// What is left of a constraint may be about the model's own symbols alone. That says what the model does and
    /// not what the request must, so it is a fact. One that is no bound and no definition is still listed as open.
    fn takes_as_fact(&self, condition: &Condition, solver: &mut Solver) -> Result<bool> {
        let symbols = condition.symbols();
        let is_open = !symbols.is_empty()
            && symbols.is_subset(&self.model_symbols)
            && solver.cx.prover().truth(condition)? == Truth::Depends;
        if !is_open || !solver.cx.try_learn(condition)? {
            return Ok(false);
        }
        let asks_nothing = condition.conjuncts().iter().all(|part| part.is_inequality() || is_definition(part));
        solver.open.extend((!asks_nothing).then(|| condition.clone()));
        Ok(true)
    }

    /// Reads the findings in order, up to the first that does not hold. True if there is none.
    fn check_findings(&self, solver: &mut Solver) -> Result<bool> {
        for finding in &self.findings {
            solver.cx.budget.charge(finding.condition.complexity())?;
            let (condition, truth) = match finding.condition.evaluate(&|name| solver.value(name)) {
                Some(true) => continue,
                Some(false) => (false.into(), Truth::Never),
                None => {
                    let condition = solver.cx.prover().simplify_condition(&finding.condition)?;
                    let truth = solver.cx.prover().truth(&condition)?;
                    (condition, truth)
                }
            };
            match truth {
                Truth::Always => {}
                _ if !finding.is_required || solver.waives_findings => {
                    solver.open_findings.push(open_finding(finding, &finding.condition));
                    return Ok(false);
                }
                // The outputs exist only if the model runs, so they may count on it.
                Truth::Depends if solver.cx.try_learn(&condition)? => {
                    solver.open_findings.push(open_finding(finding, &condition))
                }
                _ => {
                    solver.violations.push(broken(finding, self.first_to_fail(solver)?, solver));
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The finding of the first node that fails. `findings` may have dropped it, if a later node's condition implies it.
    fn first_to_fail(&self, solver: &Solver) -> Result<Option<&Finding>> {
        solver.cx.budget.charge(self.findings_by_node.iter().map(|finding| finding.condition.complexity()).sum())?;
        let is_broken = |finding: &&Finding| finding.condition.evaluate(&|name| solver.value(name)) == Some(false);
        Ok(self.findings_by_node.iter().find(is_broken))
    }
}

/// A finding as `unchecked` lists it. `condition` is what is left of it.
pub(super) fn open_finding(finding: &Finding, condition: &Condition) -> String {
    match (place(&finding.op, &finding.node), finding.is_required) {
        (None, _) => condition.to_string(),
        (Some(place), true) => format!("{condition}, which {place} needs"),
        (Some(place), false) => format!("{condition}, which the analysis assumed for {place}"),
    }
}

/// Whether the condition only says what one symbol stands for, as `samples == 600*frames` does.
fn is_definition(condition: &Condition) -> bool {
    let Some(difference) = condition.as_equality() else { return false };
    let is_defined_by_the_rest = |name: Name| {
        let symbol = Size::symbol(name.clone());
        let rests = [difference.sub(&symbol), difference.add(&symbol)];
        rests.into_iter().flatten().any(|rest| !rest.symbols().is_empty() && !rest.symbols().contains(&name))
    };
    difference.symbols().into_iter().any(is_defined_by_the_rest)
}

fn broken(finding: &Finding, first: Option<&Finding>, solver: &Solver) -> Error {
    let condition = finding.condition.to_string();
    let symbols = finding.condition.symbols();
    let blamed: Vec<&Equation> = symbols.iter().filter_map(|name| solver.equation_that_set(name)).collect();
    let sizes = blamed
        .iter()
        .map(|Equation { input, dim, given, .. }| format!("{} has {given} in dimension {dim}", input.escape_debug()));
    let lead =
        if blamed.is_empty() { String::new() } else { format!("{}, but ", sizes.collect::<Vec<_>>().join(" and ")) };
    let first = first.filter(|first| first.node != finding.node).and_then(|first| place(&first.op, &first.node));
    let (asker, first) = match (first, place(&finding.op, &finding.node)) {
        (Some(first), _) => (String::new(), format!(", first in {first}")),
        (None, asker) => (asker.map(|place| format!(", which {place} needs")).unwrap_or_default(), String::new()),
    };
    let values = solver.values_of(symbols);
    let mut error = Error::new(
        Reason::ConstraintViolated,
        format!("{lead}the model runs only if {condition}{asker}; that fails{values}{first}"),
    )
    .expected(&condition);
    error = match blamed.first() {
        Some(first) => error.subject(first.input).dim(first.dim).actual(first.given),
        None => error.subject(&condition).actual(values.trim_start_matches(" at ")),
    };
    error.0.condition = condition;
    error
}
