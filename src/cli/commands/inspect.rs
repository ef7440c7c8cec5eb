//! `tensormeta inspect`

use crate::cli::error::Result;
use crate::cli::model_file::{self, ModelFile};
use crate::cli::output::tensors::{print_signature, print_tensors, totals};
use crate::cli::output::units::natural_order;
use crate::cli::output::{Output, STRONG, to_json};
use crate::wire::{encode_signature, named_tensor};

#[derive(clap::Args)]
pub(crate) struct Inspect {
    #[command(flatten)]
    file: ModelFile,
}

impl Inspect {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let model = self.file.read()?;
        let total = model_file::totals(&model)?;
        let signature = model.signature.as_ref().map(encode_signature);
        let tensors = model.tensors.into_iter().map(|(name, tensor)| named_tensor(name, &tensor));
        let mut tensors = tensors.collect::<Result<Vec<_>, _>>()?;
        if out.is_json() {
            let mut json = serde_json::json!({ "total": to_json(&total)? });
            json["tensors"] = tensors.iter().map(to_json).collect::<Result<_>>()?;
            if let Some(signature) = &signature {
                json["signature"] = to_json(signature)?;
            }
            return out.json(&json);
        }
        if !tensors.is_empty() {
            tensors.sort_by_cached_key(|tensor| natural_order(&tensor.name));
            print_tensors(out, "name", &tensors)?;
            out.blank()?;
        }
        out.line(STRONG, &totals(&total))?;
        signature.map_or(Ok(()), |signature| out.blank().and_then(|()| print_signature(out, &signature)))
    }
}
