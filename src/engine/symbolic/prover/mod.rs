//! Proofs, bounds, examples and simplification under the ranges and facts of symbols. `Prover` is the way in.

mod bounds;
mod clamps;
mod largest;
mod learn;
mod normal_form;
mod queries;
mod readable;
mod refute;
mod region;
mod rewrite;
mod satisfy;
mod search;
mod sign;
mod simplify;

pub(crate) use largest::Largest;
pub(crate) use learn::learn;
pub(crate) use queries::Prover;
pub(crate) use region::Point;
#[cfg(test)]
pub(crate) use search::without_enumeration;
