//! Ops that make new elements, or move them into new storage.

pub(super) mod attention;
pub(super) mod convolution;
pub(super) mod dtypes;
pub(super) mod einsum;
pub(super) mod elementwise;
pub(super) mod factory;
pub(super) mod gather;
pub(super) mod in_place;
pub(super) mod join;
mod layout;
pub(super) mod normalize;
pub(super) mod pad;
pub(super) mod pool;
pub(super) mod product;
pub(super) mod reduce;
pub(super) mod resample;
mod rules;
pub(super) mod scan;
pub(super) mod subscript;
