//! `tensormeta inspect`

use serde_json::{Value, json};

use crate::api::{Model, named_tensors};
use crate::cli::client::ClientOptions;
use crate::cli::error::Result;
use crate::cli::model_file::ModelFile;
use crate::cli::output::tensors::{print_folded_tensors, print_signature, totals};
use crate::cli::output::units::{exact_bytes, natural_order};
use crate::cli::output::{ACCENT, FAINT, Output, STRONG, to_json};
use crate::wire::model::encode_overview;
use crate::wire::{encode_named_tensor, pb};

#[derive(clap::Args)]
pub(crate) struct Inspect {
    #[command(flatten)]
    file: ModelFile,
    /// For the Python package: with --json, print the whole InspectModelResponse
    #[arg(long, hide = true)]
    message: bool,
    #[command(flatten)]
    client: ClientOptions,
}

impl Inspect {
    pub(super) fn run(self, out: &mut Output) -> Result {
        if let Some(model) = self.file.for_server(&self.client)? {
            let contents = self.ask_server(out, model)?;
            return self.show(out, contents);
        }
        let Some(models) = self.file.read_repository(out)? else {
            let contents = contents_of(self.file.read(out)?)?;
            return self.show(out, contents);
        };
        let mut json = json!({ "models": {} });
        for (index, (name, model)) in models.into_iter().enumerate() {
            let contents = contents_of(model)?;
            if out.is_json() {
                json["models"][name] = self.as_json(&contents)?;
                continue;
            }
            if index > 0 {
                out.blank()?;
            }
            out.line(ACCENT, &name)?;
            print(out, contents)?;
        }
        if out.is_json() { out.json(json) } else { Ok(()) }
    }

    fn ask_server(&self, out: &mut Output, model: pb::ModelSource) -> Result<pb::InspectModelResponse> {
        let is_stored = matches!(model.source, Some(pb::model_source::Source::Name(_)));
        let client = self.client.connect()?;
        let request = pb::InspectModelRequest { model: Some(model), include_tensors: true, ..Default::default() };
        let mut contents = client.call_about_model(client.models().inspect_model(request))?;
        out.diagnose_encoded(std::mem::take(&mut contents.diagnostics));
        // Only a stored model's name does not say where it is from.
        contents.origin = contents.origin.filter(|origin| is_stored && !origin.digest.is_empty());
        Ok(contents)
    }

    fn show(&self, out: &mut Output, contents: pb::InspectModelResponse) -> Result {
        if out.is_json() { out.json(self.as_json(&contents)?) } else { print(out, contents) }
    }

    fn as_json(&self, contents: &pb::InspectModelResponse) -> Result<Value> {
        if self.message {
            return to_json(contents);
        }
        let mut json = json!({});
        json["tensors"] = contents.tensors.iter().map(to_json).collect::<Result<_>>()?;
        if let Some(total) = &contents.total {
            json["total"] = to_json(total)?;
        }
        if let Some(signature) = &contents.signature {
            json["signature"] = to_json(signature)?;
        }
        if let Some(origin) = &contents.origin {
            json["origin"] = to_json(origin)?;
        }
        Ok(json)
    }
}

fn contents_of(model: Model) -> Result<pb::InspectModelResponse> {
    let tensors = named_tensors(&model).map(|tensor| tensor.map(encode_named_tensor)).collect::<Result<_, _>>()?;
    Ok(pb::InspectModelResponse { tensors, ..encode_overview(&model)? })
}

fn print(out: &mut Output, contents: pb::InspectModelResponse) -> Result {
    let pb::InspectModelResponse { mut tensors, total, unnamed, signature, origin, weight_nbytes, .. } = contents;
    if let Some(total) = &total {
        out.line(STRONG, &totals(total))?;
    } else if let Some(nbytes) = weight_nbytes {
        out.line(STRONG, &format!("its settings describe weights of {}", exact_bytes(nbytes)))?;
    }
    if let Some(unnamed) = unnamed.filter(|unnamed| unnamed.count > 0) {
        out.line(FAINT, &format!("of which in Constant nodes and subgraphs, and not listed: {}", totals(&unnamed)))?;
    }
    if let Some(pb::ModelOrigin { uri, digest, .. }) = &origin {
        out.labelled(FAINT, "imported from", if uri.is_empty() { "a request" } else { uri })?;
        out.labelled(FAINT, "digest", digest)?;
    }
    if (total.is_some() || weight_nbytes.is_some()) && signature.is_some() {
        out.blank()?;
    }
    if let Some(signature) = &signature {
        print_signature(out, signature)?;
    }
    if tensors.is_empty() {
        return Ok(());
    }
    out.blank()?;
    tensors.sort_by_cached_key(|tensor| natural_order(&tensor.name));
    print_folded_tensors(out, "name", &tensors)
}
