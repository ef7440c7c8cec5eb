//! ONNX: the initializers become tensors, and the analysis of the graph the signature.

mod annotate;
mod declared;
#[cfg(test)]
mod fuzz;
mod mend;
mod numbers;
mod parse;
mod protobuf;
mod read;
mod skim;
mod tensors;
mod wire;

pub(crate) use annotate::Shaped;
pub(super) use declared::declared_ports;
pub(super) use read::read;
pub(crate) use read::{OnnxFile, parse_onnx};
