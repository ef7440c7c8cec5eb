//! The model file of the commands that read one.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::{Symbols, distinct, named_tensor};
use super::error::{Error, Result};
use super::output::{FAINT, NOTICE, remark};
use crate::formats::{self, Limits, Model, Note};
use crate::wire::{self, pb};

#[derive(clap::Args)]
pub(super) struct ModelFile {
    /// A file or folder: ONNX, safetensors, GGUF, a .pt2, a Triton config or model, or a signature as JSON
    file: PathBuf,
    #[command(flatten)]
    amendments: Amendments,
}

/// What the user adds to a model's signature.
#[derive(clap::Args)]
pub(super) struct Amendments {
    #[command(flatten)]
    symbols: Symbols,
    /// Add a condition to the model's signature, such as 'past + seq <= 1024'. Repeatable
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// Replace an input whose labels are wrong, such as 'enc=f32[batch, source, 4]'. Repeatable
    #[arg(long, value_name = "NAME=TENSOR", value_parser = named_tensor)]
    input: Vec<(String, String)>,
}

impl Amendments {
    pub(super) fn limits(&self) -> Result<Limits> {
        distinct("--input", self.input.iter().cloned())?;
        Ok(Limits::new(self.symbols.declarations(), self.constraint.clone(), &self.input)?)
    }
}

impl ModelFile {
    pub(super) fn new(file: PathBuf, amendments: Amendments) -> Self {
        Self { file, amendments }
    }

    pub(super) fn path(&self) -> &Path {
        &self.file
    }

    pub(super) fn limits(&self) -> Result<Limits> {
        self.amendments.limits()
    }

    /// Reads the model, and tells the user of renamed symbols and of doubts.
    pub(super) fn read(&self) -> Result<Model> {
        self.read_within(&self.limits()?)
    }

    /// `read`, with these limits in place of the user's.
    pub(super) fn read_within(&self, limits: &Limits) -> Result<Model> {
        let model = read(&self.file, limits, "")?.map_err(Error::failed)?;
        if model.signature.is_none() && !limits.is_empty() {
            let advice = "a checkpoint has no signature, so symbols, constraints and inputs do not apply";
            return Err(Error::failed(format!("{}: {advice}", self.file.display())));
        }
        Ok(model)
    }

    /// `read`, for a caller that has its own use for the limits where the model has no signature.
    pub(super) fn read_with_open_limits(&self) -> Result<Model> {
        read(&self.file, &self.limits()?, "")?.map_err(Error::failed)
    }

    /// The models of a Triton repository by name, or `None` for any other path. One bad model fails them all.
    pub(super) fn read_repository(&self) -> Result<Option<Vec<(String, Model)>>> {
        let names = formats::repository(&self.file).map_err(Error::failed)?;
        if names.is_empty() {
            return Ok(None);
        }
        if !self.limits()?.is_empty() {
            return Err(Error::Usage("symbols, constraints and inputs are one model's own; name its folder".into()));
        }
        let mut models = Vec::new();
        for name in names {
            match read(&self.file.join(&name), &Limits::default(), &format!("{name}: "))? {
                Ok(model) => models.push((name, model)),
                Err(error) if error.is_for_lack_of_ports() => remark(NOTICE, "skipped", &error.to_string()),
                Err(error) => return Err(Error::failed(error)),
            }
        }
        if models.is_empty() {
            Err(Error::failed("no model of the repository states its ports"))
        } else {
            Ok(Some(models))
        }
    }
}

/// It draws only on a terminal, and only once it is moved.
pub(super) fn progress_bar(action: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{action} {{bar:30}} {{human_pos}}/{{human_len}} {{msg}}"))
        .map_err(Error::failed)?;
    Ok(ProgressBar::no_length().with_style(style))
}

/// `lead` goes before each note.
fn read(path: &Path, limits: &Limits, lead: &str) -> Result<Result<Model, formats::Error>> {
    let bar = progress_bar("reading shards")?;
    let model = formats::read(path, limits, |done, shards| {
        bar.update(|state| {
            state.set_len(shards as u64);
            state.set_pos(done as u64);
        });
    });
    bar.finish_and_clear();
    for note in model.iter().flat_map(|model| &model.notes) {
        match note {
            Note::Renamed { label, symbol } => {
                remark(FAINT, "renamed", &format!("{lead}`{label}` is the symbol {symbol}"))
            }
            Note::Warning(warning) => remark(NOTICE, "warning", &format!("{lead}{warning}")),
        }
    }
    Ok(model)
}

pub(super) fn totals(model: &Model) -> Result<pb::TensorTotals> {
    Ok(wire::encode_totals(&model.totals()?))
}
