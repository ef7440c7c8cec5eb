//! `tensormeta check`

use crate::cli::arguments::{Bindings, integer};
use crate::cli::ask::{ask_server, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::Result;
use crate::cli::output::tensors::print_tensors;
use crate::cli::output::units::{exact_bytes, quantity};
use crate::cli::output::{GOOD, NOTICE, Output, Table};
use crate::wire::pb::{self, answer, question};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// The stored signature
    name: String,
    /// The request's inputs, such as 'input_ids=i64[2, 7]'. With no dtype, only the shape is checked
    #[arg(value_name = "INPUT=TENSOR", value_parser = input)]
    inputs: Vec<pb::Input>,
    #[command(flatten)]
    bindings: Bindings,
    /// Ask for this output only. Repeatable
    #[arg(long, value_name = "NAME")]
    output: Vec<String>,
    /// Refuse unless the outputs are proved to take at most this many bytes, such as 64*2**20
    #[arg(long, value_name = "N", value_parser = integer)]
    max_output_bytes: Option<i64>,
    #[command(flatten)]
    client: ClientOptions,
}

/// The dtype and the sizes go unjudged, so that the server reports a bad one among the other violations.
fn input(argument: &str) -> Result<pb::Input, &'static str> {
    const ADVICE: &str = "write a name, a dtype and sizes that are numbers, in quotes: 'ids=i64[2, 7]'";
    // From the right, since a model may put any character in an input's name.
    let (start, sizes) = argument.trim().strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).ok_or(ADVICE)?;
    let (name, dtype) = start.rsplit_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or(ADVICE)?;
    let name = name.trim().into();
    let shape = sizes.trim().split_terminator(',').map(integer).collect::<Result<_, _>>().or(Err(ADVICE))?;
    let dtype = Some(dtype.trim()).filter(|dtype| !dtype.is_empty());
    Ok(pb::Input { name, shape, element_type: dtype.map(|dtype| pb::input::ElementType::DtypeName(dtype.into())) })
}

impl Check {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let request = pb::CheckInputsRequest {
            source: Some(pb::check_inputs_request::Source::Name(self.name)),
            inputs: self.inputs,
            bindings: self.bindings.into_map()?,
            outputs: self.output,
            max_output_nbytes: self.max_output_bytes,
        };
        match ask_server(&self.client.connect()?, question::Kind::CheckInputs(request))? {
            answer::Kind::CheckInputs(response) => out.response(&response, |out| print(out, &response)),
            _ => Err(unexpected_answer()),
        }
    }
}

fn print(out: &mut Output, response: &pb::CheckInputsResponse) -> Result {
    let bindings: Vec<_> = response.bindings.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    out.labelled(GOOD, "accepted", &if bindings.is_empty() { "the inputs fit".into() } else { bindings.join(", ") })?;
    for condition in &response.unchecked {
        out.labelled(NOTICE, "unchecked", condition)?;
    }
    if !response.outputs.is_empty() {
        out.blank()?;
        print_tensors(out, "output", &response.outputs)?;
    }
    let mut totals = Table::new(&[]);
    totals.row(["inputs", &quantity(response.input_nbytes.as_ref(), exact_bytes)]);
    totals.row(["outputs", &quantity(response.output_nbytes.as_ref(), exact_bytes)]);
    out.blank()?;
    totals.print(out)
}
