//! Reads a model's files, and analyses whatever graph they hold.

mod contents;
mod error;
mod onnx;
mod read;
#[cfg(test)]
mod tests;
mod triton;

pub(crate) use contents::Model;
pub(crate) use error::ModelError;
pub(super) use onnx::take_diagnostics;
#[cfg(test)]
pub(crate) use read::load;
pub(crate) use read::{Repository, read_model, read_repository};
