//! `tensormeta delete`

use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::output::units::counted;
use crate::cli::output::{GOOD, Output};
use crate::wire::pb;

#[derive(clap::Args)]
pub(crate) struct Delete {
    /// The tensor to delete
    name: String,
    /// Delete every tensor under NAME/ instead
    #[arg(long, conflicts_with = "signature")]
    prefix: bool,
    /// Delete the signature NAME instead
    #[arg(long)]
    signature: bool,
    /// Succeed if there is no such tensor or signature
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    client: ClientOptions,
}

impl Delete {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        let Self { name, allow_missing, .. } = self;
        // The server does not say whether there was anything to delete.
        let doubt = if allow_missing { ", if it was stored" } else { "" };
        if self.prefix {
            let prefix = if name.ends_with('/') || name.is_empty() { name } else { name + "/" };
            let response =
                client.call(client.tensors().purge_tensors(pb::PurgeTensorsRequest { prefix: prefix.clone() }))?;
            let what = format!("{} under {prefix}", counted(response.deleted, "tensor"));
            out.response(&response, |out| out.labelled(GOOD, "deleted", &what))
        } else if self.signature {
            let request = pb::DeleteSignatureRequest { name: name.clone(), allow_missing };
            let response = client.call(client.signatures().delete_signature(request))?;
            out.response(&response, |out| out.labelled(GOOD, "deleted", &format!("the signature {name}{doubt}")))
        } else {
            let request = pb::DeleteTensorRequest { name: name.clone(), allow_missing };
            let advise = |error: Error| match error.reason() {
                pb::Reason::NotFound => error.hint("--prefix deletes a model's tensors, and --signature its signature"),
                _ => error,
            };
            let response = client.call(client.tensors().delete_tensor(request)).map_err(advise)?;
            out.response(&response, |out| out.labelled(GOOD, "deleted", &format!("{name}{doubt}")))
        }
    }
}
