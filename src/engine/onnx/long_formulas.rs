//! Checks that the long formulas of a signature can be read back.
//!
//! A signature's reader resolves each output and constraint again, without the facts that the graph's analysis learned.
//! A very long formula can take more steps than a whole signature is allowed, and is better left out.

use super::interface::port_spec;
use super::value::Tensor;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::limits::MAX_QUESTION_STEPS;
use crate::engine::signature::SignatureSpec;
use crate::engine::symbolic::{Condition, Name, Range, Size};

/// Expressions of this complexity or more are checked.
const LONG: u64 = 64;

pub(super) fn try_output(output: &Tensor, budget: &Budget) -> Result<()> {
    if output.shape.iter().all(|size| size.complexity() < LONG) {
        return Ok(());
    }
    let outputs = vec![port_spec("output", Some(output.dtype), Some(&output.shape))];
    read(SignatureSpec { outputs, ..Default::default() }, output.shape.iter().flat_map(Size::symbols), budget)
}

pub(super) fn try_constraint(constraint: &Condition, budget: &Budget) -> Result<()> {
    if constraint.complexity() < LONG {
        return Ok(());
    }
    read(
        SignatureSpec { constraints: vec![constraint.to_string()], ..Default::default() },
        constraint.symbols(),
        budget,
    )
}

fn read(part: SignatureSpec, symbols: impl IntoIterator<Item = Name>, budget: &Budget) -> Result<()> {
    budget.start_share(MAX_QUESTION_STEPS / 8);
    let symbols = symbols.into_iter().map(|name| Range::ANY.declaration(name)).collect();
    SignatureSpec { symbols, ..part }.resolve(budget).map(drop)
}
