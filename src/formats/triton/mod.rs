//! A model as Triton Inference Server has it: a `config.pbtxt`, and maybe an ONNX file in a version's folder, or the
//! other models of an ensemble.

mod batching;
mod completion;
mod config;
mod ensemble;
#[cfg(test)]
mod fuzz;
mod join;
mod layout;
mod loading;
mod onnx_model;
mod ports;
mod repository;
mod text_format;
mod versions;

pub(super) use layout::{has_config, is_laid_out, is_model_folder, model_names};
pub(super) use repository::read;
