//! A model as Triton Inference Server has it: a `config.pbtxt`, and maybe an ONNX file in a version's folder.

mod config;
#[cfg(test)]
mod fuzz;
mod join;
mod layout;
mod ports;
mod text_format;

use std::path::Path;

use super::error::{Error, Problem, in_file, invalid};
use super::files::{open, read_text};
use super::limits::Limits;
use super::model::Model;
use super::onnx;
use config::Config;
pub(super) use layout::{has_config, is_laid_out, is_model_folder, model_names};

const MAX_CONFIG_BYTES: u64 = 4 << 20;

/// Reads a config or a model's folder.
pub(super) fn read(path: &Path, limits: &Limits) -> Result<Model, Error> {
    let (folder, config_path) =
        if path.is_dir() { (path, path.join(layout::CONFIG)) } else { (path.parent().unwrap_or(path), path.into()) };
    let mut config = match config_path.symlink_metadata() {
        Ok(_) => in_file(&config_path, || Config::parse(&read_text(open(&config_path)?.0, MAX_CONFIG_BYTES)?))?,
        Err(_) => Config::default(),
    };
    let Some(file) = in_file(&config_path, || layout::onnx_file(folder, &config))? else {
        if config.inputs.is_empty() && config.outputs.is_empty() {
            return Err(Problem::NoPorts.at(path));
        }
        return in_file(&config_path, || limits.apply_to(config.signature()?)).map(Model::of_signature);
    };
    let analyse = |limits: &Limits| {
        in_file(&file, || open(&file).and_then(|(opened, length)| onnx::read(opened, length, file.parent(), limits)))
    };
    // The user's inputs mend the file's labels before the config is compared with them.
    let declared = analyse(&Limits { inputs: limits.inputs.clone(), ..Limits::default() })?;
    let Some(signature) = &declared.signature else { return Ok(declared) };
    config.complete(signature);
    let mut joined = in_file(&config_path, || config.limits(signature))?;
    joined.symbols.extend(limits.symbols.iter().cloned());
    joined.constraints.extend(limits.constraints.iter().cloned());
    joined.inputs.splice(..0, limits.inputs.iter().cloned());
    let mut model = analyse(&joined)?;
    if let (None, Some(failure)) = (&declared.analysis_failure, &model.analysis_failure) {
        return in_file(&config_path, || {
            invalid(format!("the ONNX file does not run at the config's sizes: {failure}"))
        });
    }
    model.signature = model.signature.map(|analysed| in_file(&config_path, || config.served(&analysed))).transpose()?;
    Ok(model)
}
