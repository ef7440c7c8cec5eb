//! Where things lie in a Triton repository: `MODEL/config.pbtxt` and `MODEL/VERSION/model.onnx`.

use std::path::{Path, PathBuf};

use super::config::Config;
use crate::formats::error::{Problem, invalid};
use crate::formats::files::names_in;

pub(super) const CONFIG: &str = "config.pbtxt";
const DEFAULT_ONNX: &str = "model.onnx";

/// Triton can serve a model that has no config, if its file states its ports.
pub(in crate::formats) fn is_model_folder(folder: &Path) -> bool {
    // A training run also has numbered folders, with checkpoints that Triton does not load.
    let is_served = |name: &String| name.starts_with("model.") && !name.contains(".safetensors");
    let has_model = |version: PathBuf| names_in(&version).is_ok_and(|names| names.iter().any(is_served));
    has_config(folder) || newest_version(folder, &[]).is_some_and(has_model)
}

/// A link that leads nowhere is a config that cannot be read, and not one that is absent.
pub(in crate::formats) fn has_config(folder: &Path) -> bool {
    folder.join(CONFIG).symlink_metadata().is_ok()
}

/// Whether Triton could load the folder as it is. Other files in it are then the backend's own.
pub(in crate::formats) fn is_laid_out(folder: &Path) -> bool {
    has_config(folder) && newest_version(folder, &[]).is_some()
}

/// The names of a folder's models. It is a repository if there are any.
pub(in crate::formats) fn model_names(repository: &Path) -> Result<Vec<String>, Problem> {
    Ok(names_in(repository)?.into_iter().filter(|name| is_model_folder(&repository.join(name))).collect())
}

/// Of the `served` versions, or of all if none are listed.
fn newest_version(folder: &Path, served: &[i64]) -> Option<PathBuf> {
    // Triton passes over a folder whose number starts with 0.
    let number = |name: &String| name.parse::<i64>().ok().filter(|number| *number >= 0 && number.to_string() == *name);
    let versions = names_in(folder).ok()?.into_iter().filter_map(|name| Some((number(&name)?, folder.join(name))));
    let is_served = |number: &i64| served.is_empty() || served.contains(number);
    versions.filter(|(number, path)| is_served(number) && path.is_dir()).max().map(|(_, path)| path)
}

/// The ONNX file that Triton would run, if it would run one.
pub(super) fn onnx_file(folder: &Path, config: &Config) -> Result<Option<PathBuf>, Problem> {
    // Another backend's ports are its own, even if its code loads an ONNX file that lies there.
    let runs_onnx = |backend: &String| backend.starts_with("onnx") || backend == "openvino";
    let version = newest_version(folder, &config.versions).filter(|_| config.backends.iter().all(runs_onnx));
    let Some(version) = version else { return Ok(None) };
    let names: Vec<_> = names_in(&version)?.into_iter().filter(|name| name.ends_with(".onnx")).collect();
    let name = match (&config.model_filename, &names[..]) {
        (Some(name), _) if Path::new(name).file_name() != Some(name.as_ref()) => {
            return invalid(format!("default_model_filename `{name}` is not a plain file name"));
        }
        (Some(name), _) if name.ends_with(".onnx") || config.backends.iter().any(|name| name.starts_with("onnx")) => {
            name
        }
        (Some(_), _) => return Ok(None),
        (None, [only]) => only.as_str(),
        (None, _) => DEFAULT_ONNX,
    };
    // A model with external weights may be a folder of that name.
    let path = version.join(name);
    let path = if path.is_dir() { path.join(DEFAULT_ONNX) } else { path };
    Ok(path.symlink_metadata().is_ok().then_some(path))
}
