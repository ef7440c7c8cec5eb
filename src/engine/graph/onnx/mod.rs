//! The rules of ONNX's ops, one file for each family. They follow ONNX Runtime's CPU kernels, and the specification
//! where it has none.

mod attention;
mod branch;
mod broadcast;
mod concat;
mod count;
mod create;
mod elementwise;
mod index;
mod loops;
mod matmul;
mod norm;
mod quantize;
mod recurrent;
mod reduce;
mod reshape;
mod resize;
mod search;
mod sequence;
mod signal;
mod slice;
mod table;
mod text;
mod vectors;
mod window;

pub(super) use table::{is_unchanged, rule, shares_its_input};
