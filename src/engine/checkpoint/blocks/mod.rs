//! Runs an architecture on tensors without data, and records what it allocates.
//!
//! A run is *fused* or *eager*. A fused run has one node for each block, and is the graph that users see. An eager run
//! follows transformers' source step by step, and a tensor lives as long as a Python variable names it. A Rust variable
//! stands for each of those, so where one is bound, assigned again or dropped is part of the rule.

mod attention;
mod cache;
mod embeddings;
mod experts;
mod heads;
mod kernels;
mod layer;
mod modules;
mod recurrent;
mod run;
mod stack;
mod tape;

pub(super) use cache::cache_nbytes;
pub(super) use run::{Count, Matrices, Mode, Tally};
pub(super) use stack::{Trace, trace};
