//! `tensormeta describe`

use crate::cli::arguments::Bindings;
use crate::cli::ask::{ask, stored_signature, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::output::tensors::{add_layout, dtype_name, list, truth};
use crate::cli::output::units::{count, exact_bytes, quantity};
use crate::cli::output::{Output, STRONG, Table};
use crate::wire::pb::{self, answer, question};

#[derive(clap::Args)]
pub(crate) struct Describe {
    /// A tensor such as 'f32[batch<=8, 3, 224, 224]', or with --server a stored name
    tensor: String,
    #[command(flatten)]
    bindings: Bindings,
    #[command(flatten)]
    client: ClientOptions,
}

impl Describe {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let request = pb::DescribeRequest { tensor: self.bindings.apply_to(&self.tensor)? };
        let advise = |error: Error| point_to_signature(&self.client, error).within(&self.tensor);
        match ask(&self.client, question::Kind::Describe(request)).map_err(advise)? {
            answer::Kind::Describe(response) => out.response(&*response, |out| print(out, &response)),
            _ => Err(unexpected_answer()),
        }
    }
}

/// Tensors and signatures have separate names, and people expect one command to show both.
fn point_to_signature(options: &ClientOptions, error: Error) -> Error {
    let name = error.subject().to_owned();
    let is_signature = || options.connect().and_then(|client| stored_signature(&client, &name)).is_ok();
    match error.reason() {
        pb::Reason::NotFound if options.server().is_none() => {
            error.hint("for a model's signature, use `tensormeta signature`")
        }
        pb::Reason::NotFound if is_signature() => {
            error.hint(format!("that is a signature's name; `tensormeta signature {name}` shows it"))
        }
        _ => error,
    }
}

fn print(out: &mut Output, tensor: &pb::DescribeResponse) -> Result {
    let spec = tensor.spec.as_ref().ok_or_else(unexpected_answer)?;
    let mut table = Table::new(&[]);
    let bits = if tensor.element_bits == 0 { String::new() } else { format!(", {} bits", tensor.element_bits) };
    table.row(["dtype", &(dtype_name(spec.dtype()) + &bits)]);
    add_layout(&mut table, spec);
    let dynamism = match tensor.shape_dynamism() {
        pb::ShapeDynamism::Static => "static",
        pb::ShapeDynamism::DynamicBound => "dynamic, bounded",
        pb::ShapeDynamism::DynamicUnbound | pb::ShapeDynamism::Unspecified => "dynamic, unbounded",
    };
    table.row(["dynamism", dynamism]);
    table.row(["elements", &quantity(tensor.numel.as_ref(), count)]);
    table.row(["bytes", &quantity(tensor.nbytes.as_ref(), exact_bytes)]);
    table.row(["storage", &quantity(tensor.storage_nbytes.as_ref(), exact_bytes)]);
    let is_ordered = tensor.rank == 0 || !tensor.dim_order.is_empty();
    table.row(["dim order", &if is_ordered { list(&tensor.dim_order) } else { truth(pb::Truth::Depends).into() }]);
    table.row(["contiguous", truth(tensor.is_contiguous())]);
    table.row(["channels last", truth(tensor.is_channels_last())]);
    table.row(["dense", truth(tensor.is_non_overlapping_and_dense())]);
    out.line(STRONG, &tensor.text)?;
    out.blank()?;
    table.print(out)
}
