//! Where things lie in a Triton repository: `MODEL/config.pbtxt` and `MODEL/VERSION/model.onnx`.

use std::path::Path;

use crate::engine::triton::Config;
use crate::formats::error::{Problem, invalid};
use crate::source::Location;

pub(crate) const CONFIG: &str = "config.pbtxt";
const DEFAULT_ONNX: &str = "model.onnx";
/// Where a config names no backend, Triton picks one by the first of these files that it finds.
const BEFORE_ONNX: [&str; 3] = ["model.savedmodel", "model.graphdef", "model.plan"];
const AFTER_ONNX: [&str; 4] = ["model.xml", "model.pt", "model.pt2", "model.py"];

/// Triton can serve a model that has no config, if its file states its ports.
pub(in crate::formats) fn is_model_folder(folder: &Location) -> bool {
    // A training run also has numbered folders, with checkpoints that Triton does not load.
    let is_served = |name: &String| name.starts_with("model.") && !name.contains(".safetensors");
    let has_model =
        |version: i64| folder.join(&version.to_string()).list().is_ok_and(|names| names.iter().any(is_served));
    has_config(folder) || versions(folder).into_iter().max().is_some_and(has_model)
}

/// A link that leads nowhere is a config that cannot be read, and not one that is absent.
pub(crate) fn has_config(folder: &Location) -> bool {
    folder.join(CONFIG).is_listed()
}

/// Whether Triton could load the folder as it is. Other files in it are then the backend's own.
pub(in crate::formats) fn is_laid_out(folder: &Location) -> bool {
    has_config(folder) && !versions(folder).is_empty()
}

/// The folder of another model in the same repository.
pub(crate) fn neighbour(folder: &Location, name: &str) -> Result<Location, Problem> {
    if Path::new(name).file_name() != Some(name.as_ref()) {
        return invalid(format!("model_name `{name}` is not a plain name"));
    }
    Ok(folder.sibling(name))
}

/// The names of a folder's models. It is a repository if there are any.
pub(in crate::formats) fn model_names(repository: &Location) -> Result<Vec<String>, Problem> {
    Ok(repository.list()?.into_iter().filter(|name| is_model_folder(&repository.join(name))).collect())
}

/// The versions that a model has a folder for.
pub(super) fn versions(folder: &Location) -> Vec<i64> {
    // Triton passes over a folder whose number starts with 0.
    let number = |name: &String| name.parse::<i64>().ok().filter(|number| *number >= 0 && number.to_string() == *name);
    let names = folder.list().unwrap_or_default();
    names.iter().filter_map(|name| number(name).filter(|_| folder.join(name).is_folder())).collect()
}

/// The ONNX file that Triton would run from a version's folder, if it would run one.
pub(super) fn onnx_file(version: &Location, config: &Config) -> Result<Option<Location>, Problem> {
    // Another backend's ports are its own, even if its code loads an ONNX file that lies there.
    let runs_onnx = |backend: &String| backend.starts_with("onnx") || backend == "openvino";
    if !config.backends.iter().all(runs_onnx) {
        return Ok(None);
    }
    let (names, others): (Vec<_>, Vec<_>) = version.list()?.into_iter().partition(|name| name.ends_with(".onnx"));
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
    let named = version.join(name);
    let file = if named.is_folder() { named.join(DEFAULT_ONNX) } else { named };
    Ok(if file.is_listed() { Some(file) } else { None })
}
