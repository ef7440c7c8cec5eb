//! ONNX: a file is skimmed to what an analysis reads, and those bytes are parsed into the engine's model.

mod annotate;
#[cfg(test)]
mod fuzz;
mod numbers;
mod parse;
mod ports;
mod protobuf;
mod read;
mod skim;
mod tensors;
mod wire;

pub(crate) use annotate::Shaped;
pub(crate) use ports::with_ports;
pub(crate) use read::{OnnxFile, parse_onnx};
