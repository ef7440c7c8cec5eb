//! The rules of ONNX's ops, one file for each family. They follow ONNX Runtime's CPU kernels, and the specification
//! where the runtime has no kernel. `table` gives each op its rule, and each `NAME.cases` tests `NAME.rs`.
//!
//! A rule gives its node's outputs, and says where the node runs. The prefix of a helper says which way it does so:
//!
//! - `require_*`: the kernel fails without the condition, so a request that breaks it is refused.
//! - `expect_*`: the kernel runs with the condition. A request that breaks it may still run, and is left unchecked.
//!
//! A rule calls `mark_checked` only where it has stated all that the kernel needs. Any other node is unchecked.

mod activation;
mod arithmetic;
mod attention;
mod branch;
mod broadcast;
mod cast;
mod concat;
mod convolution;
mod count;
mod create;
mod derive;
mod einsum;
mod elementwise;
mod embedding;
mod experts;
mod fused_attention;
mod grouped_attention;
mod heads;
mod index;
mod linear_attention;
mod loops;
mod loss;
mod matmul;
mod norm;
mod operands;
mod optional;
mod packing;
mod pad;
mod partial_reads;
mod pool;
mod quantize;
mod quantized_matmul;
mod quantized_ops;
mod quotient;
mod recurrent;
mod reduce;
mod reshape;
mod resize;
mod rotary;
mod sampling;
mod search;
mod sequence;
mod signal;
mod slice;
mod split;
mod subgraph;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod value_range;
mod vectors;
mod window;

pub(super) use derive::derive;
#[cfg(test)]
pub(crate) use table::all_ops;
pub(super) use table::{is_random, is_unchanged, is_view, rule, shares_its_input};
