//! A model as Triton serves it, and for an ensemble the models beside it that it calls.

use std::collections::HashMap;
use std::rc::Rc;

use super::contents::Model;
use super::graph::OnnxGraph;
use super::onnx::{self, NewAllowance};
use crate::engine::limits::MAX_NESTING;
use crate::engine::triton::{Callee, Config, Step, ensemble_signature};
use crate::engine::{Diagnostic, DiagnosticCode, Overrides, Signature, Unchecked};
use crate::formats::triton::{self, TritonModel};
use crate::formats::{Error, OnnxFile, Problem, in_file, invalid};
use crate::source::Location;

/// `location` is a model's folder or its config.
pub(super) fn load(location: &Location, overrides: &Overrides, new_allowance: NewAllowance) -> Result<Model, Error> {
    load_version(location, None, overrides, new_allowance)
}

/// With no version, it is the newest that is served.
pub(super) fn load_version(
    location: &Location,
    version: Option<i64>,
    overrides: &Overrides,
    new_allowance: NewAllowance,
) -> Result<Model, Error> {
    let mut loader = Loader { callees: HashMap::new(), depth: 0, diagnostics: Vec::new(), new_allowance };
    let (mut model, _) = loader.model(location, version, overrides)?;
    model.diagnostics.append(&mut loader.diagnostics);
    Ok(model)
}

struct Loader<'a> {
    /// By name and version. An entry is `None` for a model that cannot be read, and while the model is being read.
    callees: HashMap<(String, Option<i64>), Option<Rc<Callee>>>,
    /// How many ensembles are being read.
    depth: usize,
    diagnostics: Vec<Diagnostic>,
    new_allowance: NewAllowance<'a>,
}

impl Loader<'_> {
    /// The model, and its config as Triton completes it.
    fn model(
        &mut self,
        location: &Location,
        version: Option<i64>,
        overrides: &Overrides,
    ) -> Result<(Model, Config), Error> {
        let mut files = triton::read(location, version)?;
        if let Some(onnx_file) = &files.onnx_file
            && files.config.steps.is_empty()
        {
            let file = OnnxFile::read(onnx_file)?;
            let mut model = served_onnx(&file, &mut files.config, &files.config_file, overrides, self.new_allowance)?;
            model.diagnostics.extend(several_versions(&files));
            model.instances = Some(files.config.instances());
            return Ok((model, files.config));
        }
        if files.config.inputs.is_empty() && files.config.outputs.is_empty() {
            return Err(Problem::NoPorts.at(location));
        }
        let signature = in_file(&files.config_file, || Ok(overrides.apply_to(self.signature_of_config(&files)?)?))?;
        Ok((Model::of_signature(signature), files.config))
    }

    fn signature_of_config(&mut self, files: &TritonModel) -> Result<Signature, Problem> {
        if files.config.steps.is_empty() {
            return Ok(files.config.signature(unread_model(files))?);
        }
        let mut callees = Vec::new();
        for step in &files.config.steps {
            callees.push(self.callee(&files.folder, step)?);
        }
        Ok(ensemble_signature(&files.config, &callees)?)
    }

    /// `None`, with a diagnostic, if the step's model cannot be read.
    fn callee(&mut self, ensemble: &Location, step: &Step) -> Result<Option<Rc<Callee>>, Problem> {
        let key = (step.model.clone(), step.version);
        if let Some(known) = self.callees.get(&key) {
            return Ok(known.clone());
        }
        if self.depth == MAX_NESTING {
            return invalid(format!("ensembles nest more than {MAX_NESTING} deep"));
        }
        let folder = triton::neighbour(ensemble, &step.model)?;
        self.callees.insert(key.clone(), None);
        self.depth += 1;
        let outcome = if folder.is_folder() {
            self.model(&folder, step.version, &Overrides::default()).map_err(|error| error.to_string())
        } else {
            Err(format!("there is no folder {folder}"))
        };
        self.depth -= 1;
        let callee = match outcome {
            Ok((model, config)) => {
                model.signature.map(|signature| Rc::new(Callee { signature, is_batched: config.max_batch_size > 0 }))
            }
            Err(cause) => {
                let message = format!("the step `{}` is not checked: {cause}", step.model);
                self.diagnostics.push(Diagnostic::new(DiagnosticCode::StepNotChecked, &step.model, message));
                None
            }
        };
        self.callees.insert(key, callee.clone());
        Ok(callee)
    }
}

/// Completes the config from the file, and analyses the graph at the sizes that the config allows.
fn served_onnx(
    file: &OnnxFile,
    config: &mut Config,
    config_file: &Location,
    overrides: &Overrides,
    new_allowance: NewAllowance,
) -> Result<Model, Error> {
    // The user's inputs replace the file's labels before the config is compared with them.
    let alone =
        onnx::load(file, &Overrides { inputs: overrides.inputs.clone(), ..Overrides::default() }, &new_allowance())?;
    let (Some(signature), Some(weights)) = (&alone.signature, &alone.weights) else { return Ok(alone) };
    let mut doubts = Vec::new();
    if config.inputs.is_empty() || config.outputs.is_empty() {
        let has_default = |input: &str| weights.tensors.contains_key(input);
        doubts.extend(config.complete(&onnx::declared_ports(file, &new_allowance())?, signature, has_default));
    }
    let mut joined = in_file(config_file, || Ok(config.overrides(signature)?))?;
    joined.symbols.extend(overrides.symbols.iter().cloned());
    joined.constraints.extend(overrides.constraints.iter().cloned());
    joined.inputs.splice(..0, overrides.inputs.iter().cloned());

    let mut model = onnx::load(file, &joined, &new_allowance())?;
    let Some(analysed) = &model.signature else { return Ok(model) };
    if let (None, Some(failure)) = (&alone.analysis_failure, &model.analysis_failure) {
        let message = format!("the ONNX file does not run at the config's sizes: {failure}");
        return Err(Problem::Invalid(message).at(config_file));
    }
    doubts.extend(config.doubt_about_loading(signature));
    let doubts: Vec<_> = doubts.into_iter().map(|cause| Unchecked::new("", "", cause)).collect();
    model.signature = Some(in_file(config_file, || Ok(config.served(analysed, doubts.clone())?))?);
    model.onnx_graph =
        OnnxGraph::kept(&file.bytes(&joined)?, &joined).and_then(|graph| graph.served_by(config, doubts));
    Ok(model)
}

fn several_versions(files: &TritonModel) -> Option<Diagnostic> {
    let version = files.version?;
    let count = files.served_versions.len();
    if count <= 1 {
        return None;
    }
    let message = format!(
        "{count} versions are served, and this is about version {version} alone, which gets the requests that name no \
         version"
    );
    Some(Diagnostic::new(DiagnosticCode::SeveralVersions, version.to_string(), message))
}

/// Says that there is a model behind the config. A config with only ports states a signature, as if written by hand.
fn unread_model(files: &TritonModel) -> Option<Unchecked> {
    let config = &files.config;
    let cause = match config.backends.first() {
        _ if files.has_versions && files.served_versions.is_empty() => {
            "version_policy serves none of the versions".into()
        }
        Some(backend) if backend.starts_with("onnx") => "the model's ONNX file is missing".into(),
        Some(backend) => format!("a model for `{}` is not analysed", backend.escape_debug()),
        None if config.model_filename.is_some() || config.has_sequence_batching || files.has_versions => {
            "the model has no ONNX file to analyse".into()
        }
        None => return None,
    };
    Some(Unchecked::new("", "", cause))
}
