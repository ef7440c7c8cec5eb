//! The model file of the commands that read one.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::{Symbols, distinct, named_tensor};
use super::error::{Error, Result};
use super::output::Output;
use crate::api::{self, Model, Repository};
use crate::engine::Overrides;
use crate::formats::Progress;
use crate::source::Location;

#[derive(clap::Args)]
pub(super) struct ModelFile {
    /// A file or folder: ONNX, safetensors, GGUF, a .pt2, a Triton config or model, or a signature as JSON
    file: PathBuf,
    #[command(flatten)]
    overrides: OverrideFlags,
}

/// What the user knows about a model that its file does not say, or says wrongly.
#[derive(Clone, clap::Args)]
pub(super) struct OverrideFlags {
    #[command(flatten)]
    symbols: Symbols,
    /// Add a condition to the model's signature, such as 'past + seq <= 1024'. Repeatable
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// Replace an input whose labels are wrong, such as 'enc=f32[batch, source, 4]'. Repeatable
    #[arg(long, value_name = "NAME=TENSOR", value_parser = named_tensor)]
    input: Vec<(String, String)>,
}

impl OverrideFlags {
    pub(super) fn parse(&self) -> Result<Overrides> {
        distinct("--input", self.input.iter().cloned())?;
        let symbols = self.symbols.declarations();
        let overrides = Overrides { symbols, constraints: self.constraint.clone(), ..Overrides::default() };
        Ok(overrides.with_inputs(&self.input)?)
    }
}

impl ModelFile {
    pub(super) fn new(file: PathBuf, overrides: OverrideFlags) -> Self {
        Self { file, overrides }
    }

    pub(super) fn path(&self) -> &Path {
        &self.file
    }

    pub(super) fn overrides(&self) -> Result<Overrides> {
        self.overrides.parse()
    }

    /// Reads the model under the user's overrides, and reports its diagnostics.
    pub(super) fn read(&self, out: &mut Output) -> Result<Model> {
        self.read_under(out, &self.overrides()?)
    }

    /// Like `read`, under other overrides than those of the flags.
    pub(super) fn read_under(&self, out: &mut Output, overrides: &Overrides) -> Result<Model> {
        let model = self.read_any_model(out, overrides)?;
        if model.signature.is_none() && !overrides.is_empty() {
            let advice = "a checkpoint has no signature, so symbols, constraints and inputs do not apply";
            return Err(Error::failed(format!("{}: {advice}", self.file.display())));
        }
        Ok(model)
    }

    /// Like `read_under`, but a checkpoint with overrides is no error. The caller must apply them itself.
    pub(super) fn read_any_model(&self, out: &mut Output, overrides: &Overrides) -> Result<Model> {
        let model = with_progress(|progress| api::read_model(&Location::local(&self.file), overrides, progress))?;
        let model = model.map_err(Error::failed)?;
        out.diagnose(&model.diagnostics);
        Ok(model)
    }

    /// The models of a Triton repository by name, or `None` for any other path.
    pub(super) fn read_repository(&self, out: &mut Output) -> Result<Option<Vec<(String, Model)>>> {
        let overrides = self.overrides()?;
        let outcome =
            with_progress(|progress| api::read_repository(&Location::local(&self.file), &overrides, progress))?;
        let Some(Repository { models, diagnostics }) = outcome? else { return Ok(None) };
        out.diagnose(&diagnostics);
        Ok(Some(models))
    }
}

/// The bar draws only on a terminal, and only once it is moved.
pub(super) fn progress_bar(action: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{action} {{bar:30}} {{human_pos}}/{{human_len}} {{msg}}"))
        .map_err(Error::failed)?;
    Ok(ProgressBar::no_length().with_style(style))
}

fn with_progress<T>(read: impl FnOnce(Progress) -> T) -> Result<T> {
    let bar = progress_bar("reading shards")?;
    let outcome = read(&mut |done, shards| {
        bar.update(|state| {
            state.set_len(shards as u64);
            state.set_pos(done as u64);
        });
    });
    bar.finish_and_clear();
    Ok(outcome)
}
