//! Ops whose result shares its input's storage.
//!
//! Some results look wrong, but are PyTorch's. `reshape` to the same shape rewrites the strides of size-1 dimensions,
//! unless the tensor is empty. `view(dtype)` to another width needs a last stride of 1, even at size 1. An empty
//! `as_strided` is not checked against its buffer.
//!
//! Of two faults in one call, a bad dimension argument is reported first, and a wrong element count comes before an
//! ambiguous -1. `expand` reports its rightmost fault.

pub(super) mod broadcast;
pub(super) mod permute;
pub(super) mod reinterpret;
pub(super) mod reshape;
mod runs;
pub(super) mod slice;
pub(super) mod split;
