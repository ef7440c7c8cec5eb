//! Ops whose result shares its input's storage.

pub(super) mod broadcast;
pub(super) mod permute;
pub(super) mod reinterpret;
pub(super) mod reshape;
mod runs;
pub(super) mod slice;
pub(super) mod split;
