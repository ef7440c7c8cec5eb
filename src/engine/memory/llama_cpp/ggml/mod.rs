//! The part of ggml that decides the size of the compute buffer.
//!
//! `graph` orders the ops and finds when each buffer is taken and given back, which is the same at every size. `heap`
//! places those buffers for one step, gaps and all. `engine::graph` would give the bytes that are live, but the gaps
//! can be as large again, and they depend on ggml's order of ops and on which operand each one overwrites.

mod graph;
mod heap;

pub(super) use graph::{Graph, Tensor};
pub(super) use heap::{Extent, Schedule, Step};
