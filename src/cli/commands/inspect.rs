//! `tensormeta inspect`

use serde_json::{Value, json};

use crate::api::{Inspection, Model};
use crate::cli::client::ClientOptions;
use crate::cli::error::Result;
use crate::cli::model_file::ModelFile;
use crate::cli::output::tensors::{print_folded_tensors, print_signature, totals};
use crate::cli::output::units::natural_order;
use crate::cli::output::{ACCENT, FAINT, Output, STRONG, to_json};
use crate::wire::{encode_named_tensor, encode_signature, encode_totals, pb};

#[derive(clap::Args)]
pub(crate) struct Inspect {
    #[command(flatten)]
    file: ModelFile,
    #[command(flatten)]
    client: ClientOptions,
}

impl Inspect {
    pub(super) fn run(self, out: &mut Output) -> Result {
        if let Some(model) = self.file.for_server(&self.client)? {
            return Contents::from_server(out, &self.client, model)?.show(out);
        }
        let Some(models) = self.file.read_repository(out)? else {
            return Contents::of(self.file.read(out)?)?.show(out);
        };
        let mut json = json!({ "models": {} });
        for (index, (name, model)) in models.into_iter().enumerate() {
            let contents = Contents::of(model)?;
            if out.is_json() {
                json["models"][name] = contents.to_json()?;
                continue;
            }
            if index > 0 {
                out.blank()?;
            }
            out.line(ACCENT, &name)?;
            contents.print(out)?;
        }
        if out.is_json() { out.json(json) } else { Ok(()) }
    }
}

struct Contents {
    tensors: Vec<pb::NamedTensor>,
    /// Absent if the file has only a signature.
    total: Option<pb::TensorTotals>,
    /// The part of the total that has no names.
    unnamed: pb::TensorTotals,
    signature: Option<pb::Signature>,
    /// Only for a stored model, whose name does not say it.
    origin: Option<pb::ModelOrigin>,
}

impl Contents {
    fn of(model: Model) -> Result<Self> {
        let inspection = Inspection::of(model)?;
        let total = inspection.total.as_ref().map(encode_totals);
        let unnamed = encode_totals(&inspection.unnamed);
        let signature = inspection.signature.as_ref().map(encode_signature);
        let tensors = inspection.into_tensors().map(|tensor| tensor.map(encode_named_tensor));
        Ok(Self { tensors: tensors.collect::<Result<_, _>>()?, total, unnamed, signature, origin: None })
    }

    fn from_server(out: &mut Output, options: &ClientOptions, model: pb::ModelSource) -> Result<Self> {
        let is_stored = matches!(model.source, Some(pb::model_source::Source::Name(_)));
        let client = options.connect()?;
        let request = pb::InspectModelRequest { model: Some(model), include_tensors: true };
        let pb::InspectModelResponse { tensors, total, unnamed, signature, origin, diagnostics, .. } =
            client.call_about_model(client.models().inspect_model(request))?;
        out.diagnose_encoded(diagnostics);
        let origin = origin.filter(|origin| is_stored && !origin.digest.is_empty());
        Ok(Self { tensors, total, unnamed: unnamed.unwrap_or_default(), signature, origin })
    }

    fn show(self, out: &mut Output) -> Result {
        if out.is_json() { out.json(self.to_json()?) } else { self.print(out) }
    }

    fn to_json(&self) -> Result<Value> {
        let mut json = json!({});
        json["tensors"] = self.tensors.iter().map(to_json).collect::<Result<_>>()?;
        if let Some(total) = &self.total {
            json["total"] = to_json(total)?;
        }
        if let Some(signature) = &self.signature {
            json["signature"] = to_json(signature)?;
        }
        if let Some(origin) = &self.origin {
            json["origin"] = to_json(origin)?;
        }
        Ok(json)
    }

    fn print(mut self, out: &mut Output) -> Result {
        if let Some(total) = &self.total {
            out.line(STRONG, &totals(total))?;
        }
        if let Some(pb::ModelOrigin { uri, digest, .. }) = &self.origin {
            out.labelled(FAINT, "imported from", if uri.is_empty() { "a request" } else { uri })?;
            out.labelled(FAINT, "digest", digest)?;
        }
        if self.unnamed.count > 0 {
            out.line(
                FAINT,
                &format!("of which in Constant nodes and subgraphs, and not listed: {}", totals(&self.unnamed)),
            )?;
        }
        if self.total.is_some() && self.signature.is_some() {
            out.blank()?;
        }
        if let Some(signature) = &self.signature {
            print_signature(out, signature)?;
        }
        if self.tensors.is_empty() {
            return Ok(());
        }
        out.blank()?;
        self.tensors.sort_by_cached_key(|tensor| natural_order(&tensor.name));
        print_folded_tensors(out, "name", &self.tensors)
    }
}
