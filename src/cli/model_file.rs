//! The model file of `inspect` and `import`.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::Symbols;
use super::error::{Error, Result};
use super::output::{FAINT, NOTICE, remark};
use crate::engine::Totals;
use crate::formats::{self, Model, Note};
use crate::wire::{self, Failure, pb};

#[derive(clap::Args)]
pub(super) struct ModelFile {
    /// An ONNX file, a safetensors file, an index of safetensors shards, or a folder that holds one
    file: PathBuf,
    #[command(flatten)]
    symbols: Symbols,
    /// Add a condition to an ONNX model's signature, such as 'past + seq <= 1024'. Repeatable
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
}

impl ModelFile {
    /// Reads the model, and tells the user of renamed symbols and of doubts.
    pub(super) fn read(self) -> Result<Model> {
        let style = ProgressStyle::with_template("reading shards {bar:30} {pos}/{len}").map_err(Error::failed)?;
        // It draws only on a terminal, and only once it is moved.
        let bar = ProgressBar::no_length().with_style(style);
        let model = formats::read(&self.file, &self.symbols.into_limits(self.constraint), |done, shards| {
            bar.update(|state| {
                state.set_len(shards as u64);
                state.set_pos(done as u64);
            });
        });
        bar.finish_and_clear();
        let model = model.map_err(Error::failed)?;
        for note in &model.notes {
            match note {
                Note::Renamed { label, symbol } => {
                    remark(FAINT, "renamed", &format!("`{label}` is the symbol {symbol}"))
                }
                Note::Warning(warning) => remark(NOTICE, "warning", warning),
            }
        }
        Ok(model)
    }
}

pub(super) fn totals(model: &Model) -> Result<pb::TensorTotals> {
    let mut totals = Totals::default();
    model.tensors.values().try_for_each(|tensor| totals.add(tensor)).map_err(Failure::from)?;
    Ok(wire::encode_totals(&totals))
}
