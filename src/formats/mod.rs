//! Model files as plain structs, one folder for each format. A reader gets its bytes from a `Location`, skips the
//! weights but for a few small ranges, and analyses nothing.

mod candidates;
mod casts;
mod detect;
mod error;
mod extents;
#[cfg(test)]
mod fuzz;
mod gguf;
mod json;
mod modules;
mod onnx;
mod protobuf;
mod pt2;
mod read;
mod request;
mod safetensors;
mod saved_weights;
mod settings;
mod shards;
mod text;
pub(crate) mod triton;
mod weights;

pub(crate) use casts::LOADING_DTYPES;
pub(crate) use error::{Error, Problem, in_file, invalid, unless_source_failed};
pub(crate) use onnx::{OnnxFile, Shaped, parse_onnx, with_ports};
pub(crate) use pt2::ExportedProgram;
pub(crate) use read::{ModelFile, find_onnx, read, repository};
pub(crate) use request::{Address, Dialect, Reading, Request, RequestInput, StreamAnswer, read_body};
pub(crate) use saved_weights::{SavedDiagnostics, SavedWeights};
pub(crate) use shards::Progress;
pub(crate) use weights::{Checkpoint, Weights};
