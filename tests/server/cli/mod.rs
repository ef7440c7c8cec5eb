//! The command line, run as a user runs it.

mod analyze;
mod catalog;
mod connection;
mod exported;
pub mod files;
mod fit;
mod gguf;
mod onnx;
mod profile;
mod questions;
pub mod run;
mod safetensors;
mod signatures;
mod terminal;
mod triton;
