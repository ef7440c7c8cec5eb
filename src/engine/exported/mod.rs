//! The programs of `torch.export`. A program states every value's shape, so an op's rule only says when the op fails.

mod aliasing;
mod analysis;
mod arguments;
mod call;
mod contents;
mod conversions;
mod dataflow;
mod demands;
mod eager;
mod expression;
mod guards;
mod indices;
mod ledger;
mod makers;
mod memory;
mod operands;
mod ops;
mod pointwise;
mod scalars;
pub(crate) mod schema;
mod steering;
mod symbols;
mod tables;
mod values;
mod walk;

pub(crate) use analysis::{Module, analyze};
#[cfg(test)]
pub(crate) use expression::size as read_size;
pub(crate) use steering::floats_can_steer;
pub(crate) use tables::Tables;
