//! `tensormeta signature`

use crate::cli::ask::stored_signature;
use crate::cli::client::ClientOptions;
use crate::cli::error::Result;
use crate::cli::output::findings::print_rest;
use crate::cli::output::formulas::MOST_SUMS;
use crate::cli::output::tensors::print_signature;
use crate::cli::output::{NOTICE, Output, PLAIN};
use crate::wire::pb;

#[derive(clap::Args)]
pub(crate) struct Signature {
    /// The stored signature. With --json it prints in a form that `import` reads
    name: String,
    #[command(flatten)]
    client: ClientOptions,
}

impl Signature {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let signature =
            stored_signature(&self.client.connect()?, &self.name).map_err(|error| match error.reason() {
                pb::Reason::NotFound => error.hint("`tensormeta list --signatures` shows those that are"),
                _ => error,
            })?;
        out.response(&pb::GetSignatureResponse { signature: Some(signature.clone()) }, |out| {
            print_signature(out, &signature)?;
            for (part, sums) in [("peak", &signature.peak_nbytes), ("working", &signature.working_nbytes)] {
                let lead = format!("{part} is at least ");
                let mut shown: Vec<_> = sums.iter().filter(|sum| out.has_room(lead.len(), sum)).collect();
                let rest = shown.split_off(shown.len().min(out.most_formulas(MOST_SUMS)));
                shown.iter().try_for_each(|sum| out.spans(&[(NOTICE, &lead), (PLAIN, sum)]))?;
                print_rest(out, rest.len(), "more formula")?;
            }
            Ok(())
        })
    }
}
