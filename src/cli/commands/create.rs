//! `tensormeta create`

use crate::cli::arguments::Bindings;
use crate::cli::ask::unexpected_answer;
use crate::cli::client::ClientOptions;
use crate::cli::error::Result;
use crate::cli::output::{GOOD, Output};
use crate::engine::Budget;
use crate::wire::{decode_spec, pb};

#[derive(clap::Args)]
pub(crate) struct Create {
    /// The name to store it under, such as gpt2/wte.weight
    name: String,
    /// A tensor such as 'f16[batch<=8, 768]', or a stored name to copy
    tensor: String,
    #[command(flatten)]
    bindings: Bindings,
    #[command(flatten)]
    client: ClientOptions,
}

impl Create {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        let request = pb::CreateTensorRequest { name: self.name, tensor: self.bindings.apply_to(&self.tensor)? };
        let response =
            client.call(client.tensors().create_tensor(request)).map_err(|error| error.within(&self.tensor))?;
        out.response(&response, |out| {
            let tensor = decode_spec(response.spec.as_ref().ok_or_else(unexpected_answer)?, &Budget::default())?;
            out.labelled(GOOD, "stored", &format!("{} = {tensor}", response.name))
        })
    }
}
