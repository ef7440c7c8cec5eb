//! One limit on a model's sizes, with where it comes from.

use super::conditions::open_finding;
use super::definition::Constraint;
use super::unchecked::Unchecked;
use crate::engine::context::Finding;
use crate::engine::symbolic::Condition;
use crate::engine::wording::place;

#[derive(Clone)]
pub(crate) struct Limit {
    pub(super) condition: Condition,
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
