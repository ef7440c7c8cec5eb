//! Whole ONNX graphs, at every input size at once: each value's shape, the inputs that run, and the peak of memory.
//! A shape is right or unknown, a request that runs is never refused, and a node is unchecked unless its rule says that
//! it has required all that the runtime does.

mod allowance;
mod analysis;
mod attempt;
mod call;
mod data_sizes;
mod declared_shapes;
mod defaults;
mod derivation;
mod diagnostics;
mod element;
mod estimate;
mod extent;
mod interface;
mod labels;
mod long_formulas;
pub(crate) mod model;
mod order;
mod outputs;
mod peak;
mod periodic;
mod profile;
mod real;
mod rules;
mod scalar;
mod source;
mod span;
mod state;
mod statement;
mod sums;
mod sympy;
mod timeline;
mod unbounded;
mod unchecked;
mod value;
mod walk;
mod weights;

pub(crate) use allowance::Allowance;
pub(crate) use analysis::{Details, Memory, NamedValue, analyze, analyze_within, declared};
pub(crate) use element::{is_index, most_known};
#[cfg(test)]
pub(crate) use rules::all_ops;
#[cfg(test)]
pub(crate) use sympy::translate;
pub(crate) use unbounded::Unbounded;
pub(crate) use weights::Weights;
