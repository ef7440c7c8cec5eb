//! `tensormeta diff`

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::api::{CompareOptions, Model, Version, compare_within_values, read_model};
use crate::cli::arguments::{percentage, value_range, value_ranges};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::{ModelFile, OverrideFlags};
use crate::cli::output::comparison::print_comparison;
use crate::cli::output::{FAINT, Output};
use crate::engine::limits::MAX_STEPS;
use crate::engine::onnx::Allowance;
use crate::engine::{Budget, Signature};
use crate::wire::model::{encode_compare_request, name_sides};
use crate::wire::{decode_signature, encode_comparison, encode_diagnostic, pb};

#[derive(clap::Args)]
pub(crate) struct Diff {
    /// The model that callers use now: a path, hf://ORG/NAME, a link, or @NAME for a stored one
    old: PathBuf,
    /// The model that is to replace it, in the same forms
    new: PathBuf,
    /// Also fail unless the weights and the working memory have each grown by at most this, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    max_growth: Option<f64>,
    #[command(flatten, next_help_heading = "For OLD, to compare only the requests that callers send")]
    overrides: OverrideFlags,
    /// State an input's least and greatest element, such as input_ids=0..30521. Repeatable
    #[arg(long, value_name = "INPUT=MIN..MAX", value_parser = value_range)]
    values: Vec<(String, (i64, i64))>,
    #[command(flatten)]
    client: ClientOptions,
}

/// One of the two models, as this process knows it.
enum Side {
    Read(Box<Model>),
    /// A model that only the server has.
    Fetched {
        signature: Option<Box<Signature>>,
        weight_nbytes: Option<i64>,
    },
}

impl Diff {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let values = value_ranges(&self.values)?;
        let old = ModelFile::new(self.old.clone(), self.overrides.clone());
        let new = ModelFile::new(self.new.clone(), OverrideFlags::default());
        let mut comparison = match (old.for_server(&self.client)?, new.for_server(&self.client)?) {
            (Some(old), Some(new)) => {
                let client = self.client.connect()?;
                let request = encode_compare_request([old, new], self.max_growth, values);
                client.call_about_model(client.models().compare_models(request))?
            }
            _ => self.compare_here([&old, &new], &values)?,
        };
        out.diagnose_encoded(std::mem::take(&mut comparison.diagnostics));
        out.response(&comparison, |out| print(out, &comparison))?;
        let passes = comparison.is_compatible() && comparison.is_within_max_growth != Some(false);
        if passes { Ok(()) } else { Err(Error::AnsweredNo) }
    }

    fn compare_here(
        &self,
        [old_file, new_file]: [&ModelFile; 2],
        values: &BTreeMap<String, RangeInclusive<i64>>,
    ) -> Result<pb::CompareModelsResponse> {
        let (old, old_diagnostics) = self.load(old_file)?;
        let (new, new_diagnostics) = self.load(new_file)?;
        let options = CompareOptions {
            is_same_model: self.old == self.new || same_file::is_same_file(&self.old, &self.new).unwrap_or(false),
            is_old_narrowed: !old_file.overrides()?.is_empty(),
        };
        let comparison = compare_within_values(old.version()?, new.version()?, values, options, &Allowance::unlimited)?;
        let diagnostics = name_sides([old_diagnostics, new_diagnostics]);
        Ok(pb::CompareModelsResponse { diagnostics, ..encode_comparison(comparison, self.max_growth) })
    }

    fn load(&self, file: &ModelFile) -> Result<(Side, Vec<pb::Diagnostic>)> {
        let Some(source) = file.for_server(&self.client)? else {
            let overrides = file.overrides()?;
            let mut model = file.reading(|location, progress| read_model(location, &overrides, progress))?;
            let diagnostics = model.diagnostics.drain(..).map(encode_diagnostic).collect();
            return Ok((Side::Read(model.into()), diagnostics));
        };
        let client = self.client.connect()?;
        let request = pb::InspectModelRequest { model: Some(source), ..Default::default() };
        let pb::InspectModelResponse { signature, weight_nbytes, diagnostics, .. } =
            client.call_about_model(client.models().inspect_model(request))?;
        let budget = Budget::new(MAX_STEPS);
        let signature = signature.map(|stated| decode_signature(&stated, &budget)?.resolve(&budget)).transpose()?;
        Ok((Side::Fetched { signature: signature.map(Box::new), weight_nbytes }, diagnostics))
    }
}

impl Side {
    fn version(&self) -> Result<Version<'_>> {
        match self {
            Self::Read(model) => Ok(model.version()?),
            Self::Fetched { signature, weight_nbytes } => Ok(Version::stated(signature.as_deref(), *weight_nbytes)),
        }
    }
}

fn print(out: &mut Output, comparison: &pb::CompareModelsResponse) -> Result {
    print_comparison(out, comparison)?;
    let has_example = comparison.changes.iter().any(|change| change.request.is_some());
    if comparison.compatibility() == pb::Compatibility::Undecided && has_example {
        out.blank()?;
        let advice = "if your callers send no such requests, leave them out with --symbol, --constraint or --values";
        out.labelled(FAINT, "hint", advice)?;
    }
    Ok(())
}
