//! `tensormeta expand`

use crate::cli::arguments::{Bindings, Symbols};
use crate::cli::ask::{ask, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::output::tensors::add_layout;
use crate::cli::output::{Output, STRONG, Table};
use crate::engine::Budget;
use crate::notation::typed::expand_request;
use crate::wire::decode_spec;
use crate::wire::pb::{self, answer, question};

#[derive(clap::Args)]
pub(crate) struct Expand {
    /// A tensor such as 'f32[3, 1]', or with --server a stored name
    tensor: String,
    /// The target, such as 3,4 or '[batch<=8, -1, 4]'. -1 keeps a size
    #[arg(allow_hyphen_values = true)]
    shape: String,
    #[command(flatten)]
    symbols: Symbols,
    #[command(flatten)]
    bindings: Bindings,
    #[command(flatten)]
    client: ClientOptions,
}

impl Expand {
    pub(super) fn run(self, out: &mut Output) -> Result {
        if self.shape.starts_with("--") {
            return Err(Error::Usage(format!("`{}` is not a shape; write one such as 3,4", self.shape)));
        }
        let tensor = self.bindings.apply_to(&self.tensor)?;
        let mut request = expand_request(tensor, &self.shape);
        request.symbols.splice(..0, self.symbols.encode());
        let locate = |error: Error| if error.subject().contains("shape") { error } else { error.within(&self.tensor) };
        match ask(&self.client, question::Kind::ValidateExpand(request)).map_err(locate)? {
            answer::Kind::ValidateExpand(response) => out.response(&response, |out| print(out, &response)),
            _ => Err(unexpected_answer()),
        }
    }
}

fn print(out: &mut Output, response: &pb::ValidateExpandResponse) -> Result {
    let spec = response.spec.as_ref().ok_or_else(unexpected_answer)?;
    let mut table = Table::new(&[]);
    add_layout(&mut table, spec);
    out.line(STRONG, &decode_spec(spec, &Budget::default())?.to_string())?;
    out.blank()?;
    table.print(out)
}
