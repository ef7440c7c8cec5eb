//! The rules of ONNX's ops, one file for each family. They follow ONNX Runtime's CPU kernels, and the specification
//! where it has none.

mod attention;
mod branch;
mod broadcast;
mod concat;
mod convolution;
mod count;
mod create;
mod derive;
mod einsum;
mod elementwise;
mod experts;
mod fused_attention;
mod grouped_attention;
mod heads;
mod index;
mod loops;
mod loss;
mod matmul;
mod norm;
mod operands;
mod pad;
mod partial_reads;
mod pool;
mod quantize;
mod quantized_matmul;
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
mod table;
mod text;
mod value_range;
mod vectors;
mod window;

pub(super) use derive::derive;
#[cfg(test)]
pub(crate) use table::all_ops;
pub(super) use table::{is_random, is_unchanged, rule, shares_its_input};
