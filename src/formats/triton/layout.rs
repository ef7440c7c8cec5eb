//! Where things lie in a Triton repository: `MODEL/config.pbtxt` and `MODEL/VERSION/model.onnx`.

use std::path::{Path, PathBuf};

use super::config::Config;
use crate::formats::error::{Problem, invalid};
use crate::formats::files::names_in;

pub(super) const CONFIG: &str = "config.pbtxt";
const DEFAULT_ONNX: &str = "model.onnx";
/// Where a config names no backend, Triton picks one by the first of these files that it finds.
const BEFORE_ONNX: [&str; 3] = ["model.savedmodel", "model.graphdef", "model.plan"];
const AFTER_ONNX: [&str; 4] = ["model.xml", "model.pt", "model.pt2", "model.py"];

/// Triton can serve a model that has no config, if its file states its ports.
pub(in crate::formats) fn is_model_folder(folder: &Path) -> bool {
    // A training run also has numbered folders, with checkpoints that Triton does not load.
    let is_served = |name: &String| name.starts_with("model.") && !name.contains(".safetensors");
    let has_model =
        |version: i64| names_in(&folder.join(version.to_string())).is_ok_and(|names| names.iter().any(is_served));
    has_config(folder) || versions(folder).into_iter().max().is_some_and(has_model)
}

/// A link that leads nowhere is a config that cannot be read, and not one that is absent.
pub(in crate::formats) fn has_config(folder: &Path) -> bool {
    folder.join(CONFIG).symlink_metadata().is_ok()
}

/// Whether Triton could load the folder as it is. Other files in it are then the backend's own.
pub(in crate::formats) fn is_laid_out(folder: &Path) -> bool {
    has_config(folder) && has_version(folder)
}

pub(super) fn has_version(folder: &Path) -> bool {
    !versions(folder).is_empty()
}

/// The folder of another model in the same repository.
pub(super) fn neighbour(folder: &Path, name: &str) -> Result<PathBuf, Problem> {
    if Path::new(name).file_name() != Some(name.as_ref()) {
        return invalid(format!("model_name `{name}` is not a plain name"));
    }
    Ok(if folder.file_name().is_some() { folder.with_file_name(name) } else { folder.join("..").join(name) })
}

/// The names of a folder's models. It is a repository if there are any.
pub(in crate::formats) fn model_names(repository: &Path) -> Result<Vec<String>, Problem> {
    Ok(names_in(repository)?.into_iter().filter(|name| is_model_folder(&repository.join(name))).collect())
}

/// The versions that a model has a folder for.
pub(super) fn versions(folder: &Path) -> Vec<i64> {
    // Triton passes over a folder whose number starts with 0.
    let number = |name: &String| name.parse::<i64>().ok().filter(|number| *number >= 0 && number.to_string() == *name);
    let names = names_in(folder).unwrap_or_default();
    names.iter().filter_map(|name| number(name).filter(|_| folder.join(name).is_dir())).collect()
}

/// The ONNX file that Triton would run for a version, if it would run one.
pub(super) fn onnx_file(folder: &Path, version: Option<i64>, config: &Config) -> Result<Option<PathBuf>, Problem> {
    // Another backend's ports are its own, even if its code loads an ONNX file that lies there.
    let runs_onnx = |backend: &String| backend.starts_with("onnx") || backend == "openvino";
    let version =
        version.map(|version| folder.join(version.to_string())).filter(|_| config.backends.iter().all(runs_onnx));
    let Some(version) = version else { return Ok(None) };
    let (names, others): (Vec<_>, Vec<_>) = names_in(&version)?.into_iter().partition(|name| name.ends_with(".onnx"));
    let has_default = names.iter().any(|name| name == DEFAULT_ONNX);
    let is_preferred =
        |name: &String| BEFORE_ONNX.contains(&&**name) || (!has_default && AFTER_ONNX.contains(&&**name));
    if config.backends.is_empty() && config.model_filename.is_none() && others.iter().any(is_preferred) {
        return Ok(None);
    }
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
