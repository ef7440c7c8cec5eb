//! The command line, run as a user runs it.

mod analyze;
mod brevity;
mod catalog;
mod checkpoints;
mod connection;
mod diff;
mod exported;
mod exported_verdicts;
pub mod files;
mod fit;
mod fit_llama_cpp;
mod fit_onnxruntime;
mod fit_onnxruntime_loading;
mod fit_pytorch;
mod fit_transformers;
mod gguf;
#[cfg(target_os = "linux")]
mod headers;
mod onnx;
mod profile;
mod questions;
mod recordings;
mod requests;
pub mod run;
mod safetensors;
mod signatures;
mod terminal;
mod triton;
mod triton_verdicts;
mod verdicts;
mod weights;
