//! What a rule works with: the symbols in scope, the request's budget, and the conditions that it has met.

mod arithmetic;
mod branches;
mod conditional;
mod conditions;
mod copies;
mod findings;
mod history;
mod state;
mod symbols;

pub(crate) use conditional::{defined_everywhere, either, indicator};
pub(crate) use conditions::assignments;
pub(crate) use history::{Finding, PossibleCopy};
pub(crate) use state::{Context, Site};
