//! `tensormeta import`

use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::{self, ModelFile};
use crate::cli::output::tensors::{print_signature, totals};
use crate::cli::output::{GOOD, Output, to_json};
use crate::engine::Descriptor;
use crate::wire::{encode_signature, encode_spec, pb};

#[derive(clap::Args)]
pub(crate) struct Import {
    #[command(flatten)]
    file: ModelFile,
    /// Tensors replace all under NAME/, and an ONNX model's signature is stored as NAME
    #[arg(long, value_parser = model_name)]
    name: String,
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
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        // The signature is checked here too, so that a bad one stores no tensors.
        let model = self.file.read()?;
        let total = model_file::totals(&model)?;
        let prefix = format!("{}/", self.name);
        let requests = model.tensors.iter().map(|(name, tensor)| create(format!("{prefix}{name}"), tensor)).collect();
        let batch = pb::BatchCreateTensorsRequest { requests, replace_prefix: prefix.clone() };
        let advise = |error: Error| match (error.reason(), error.subject()) {
            (pb::Reason::MessageTooLarge, _) | (pb::Reason::LimitExceeded, "requests") => error
                .hint(format!("an import is one batch; import each shard by itself, with --name {prefix}1 and so on")),
            _ => error,
        };
        let stored = client.call(client.tensors().batch_create_tensors(batch)).map_err(advise)?;

        let put = |signature| {
            let request = pb::PutSignatureRequest { name: self.name.clone(), signature: Some(signature) };
            let response = client.call(client.signatures().put_signature(request));
            response.map_err(|error| error.hint("the tensors are stored, but not the signature; import again"))
        };
        let response = model.signature.as_ref().map(encode_signature).map(put).transpose()?;
        let signature = response.and_then(|response| response.signature);

        if out.is_json() {
            let mut json = to_json(&stored)?;
            if let Some(signature) = &signature {
                json["signature"] = to_json(signature)?;
            }
            return out.json(&json);
        }
        out.labelled(GOOD, "stored", &format!("{prefix} with {}", totals(&total)))?;
        if let Some(signature) = &signature {
            out.labelled(GOOD, "stored", &format!("the signature {}", self.name))?;
            out.blank()?;
            print_signature(out, signature)?;
        }
        Ok(())
    }
}

fn create(name: String, tensor: &Descriptor) -> pb::CreateTensorRequest {
    // The layout is the default one. Leaving it out lets larger models fit in one request.
    let pb::TensorSpec { dtype, shape, .. } = encode_spec(tensor);
    let source = pb::tensor_ref::Source::Spec(pb::TensorSpec { dtype, shape, ..Default::default() });
    pb::CreateTensorRequest { name, tensor: Some(pb::TensorRef { source: Some(source), ..Default::default() }) }
}
