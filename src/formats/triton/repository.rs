//! Reads a model, and for an ensemble the models beside it that it calls.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::config::{Config, Step};
use super::ensemble::{self, Callee};
use super::{layout, onnx_model};
use crate::engine::Unchecked;
use crate::engine::limits::MAX_NESTING;
use crate::formats::error::{Error, Problem, in_file, invalid};
use crate::formats::files::{open, read_text};
use crate::formats::limits::Limits;
use crate::formats::model::{Model, Note};

const MAX_CONFIG_BYTES: u64 = 4 << 20;

/// Reads a config or a model's folder.
pub(in crate::formats) fn read(path: &Path, limits: &Limits) -> Result<Model, Error> {
    let mut reader = Reader::default();
    let (mut model, _) = reader.model(path, None, limits)?;
    model.notes.append(&mut reader.notes);
    Ok(model)
}

#[derive(Default)]
struct Reader {
    /// By name and version. It is `None` for a model that cannot be read, and while it is being read.
    callees: HashMap<(String, Option<i64>), Option<Rc<Callee>>>,
    /// How many ensembles are being read.
    depth: usize,
    notes: Vec<Note>,
}

impl Reader {
    /// The model, and its config as Triton completes it.
    fn model(&mut self, path: &Path, version: Option<i64>, limits: &Limits) -> Result<(Model, Config), Error> {
        let (folder, config_path) = match path.is_dir() {
            true => (path, path.join(layout::CONFIG)),
            false => (path.parent().unwrap_or(path), path.into()),
        };
        let mut config = match config_path.symlink_metadata() {
            Ok(_) => in_file(&config_path, || Config::parse(&read_text(open(&config_path)?.0, MAX_CONFIG_BYTES)?))?,
            Err(_) => Config::default(),
        };
        let served = config.version_policy.served(layout::versions(folder));
        if let Some(version) = version.filter(|version| layout::has_version(folder) && !served.contains(version)) {
            return in_file(&config_path, || invalid(format!("version {version} is not served")));
        }
        let version = version.or(served.last().copied());
        let onnx_file = in_file(&config_path, || layout::onnx_file(folder, version, &config))?;
        if let Some(file) = onnx_file.filter(|_| config.steps.is_empty()) {
            let mut model = onnx_model::read(&file, &mut config, &config_path, limits)?;
            model.notes.extend(version.filter(|_| served.len() > 1).map(|version| {
                Note::Warning(format!(
                    "{} versions are served, and this is about version {version} alone, which gets the requests that \
                     name no version",
                    served.len()
                ))
            }));
            return Ok((model, config));
        }
        if config.inputs.is_empty() && config.outputs.is_empty() {
            return Err(Problem::NoPorts.at(path));
        }
        let signature = in_file(&config_path, || {
            let signature = if config.steps.is_empty() {
                config.signature(unread_model(folder, &config))?
            } else {
                let callees = config.steps.iter().map(|step| self.callee(folder, step));
                ensemble::signature(&config, &callees.collect::<Result<Vec<_>, _>>()?)?
            };
            limits.apply_to(signature)
        })?;
        Ok((Model::of_signature(signature), config))
    }

    /// `None`, with a warning, if the step's model cannot be read.
    fn callee(&mut self, ensemble: &Path, step: &Step) -> Result<Option<Rc<Callee>>, Problem> {
        let key = (step.model.clone(), step.version);
        if let Some(known) = self.callees.get(&key) {
            return Ok(known.clone());
        }
        if self.depth == MAX_NESTING {
            return invalid(format!("ensembles nest more than {MAX_NESTING} deep"));
        }
        let folder = layout::neighbour(ensemble, &step.model)?;
        self.callees.insert(key.clone(), None);
        self.depth += 1;
        let outcome = match folder.is_dir() {
            true => self.model(&folder, step.version, &Limits::default()).map_err(|error| error.to_string()),
            false => Err(format!("there is no folder {}", folder.display())),
        };
        self.depth -= 1;
        let callee = match outcome {
            Ok((model, config)) => {
                model.signature.map(|signature| Rc::new(Callee { signature, is_batched: config.max_batch_size > 0 }))
            }
            Err(cause) => {
                self.notes.push(Note::Warning(format!("the step `{}` is not checked: {cause}", step.model)));
                None
            }
        };
        self.callees.insert(key, callee.clone());
        Ok(callee)
    }
}

/// Says that there is a model behind the config. One with only ports states a signature, as if written by hand.
fn unread_model(folder: &Path, config: &Config) -> Option<Unchecked> {
    let is_none_served = config.version_policy.served(layout::versions(folder)).is_empty();
    let cause = match config.backends.first() {
        _ if is_none_served && layout::has_version(folder) => "version_policy serves none of the versions".into(),
        Some(backend) if backend.starts_with("onnx") => "the model's ONNX file is missing".into(),
        Some(backend) => format!("a model for `{}` is not analysed", backend.escape_debug()),
        None if config.model_filename.is_some() || config.has_sequence_batching || layout::has_version(folder) => {
            "the model has no ONNX file to analyse".into()
        }
        None => return None,
    };
    Some(Unchecked::new("", "", cause))
}
