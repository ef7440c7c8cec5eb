//! Hands a path to the reader of its format.

use std::path::Path;

use super::detect::{self, Format, ModelPath};
use super::error::{Error, Problem, in_file, invalid};
use super::files::{open, read_text};
use super::limits::Limits;
use super::model::Model;
use super::{cache, gguf, json, onnx, pt2, safetensors, triton};
use crate::wire::signature_from_json;

const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// The names of the models in a Triton repository, each of which is a folder to `read`. Empty for any other path.
pub(crate) fn repository(path: &Path) -> Result<Vec<String>, Error> {
    in_file(path, || {
        if !path.is_dir() || triton::is_laid_out(path) {
            return Ok(Vec::new());
        }
        let names = triton::model_names(path)?;
        // A stray file, or a model that is named with a number, does not make a repository one model.
        let is_certain = names.iter().any(|name| triton::is_laid_out(&path.join(name)));
        let is_one_model = !is_certain && (triton::is_model_folder(path) || detect::has_model_file(path)?);
        Ok(if is_one_model { Vec::new() } else { names })
    })
}

/// Reads a model file, or the one model in a folder. `limits` go into its signature, if it has one.
/// `progress` hears how many shards are read, of how many.
pub(crate) fn read(path: &Path, limits: &Limits, progress: impl FnMut(usize, usize)) -> Result<Model, Error> {
    if let [first, ..] = &repository(path)?[..] {
        return in_file(path, || {
            invalid(format!("this is a Triton repository; name one model's folder, such as {first}"))
        });
    }
    if triton::is_laid_out(path) || (triton::is_model_folder(path) && !in_file(path, || detect::has_model_file(path))?)
    {
        return triton::read(path, limits);
    }
    let mut model = read_file(path, limits, progress)?;
    if triton::has_config(path) {
        model.warn("config.pbtxt is not read, since the model is not in a version's folder such as 1/");
    }
    Ok(model)
}

fn read_file(path: &Path, limits: &Limits, progress: impl FnMut(usize, usize)) -> Result<Model, Error> {
    let ModelPath { path, has_all_shards } = &in_file(path, || detect::model_in(path))?;
    let (file, length, format) = in_file(path, || detect::open_model(path))?;
    let checkpoint = match format {
        Format::Onnx => return in_file(path, || onnx::read(file, length, path.parent(), limits)),
        Format::TritonConfig => return triton::read(path, limits),
        Format::Gguf => return gguf::read(path, progress),
        Format::Zip => {
            return in_file(path, || {
                let model = pt2::read(file)?;
                Ok(Model {
                    signature: model.signature.map(|signature| limits.apply_to(signature)).transpose()?,
                    ..model
                })
            });
        }
        Format::Json => {
            let text =
                in_file(path, || safetensors::check_length("index", length).and_then(|()| read_text(file, length)))?;
            if in_file(path, || json::is_signature(&text))? {
                let signature = || limits.apply_to(signature_from_json(&text).map_err(Problem::Invalid)?);
                return in_file(path, signature).map(Model::of_signature);
            }
            safetensors::read_indexed(&text, path, progress)
        }
        Format::Safetensors if *has_all_shards => safetensors::read_numbered(path, progress),
        Format::Safetensors => in_file(path, || safetensors::read_single(file, length, path)),
    }?;
    Ok(Model { cache: Some(cache_beside(path)), ..checkpoint })
}

/// The cache of a checkpoint of transformers.
fn cache_beside(checkpoint: &Path) -> Result<cache::Cache, cache::Unknown> {
    let path = checkpoint.with_file_name("config.json");
    if !path.exists() {
        return Err("there is no config.json beside the checkpoint".into());
    }
    let config = in_file(&path, || read_text(open(&path)?.0, MAX_CONFIG_BYTES));
    cache::from_config(&config.map_err(|error| error.to_string())?)
}
