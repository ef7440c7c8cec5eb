//! Sizes as expressions over ranged symbols, and proofs about them.

mod bounds;
mod condition;
mod division;
mod interval;
mod largest;
mod print;
mod prover;
mod readable;
mod refute;
mod region;
mod scope;
mod search;
mod sign;
mod simplify;
mod size;
#[cfg(test)]
mod tests;

pub(crate) use condition::{Condition, Truth};
pub use interval::Bounds;
pub(crate) use largest::Largest;
pub(crate) use prover::Prover;
pub(crate) use region::Point;
pub(crate) use scope::{
    Declaration, Declarations, Range, Scope, check_symbol_name, is_anonymous, is_keyword, is_symbol_name,
};
#[cfg(test)]
pub(crate) use search::without_enumeration;
pub use size::Size;
pub(crate) use size::{Function, Name};
