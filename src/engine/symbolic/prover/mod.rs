//! Proofs, bounds, examples and simplification under the ranges and facts of symbols. `Prover` is the way in.
//!
//! `learn` keeps a fact such as `s <= 512` as a narrower range, and an equality or `s % 4 == 0` as a rewrite. Any other
//! fact is a *joint*, which is added to each goal that shares a symbol with it.
//!
//! Every proof asks whether a condition holds anywhere, since "always" is "nowhere" for the negation. The cheapest
//! means come first: the normal form and intervals (`region`), three sample points (`satisfy`), signs (`sign`),
//! narrowing, factoring and case splits (`refute`), and last halving the ranges (`search`).
//!
//! A range's corners are used only where the expression is linear in that atom or proved monotone, since they are
//! unsound once a symbol is squared.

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
