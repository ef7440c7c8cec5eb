//! Whole ONNX graphs, at every input size at once: each value's shape, the inputs that run, and the peak of memory.
//! A shape is right or unknown, and a request that runs is never refused.

mod allowance;
mod analysis;
mod call;
mod element;
mod interface;
mod labels;
pub(crate) mod model;
mod onnx;
mod order;
mod outputs;
mod peak;
mod periodic;
mod profile;
mod real;
mod scalar;
mod span;
mod state;
mod statement;
mod sums;
mod sympy;
mod timeline;
mod value;
mod walk;
mod weights;

pub(crate) use allowance::Allowance;
pub(crate) use analysis::{Details, Memory, NamedValue, analyze, analyze_within, declared};
pub(crate) use element::most_known;
pub(crate) use interface::Knowledge;
#[cfg(test)]
pub(crate) use sympy::translate;
pub(crate) use weights::Weights;
