//! Sizes as expressions over ranged symbols, and proofs about them.

mod arithmetic;
mod condition;
mod division;
mod facts;
mod interval;
mod joints;
mod memo;
mod names;
mod print;
mod prover;
mod scope;
#[cfg(test)]
mod tests;
mod trend;

pub(crate) use super::size::{Atom, Bounds, Function, Name, Size};
pub(crate) use condition::{Condition, Relation, Truth};
pub(crate) use division::gcd;
pub(crate) use facts::Facts;
pub(crate) use names::name_after;
#[cfg(test)]
pub(crate) use prover::without_enumeration;
pub(crate) use prover::{Largest, Point, Prover, learn};
pub(crate) use scope::{
    Declaration, Declarations, Range, Scope, check_declared, check_symbol_name, is_anonymous, is_keyword,
    is_symbol_name,
};
pub(crate) use trend::Trend;
