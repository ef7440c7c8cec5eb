//! The table of ops. To add one, write its rule and give it a row.

mod compute;
mod functional;
mod lookup;
mod row;
mod views;

#[cfg(test)]
pub(crate) use lookup::all_ops;
pub(crate) use lookup::{bind_op, op_computes, op_signatures, overloads, pytorch_has, unknown_op};
