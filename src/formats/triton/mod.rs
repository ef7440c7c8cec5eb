//! A model as Triton Inference Server has it: a `config.pbtxt`, and maybe an ONNX file in a version's folder.

mod config;
#[cfg(test)]
mod fuzz;
mod layout;
mod model;
mod text_format;

pub(crate) use layout::{CONFIG, has_config, neighbour};
pub(super) use layout::{is_laid_out, is_model_folder, model_names};
pub(crate) use model::{TritonModel, read};
