//! `tensormeta import`

mod upload;

use serde_json::Value;

use crate::api::LoadedModel;
use crate::api::import::{ImportPlan, PlannedModel, lost_limits};
use crate::cli::arguments::{value_range, value_ranges};
use crate::cli::ask::{signature_names, stored_signature};
use crate::cli::client::{Client, ClientOptions};
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::comparison::print_comparison;
use crate::cli::output::tensors::{print_signature, totals};
use crate::cli::output::{GOOD, Output, STRONG, to_json};
use crate::engine::Diagnostic;
use crate::wire::model::encode_origin;
use crate::wire::{encode_signature, encode_totals, pb, stricter_models};
use upload::upload;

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
    /// Have the server read the model: from its hub, from a link that it allows, or from a path in its --models
    #[arg(long)]
    on_server: bool,
    #[command(flatten)]
    client: ClientOptions,
}

fn model_name(text: &str) -> Result<String, &'static str> {
    match text.trim().trim_end_matches('/') {
        "" => Err("write a name, such as gpt2"),
        name => Ok(name.into()),
    }
}

impl Import {
    pub(super) fn run(mut self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        if self.on_server {
            return self.run_on_server(out, &client);
        }
        self.file.keep_digest();
        let repository = self.file.read_repository(out)?;
        let is_repository = repository.is_some();
        let plan = match repository {
            Some(_) if !self.values.is_empty() => {
                return Err(Error::Usage("--values is about one model's inputs; name its folder".into()));
            }
            Some(models) => ImportPlan::of_repository(&self.name, models, &self.file.origin()?)?,
            None => {
                let values = value_ranges(&self.values)?;
                let (model, overrides) = (self.file.read(out)?, self.file.overrides()?);
                ImportPlan::of_model(
                    &self.name,
                    LoadedModel { model, overrides, origin: self.file.origin()? },
                    &values,
                )?
            }
        };
        // These compare the import with what is stored now, and are true only once it has succeeded.
        let mut changes = Vec::new();
        for model in &plan.models {
            changes.extend(compare_with_stored(&client, model)?);
        }
        if is_repository {
            changes.extend(plan.left_over(&signature_names(&client, &format!("{}/", self.name))?));
        }
        out.diagnose(&plan.renamed_tensors());
        let imported: Vec<_> = plan.models.iter().map(Imported::of).collect();
        let response = upload(&client, plan, imported.iter().filter_map(Imported::signature_request).collect())?;
        changes.extend(stricter_models(&response.comparisons));
        out.diagnose(&changes);
        Self::show(out, &response, &imported, is_repository, &encode_origin(&self.file.origin()?))
    }

    fn run_on_server(&self, out: &mut Output, client: &Client) -> Result {
        let values = value_ranges(&self.values)?.into_iter();
        let values = values.map(|(input, range)| (input, pb::ElementRange { min: *range.start(), max: *range.end() }));
        let request = pb::ImportFromSourceRequest {
            model: Some(self.file.as_uri()?),
            name: self.name.clone(),
            values: values.collect(),
        };
        let pb::ImportFromSourceResponse { stored, total, signature, origin, diagnostics, comparisons } =
            client.call_about_model(client.models().import_from_source(request))?;
        out.diagnose_encoded(diagnostics);
        let imported = [Imported { name: self.name.clone(), total, signature }];
        Self::show(out, &pb::ImportModelResponse { stored, comparisons }, &imported, false, &origin.unwrap_or_default())
    }

    fn show(
        out: &mut Output,
        response: &pb::ImportModelResponse,
        imported: &[Imported],
        is_repository: bool,
        origin: &pb::ModelOrigin,
    ) -> Result {
        if out.is_json() {
            let mut json = report(response, imported, is_repository)?;
            json["origin"] = to_json(origin)?;
            return out.json(json);
        }
        for model in imported {
            model.print(out)?;
        }
        if let [Imported { signature: Some(signature), .. }] = imported
            && !is_repository
        {
            out.blank()?;
            print_signature(out, signature)?;
        }
        for (name, comparison) in &response.comparisons {
            out.blank()?;
            out.line(STRONG, &format!("against the {name} that was stored before:"))?;
            print_comparison(out, comparison)?;
        }
        Ok(())
    }
}

fn compare_with_stored(client: &Client, model: &PlannedModel) -> Result<Vec<Diagnostic>> {
    let Some(new) = &model.signature else { return Ok(Vec::new()) };
    match stored_signature(client, &model.name) {
        Ok(stored) => Ok(lost_limits(&model.name, &stored, new)),
        // An import is also how a damaged signature is repaired.
        Err(error) if matches!(error.reason(), pb::Reason::NotFound | pb::Reason::Internal) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// What one model adds to the store.
struct Imported {
    name: String,
    /// Absent if the file has only a signature.
    total: Option<pb::TensorTotals>,
    signature: Option<pb::Signature>,
}

impl Imported {
    fn of(model: &PlannedModel) -> Self {
        Self {
            name: model.name.clone(),
            total: model.total.as_ref().map(encode_totals),
            signature: model.signature.as_ref().map(encode_signature),
        }
    }

    fn signature_request(&self) -> Option<pb::PutSignatureRequest> {
        let signature = self.signature.clone()?;
        Some(pb::PutSignatureRequest { name: self.name.clone(), signature: Some(signature) })
    }

    fn print(&self, out: &mut Output) -> Result {
        if let Some(total) = &self.total {
            out.labelled(GOOD, "stored", &format!("{}/ with {}", self.name, totals(total)))?;
        }
        if self.signature.is_some() {
            out.labelled(GOOD, "stored", &format!("the signature {}", self.name))?;
        }
        Ok(())
    }
}

fn report(response: &pb::ImportModelResponse, imported: &[Imported], is_repository: bool) -> Result<Value> {
    let mut json = to_json(response)?;
    for Imported { name, signature, .. } in imported {
        let Some(signature) = signature else { continue };
        if is_repository {
            json["signatures"][name] = to_json(signature)?;
        } else {
            json["signature"] = to_json(signature)?;
        }
    }
    Ok(json)
}
