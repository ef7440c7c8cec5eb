//! One step of a model as a graph of ggml, composed from blocks as llama.cpp's `llama-graph.cpp` composes it.
//!
//! The order of operands matters here. It decides the order of ops, and so where the allocator leaves gaps.

mod attention;
mod builder;
mod decoder;
mod feed_forward;
mod gemma3n;
mod recurrent;
mod rwkv;

pub(super) use decoder::schedule;
