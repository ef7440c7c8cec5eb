//! Reads a model's files, and analyses whatever graph they hold.

mod checkpoint;
mod contents;
mod error;
mod graph;
mod onnx;
mod origin;
mod read;
mod record;
mod served;
#[cfg(test)]
mod tests;
mod triton;

pub(crate) use contents::Model;
pub(crate) use error::ModelError;
pub(super) use graph::OnnxGraph;
pub(crate) use onnx::NewAllowance;
pub(super) use onnx::take_diagnostics;
pub(crate) use origin::{LoadedModel, Origin, locate, locate_within};
#[cfg(test)]
pub(crate) use read::load;
pub(crate) use read::{Repository, read_model, read_model_within, read_repository};
pub(super) use record::{MAX_RECORD_BYTES, Restored, save};
pub(crate) use served::{Scheduling, ServedVersion, read_served};
