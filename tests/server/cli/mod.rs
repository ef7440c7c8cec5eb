//! The command line, run as a user runs it.

mod catalog;
mod connection;
mod files;
mod onnx;
mod profile;
mod questions;
mod run;
mod safetensors;
mod terminal;
