//! From a location to a model, or to the models of a Triton repository.

use super::contents::Model;
use super::error::ModelError;
use super::onnx::{self, NewAllowance};
use super::{checkpoint, triton};
use crate::encoding::saved::signature_from_json;
use crate::engine::onnx::Allowance;
use crate::engine::{Diagnostic, DiagnosticCode, Overrides, exported};
use crate::formats::{self, Error, ExportedProgram, ModelFile, Problem, Progress, in_file, unless_source_failed};
use crate::source::Location;

/// Reads a model file, or the one model in a folder. The overrides go into its signature, if it has one.
pub(crate) fn read_model(location: &Location, overrides: &Overrides, progress: Progress) -> Result<Model, Error> {
    read_model_within(location, overrides, progress, &Allowance::unlimited)
}

/// `read_model` for a server, which limits what a graph may take.
pub(crate) fn read_model_within(
    location: &Location,
    overrides: &Overrides,
    progress: Progress,
    new_allowance: NewAllowance,
) -> Result<Model, Error> {
    let file = unless_source_failed(location, formats::read(location, progress))?;
    let ignores_config = !matches!(file, ModelFile::Triton(_)) && formats::triton::has_config(location);
    let mut model = unless_source_failed(location, load_within(file, overrides, new_allowance))?;
    if ignores_config {
        let message = "config.pbtxt is not read, since the model is not in a version's folder such as 1/";
        model.diagnostics.push(Diagnostic::new(DiagnosticCode::ConfigNotRead, formats::triton::CONFIG, message));
    }
    Ok(model)
}

/// Analyses what a format's reader gave.
#[cfg(test)]
pub(crate) fn load(file: ModelFile, overrides: &Overrides) -> Result<Model, Error> {
    load_within(file, overrides, &Allowance::unlimited)
}

pub(super) fn load_within(file: ModelFile, overrides: &Overrides, new_allowance: NewAllowance) -> Result<Model, Error> {
    match file {
        ModelFile::Checkpoint(file) => in_file(&"the checkpoint", || Ok(checkpoint::load(file, overrides)?)),
        ModelFile::Onnx(file) => onnx::load(&file, overrides, &new_allowance()),
        ModelFile::Exported(program) => load_exported(*program, overrides),
        ModelFile::Signature { location, json } => in_file(&location, || {
            let signature = signature_from_json(&json).map_err(Problem::Invalid)?;
            Ok(Model::of_signature(overrides.apply_to(signature)?))
        }),
        ModelFile::Triton(location) => triton::load(&location, overrides, new_allowance),
    }
}

fn load_exported(file: ExportedProgram, overrides: &Overrides) -> Result<Model, Error> {
    let ExportedProgram { location, program, weights, tables, module, sample_nbytes, digests } = file;
    in_file(&location, || {
        let mut analysis = exported::analyze(&program, tables, module)?;
        let can_steer = exported::floats_can_steer(&program, &analysis.signature);
        analysis.signature.graph_digest = if can_steer { digests.with_floats } else { digests.without_floats };
        let model = Model::of_signature(overrides.apply_to(analysis.signature)?);
        Ok(Model {
            weights: Some(weights),
            unbounded: analysis.data_sizes,
            eager_loading_nbytes: Some(
                analysis.loading_nbytes.map(|nbytes| nbytes.saturating_add_unsigned(sample_nbytes)),
            ),
            diagnostics: analysis.diagnostics,
            ..model
        })
    })
}

pub(crate) struct Repository {
    /// Each with the name of its folder.
    pub(crate) models: Vec<(String, Model)>,
    /// Those of all the models. Each message names its model.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// Reads a Triton repository, or gives `None` for any other location. One bad model fails them all.
pub(crate) fn read_repository(
    location: &Location,
    overrides: &Overrides,
    progress: Progress,
) -> Result<Option<Repository>, ModelError> {
    let names = unless_source_failed(location, formats::repository(location))?;
    if names.is_empty() {
        return Ok(None);
    }
    if !overrides.is_empty() {
        return Err(ModelError::Misuse("symbols, constraints and inputs are one model's own; name its folder".into()));
    }
    let mut models = Vec::new();
    let mut diagnostics = Vec::new();
    for name in names {
        match read_model(&location.join(&name), overrides, progress) {
            Ok(mut model) => {
                for mut diagnostic in model.diagnostics.drain(..) {
                    diagnostic.message = format!("{name}: {}", diagnostic.message);
                    diagnostics.push(diagnostic);
                }
                models.push((name, model));
            }
            Err(error) if matches!(error.problem, Problem::NoPorts) => {
                diagnostics.push(Diagnostic::new(DiagnosticCode::ModelSkipped, name, error.to_string()));
            }
            Err(error) => return Err(error.into()),
        }
    }
    if models.is_empty() {
        return Err(ModelError::no_answer("no model of the repository states its ports"));
    }
    Ok(Some(Repository { models, diagnostics }))
}
