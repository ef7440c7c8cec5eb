//! `tensormeta import`

mod names;
mod upload;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::cli::arguments::{distinct, value_range};
use crate::cli::ask::{signature_names, stored_signature};
use crate::cli::client::{Client, ClientOptions};
use crate::cli::error::{Error, Result};
use crate::cli::model_file::{self, ModelFile};
use crate::cli::output::tensors::{print_signature, totals};
use crate::cli::output::{GOOD, NOTICE, Output, remark, to_json};
use crate::engine::{self, Budget, Signature};
use crate::formats::{Model, with_values};
use crate::wire::{decode_signature, encode_signature, pb};
use upload::Upload;

#[derive(clap::Args)]
pub(crate) struct Import {
    #[command(flatten)]
    file: ModelFile,
    /// Tensors replace all under NAME/, and a signature is stored as NAME. A Triton repository's are NAME/<model>
    #[arg(long, value_parser = model_name)]
    name: String,
    /// Refuse an input's elements outside this range, such as input_ids=0..30521. Repeatable
    #[arg(long, value_name = "INPUT=MIN..MAX", value_parser = value_range)]
    values: Vec<(String, (i64, i64))>,
    #[command(flatten)]
    client: ClientOptions,
}

fn model_name(text: &str) -> Result<String, &'static str> {
    match text.trim().trim_end_matches('/') {
        "" => Err("write a name, such as gpt2"),
        name => Ok(name.into()),
    }
}

/// What one model adds to the store.
struct Imported {
    name: String,
    /// Absent if the file has only a signature.
    total: Option<pb::TensorTotals>,
    signature: Option<pb::Signature>,
    lost_limits: Vec<String>,
}

impl Import {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        let repository = self.file.read_repository()?;
        let is_repository = repository.is_some();
        let models = match repository {
            Some(_) if !self.values.is_empty() => {
                return Err(Error::Usage("--values is about one model's inputs; name its folder".into()));
            }
            Some(models) => models.into_iter().map(|(name, model)| (format!("{}/{name}", self.name), model)).collect(),
            None => vec![(self.name.clone(), self.read_model()?)],
        };
        let imported =
            models.iter().map(|(name, model)| Imported::of(&client, name, model)).collect::<Result<Vec<_>>>()?;
        let put = |model: &Imported| {
            let signature = Some(model.signature.clone()?);
            Some(pb::PutSignatureRequest { name: model.name.clone(), signature })
        };
        let left_over = if is_repository { left_over(&client, &self.name, &imported)? } else { Vec::new() };
        let has_tensors = imported.iter().any(|model| model.total.is_some());
        let response = Upload {
            replace_prefix: if has_tensors { format!("{}/", self.name) } else { String::new() },
            signatures: imported.iter().filter_map(put).collect(),
            models,
        }
        .send(&client)?;
        for Imported { name, lost_limits, .. } in &imported {
            for limit in lost_limits {
                remark(NOTICE, "warning", &format!("this loosens {name}, which no longer requires that {limit}"));
            }
        }
        for name in left_over {
            let advice = format!("`tensormeta delete --signature {name}` removes it");
            remark(
                NOTICE,
                "warning",
                &format!("the signature {name} is not from this repository, and stays; {advice}"),
            );
        }
        if out.is_json() {
            return out.json(&report(&response, &imported, is_repository)?);
        }
        imported.iter().try_for_each(|model| model.print(out))?;
        match &imported[..] {
            [Imported { signature: Some(signature), .. }] if !is_repository => {
                out.blank().and_then(|()| print_signature(out, signature))
            }
            _ => Ok(()),
        }
    }

    /// The one model, within `--values`.
    fn read_model(&self) -> Result<Model> {
        let ranges = distinct("--values", self.values.iter().cloned())?;
        if let Some((name, (min, max))) = ranges.iter().find(|(_, (min, max))| min > max) {
            return Err(Error::Usage(format!("--values gives `{name}` {min}..{max}; write the least element first")));
        }
        let mut model = self.file.read()?;
        if !ranges.is_empty() {
            let refuse = |cause: &str| Error::failed(format!("--values: {cause}"));
            let signature = model.signature.as_ref().ok_or_else(|| refuse("a checkpoint has no inputs"))?;
            model.signature = Some(with_values(signature, &ranges).map_err(|cause| refuse(&cause))?);
        }
        Ok(model)
    }
}

impl Imported {
    fn of(client: &Client, name: &str, model: &Model) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            total: (!model.is_signature_only).then(|| model_file::totals(model)).transpose()?,
            signature: model.signature.as_ref().map(encode_signature),
            lost_limits: model
                .signature
                .as_ref()
                .map(|new| lost_limits(client, name, new))
                .transpose()?
                .unwrap_or_default(),
        })
    }

    fn print(&self, out: &mut Output) -> Result {
        if let Some(total) = &self.total {
            out.labelled(GOOD, "stored", &format!("{}/ with {}", self.name, totals(total)))?;
        }
        self.signature
            .as_ref()
            .map_or(Ok(()), |_| out.labelled(GOOD, "stored", &format!("the signature {}", self.name)))
    }
}

/// The signatures in a repository's folder that this import does not replace. Requests would still pass them.
fn left_over(client: &Client, repository: &str, imported: &[Imported]) -> Result<Vec<String>> {
    let replaced: BTreeSet<_> = imported.iter().map(|model| &model.name).collect();
    let mut names = signature_names(client, &format!("{repository}/"))?;
    names.retain(|name| !replaced.contains(name));
    Ok(names)
}

/// The limits of the stored signature that the new one lacks.
fn lost_limits(client: &Client, name: &str, new: &Signature) -> Result<Vec<String>> {
    let stored = match stored_signature(client, name) {
        Ok(stored) => stored,
        // An import is also how a damaged signature is mended.
        Err(error) if matches!(error.reason(), pb::Reason::NotFound | pb::Reason::Internal) => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    let budget = Budget::new(engine::limits::MAX_STEPS);
    let compare = || decode_signature(&stored, &budget)?.resolve(&budget)?.limits_lost_in(new, &budget);
    Ok(compare().unwrap_or_else(|error| {
        remark(
            NOTICE,
            "warning",
            &format!("the limits of the stored {name} could not be compared with these: {error}"),
        );
        Vec::new()
    }))
}

fn report(response: &pb::ImportModelResponse, imported: &[Imported], is_repository: bool) -> Result<Value> {
    let mut json = to_json(response)?;
    for Imported { name, signature, .. } in imported {
        let Some(signature) = signature else { continue };
        *if is_repository { &mut json["signatures"][name] } else { &mut json["signature"] } = to_json(signature)?;
    }
    Ok(json)
}
