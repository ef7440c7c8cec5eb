//! The front end for ONNX. A file states few shapes, so a walk gives each node to its op's rule, which infers them.
//!
//! A shape is right or unknown, a request that runs is never refused, and a node is unchecked unless its rule says that
//! it has required all that ONNX Runtime does.

mod allowance;
mod analysis;
mod attempt;
mod call;
mod data_sizes;
mod declared_shapes;
mod defaults;
mod derivation;
mod diagnostics;
mod digest;
mod element;
mod estimate;
mod failures;
mod guesses;
mod interface;
mod kernels;
mod labels;
mod listing;
mod loadable;
mod long_formulas;
pub(crate) mod model;
mod order;
mod outputs;
mod periodic;
mod real;
mod recording;
mod remarks;
mod rules;
mod scalar;
mod scratch;
mod session;
mod source;
mod state;
mod statement;
mod steering;
mod sympy;
mod unbounded;
mod unchecked;
mod value;
mod walk;
mod weights;

pub(crate) use allowance::Allowance;
#[cfg(test)]
pub(crate) use analysis::analyze;
pub(crate) use analysis::{Analysis, Details, analyze_case, analyze_within, declared};
pub(crate) use element::{is_index, most_known};
pub(crate) use listing::{Memory, NamedValue};
#[cfg(test)]
pub(crate) use rules::all_ops;
#[cfg(test)]
pub(crate) use sympy::translate;
pub(crate) use unbounded::Unbounded;
pub(crate) use weights::Weights;
