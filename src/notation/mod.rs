//! The contract's numbers and tensors as people read and type them. The command line and the page both use it.

pub(crate) mod fold;
pub(crate) mod tensors;
pub(crate) mod typed;
pub(crate) mod units;
