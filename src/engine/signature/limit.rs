//! One limit on a model's sizes, with where it comes from.

use super::conditions::open_finding;
use super::definition::Constraint;
use super::unchecked::Unchecked;
use crate::engine::context::Finding;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Prover, Size};
use crate::engine::wording::place;

#[derive(Clone)]
pub(crate) struct Limit {
    pub condition: Condition,
    /// Whether sizes past it are refused. Otherwise they are unchecked.
    pub is_required: bool,
    /// As in `it runs only if seq <= 512, which Add at node "positions" needs`.
    pub text: String,
}

impl From<&Finding> for Limit {
    fn from(finding: &Finding) -> Self {
        let lead = if finding.is_required { "it runs only if" } else { "it is known to run only if" };
        let text = format!("{lead} {}", open_finding(finding, &finding.condition));
        Self { condition: finding.condition.clone(), is_required: finding.is_required, text }
    }
}

impl From<&Constraint> for Limit {
    fn from(Constraint { text, condition }: &Constraint) -> Self {
        let text = format!("it has the constraint {}", text.escape_debug());
        Self { condition: condition.clone(), is_required: true, text }
    }
}

impl From<&Unchecked> for Limit {
    fn from(entry: &Unchecked) -> Self {
        let place = place(&entry.op, &entry.node).unwrap_or_else(|| "it".into());
        let text = format!("{place} is known to run only if {}", entry.unless);
        Self { condition: entry.unless.clone(), is_required: false, text }
    }
}

/// The limits, such as `seq <= 512`, within which unchecked nodes are known to run. The model runs where `known` holds.
///
/// An entry's condition is such a limit if some request with no empty input meets it, along with the limits before it.
/// A condition that only excuses empty inputs is none.
pub(crate) fn proved_limits(unchecked: &[Unchecked], mut known: Condition, prover: Prover) -> Result<Vec<Limit>> {
    let mut limits = Vec::new();
    for entry in unchecked.iter().filter(|entry| entry.values.is_none()) {
        let symbols = entry.unless.symbols().into_iter().map(Size::symbol);
        let is_filled = Condition::try_all(symbols.map(|symbol| Condition::at_least(&symbol, &Size::ONE)))?;
        prover.budget.start_question();
        if !prover.refutes(&entry.unless.clone().and(is_filled).and(known.clone()))? {
            known = known.and(entry.unless.clone());
            limits.push(entry.into());
        }
    }
    Ok(limits)
}

impl Limit {
    /// What holds within all of the limits.
    pub fn all(limits: &[Self]) -> Condition {
        Condition::all(limits.iter().map(|limit| limit.condition.clone()))
    }
}
