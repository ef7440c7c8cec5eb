//! `tensormeta describe`

use crate::cli::arguments::Bindings;
use crate::cli::ask::{ask, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::Result;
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
        match ask(&self.client, question::Kind::Describe(request)).map_err(|error| error.within(&self.tensor))? {
            answer::Kind::Describe(response) => out.response(&*response, |out| print(out, &response)),
            _ => Err(unexpected_answer()),
        }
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
