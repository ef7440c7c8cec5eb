//! The one graph that every kind of model becomes, and the passes over it.
//!
//! A front end (`onnx`, `exported` or `python`) knows its ops, and records what they read, write and share. A pass
//! knows no op, so it is written once for all front ends.

mod liveness;
mod order;
mod peak;
mod profile;
pub(crate) mod ranges;
mod structure;
mod sums;
#[cfg(test)]
mod tests;
mod timeline;
mod types;
mod unbounded;
mod usual_sizes;

pub(crate) use order::in_depth_first_order;
pub(crate) use peak::{Precision, Share, peak, sum_of_peaks};
pub(crate) use profile::profile;
pub(crate) use structure::{Block, Graph, Node, Storage, Value, ValueId};
pub(crate) use timeline::{Event, Timeline};
pub(crate) use types::{TensorTypeId, Type};
pub(crate) use unbounded::Unbounded;
pub(crate) use usual_sizes::usual_sizes;
