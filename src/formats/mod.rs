//! Model files as descriptors and signatures, one folder per format. Weights are never read.

mod cache;
mod detect;
mod error;
mod extents;
mod files;
#[cfg(test)]
mod fuzz;
mod gguf;
mod json;
mod limits;
mod model;
mod onnx;
mod pt2;
mod read;
mod request;
mod safetensors;
mod shards;
mod triton;
mod values;

pub(crate) use cache::Cache;
pub(crate) use error::Error;
pub(in crate::formats) use error::{Problem, invalid};
pub(crate) use limits::Limits;
pub(crate) use model::{Model, Note};
pub(crate) use onnx::{OnnxFile, Shaped, parse_onnx};
pub(crate) use read::{read, repository};
pub(crate) use request::{Request, RequestInput, read_body};
pub(crate) use values::with_values;
