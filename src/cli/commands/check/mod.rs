//! `tensormeta check`

mod inputs;
mod range;

use std::path::{Path, PathBuf};

use crate::cli::arguments::{Bindings, byte_count, distinct, value_range};
use crate::cli::ask::{ask_here, ask_server, stored_signature, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::{ModelFile, OverrideFlags};
use crate::cli::output::formulas::is_unreadable;
use crate::cli::output::tensors::print_tensors;
use crate::cli::output::units::{exact_bytes, quantity};
use crate::cli::output::{FAINT, GOOD, NOTICE, Output, Table};
use crate::engine::{self, Reason, mismatch};
use crate::wire::encode_signature;
use crate::wire::pb::check_inputs_request::Source;
use crate::wire::pb::{self, answer, question};
use inputs::{InputArgument, from_request, input_argument};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// A stored signature's name, or a model file, which needs no server. @NAME is always a name, and ./NAME a path
    #[arg(value_name = "NAME|FILE")]
    name: String,
    /// The request's inputs, such as 'input_ids=i64[2, 7]', or all requests in a range: 'input_ids=i64[b<=32, s<=512]'.
    /// With no dtype, only the shape is checked
    #[arg(value_name = "INPUT=TENSOR", value_parser = input_argument)]
    inputs: Vec<InputArgument>,
    /// Take the inputs from the body of a KServe v2 request, binary data included, or with - from standard input
    #[arg(long, value_name = "FILE", conflicts_with = "inputs")]
    request: Option<PathBuf>,
    #[command(flatten)]
    bindings: Bindings,
    /// Ask for this output only. Repeatable
    #[arg(long, value_name = "NAME")]
    output: Vec<String>,
    /// Refuse unless the outputs are proved to take at most this many bytes, such as 64MiB
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    max_output_bytes: Option<i64>,
    /// Refuse unless the activations are proved to take at most this many bytes at their peak
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    max_peak_bytes: Option<i64>,
    /// State an input's least and greatest element, such as input_ids=0..30521. Repeatable
    #[arg(long, value_name = "INPUT=MIN..MAX", value_parser = value_range)]
    values: Vec<(String, (i64, i64))>,
    #[command(flatten, next_help_heading = "For a model file")]
    overrides: OverrideFlags,
    #[command(flatten)]
    client: ClientOptions,
}

impl Check {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let is_file = self.names_a_file();
        let (mut inputs, mut outputs) = match &self.request {
            Some(path) => from_request(path)?,
            None => (self.inputs.iter().map(|given| given.input.clone()).collect(), Vec::new()),
        };
        let outputs_in_body = outputs.clone();
        outputs.extend(self.output);
        for (name, (min, max)) in distinct("--values", self.values)? {
            let Some(input) = inputs.iter_mut().find(|input| input.name == name) else {
                return Err(Error::Usage(format!("--values names `{name}`, which is not among the inputs given")));
            };
            // `--values` may widen the range found in a request's data, but must not hide a value that is there.
            input.min_value = Some(input.min_value.map_or(min, |found| found.min(min)));
            input.max_value = Some(input.max_value.map_or(max, |found| found.max(max)));
        }
        let source = if is_file {
            Source::Signature(signature_of(out, &self.name, self.overrides)?)
        } else if self.overrides.parse()?.is_empty() {
            Source::Name(self.name.strip_prefix('@').unwrap_or(&self.name).into())
        } else {
            let message =
                format!("--symbol, --constraint and --input are for a model file, and there is none at {}", self.name);
            return Err(Error::Usage(message));
        };
        let request = pb::CheckInputsRequest {
            source: Some(source.clone()),
            inputs,
            bindings: self.bindings.into_map()?,
            outputs,
            max_output_nbytes: self.max_output_bytes,
            max_peak_nbytes: self.max_peak_bytes,
        };
        let is_range = self.inputs.iter().any(|given| given.is_range);
        let answer = || match source {
            Source::Signature(signature) if is_range => range::check(&signature, &request, &self.inputs),
            Source::Name(name) if is_range => {
                range::check(&stored_signature(&self.client.connect()?, &name)?, &request, &self.inputs)
            }
            Source::Signature(_) => checked(ask_here(question::Kind::CheckInputs(request.into()))?),
            Source::Name(_) => {
                checked(ask_server(&self.client.connect()?, question::Kind::CheckInputs(request.into()))?)
            }
        };
        let response = answer().map_err(|error| match error.reason() {
            pb::Reason::NotFound | pb::Reason::Unspecified if !is_file && Path::new(&self.name).exists() => {
                error.hint(format!("{0} was taken for a stored name; for the path, write ./{0}", self.name))
            }
            _ => refuse_unknown_output(error, &outputs_in_body),
        })?;
        out.response(&response, |out| print(out, &response, is_range, self.request.is_some()))
    }

    /// A model is often stored under the name of its folder, so a folder is meant only if it is clearly a path.
    fn names_a_file(&self) -> bool {
        let path = Path::new(&self.name);
        let is_explicit = ["/", "./", "../"].iter().any(|start| self.name.starts_with(start));
        let is_local = self.client.server().is_none();
        match path.metadata() {
            Ok(found) if found.is_dir() => is_explicit || (is_local && self.name.contains('/')),
            Ok(_) => is_explicit || is_local || path.extension().is_some(),
            Err(_) => {
                is_local && (is_explicit || [".onnx", ".pt2", ".pbtxt"].iter().any(|end| self.name.ends_with(end)))
            }
        }
    }
}

fn signature_of(out: &mut Output, path: &str, overrides: OverrideFlags) -> Result<pb::Signature> {
    let signature = ModelFile::new(path.into(), overrides).read(out)?.signature;
    let missing = || Error::failed(format!("{path}: a checkpoint has no signature to check against"));
    signature.as_ref().map(encode_signature).ok_or_else(missing)
}

/// An output that a body asks for in vain is a fault of that request, and not of the command line.
fn refuse_unknown_output(error: Error, outputs_in_body: &[String]) -> Error {
    match &error {
        Error::Failed { detail, .. }
            if detail.reason() == pb::Reason::UnknownName && outputs_in_body.contains(&detail.subject) =>
        {
            let violation = engine::Error::new(Reason::UnknownName, detail.message.clone()).subject(&detail.subject);
            mismatch(vec![violation]).into()
        }
        _ => error,
    }
}

fn checked(answer: answer::Kind) -> Result<pb::CheckInputsResponse> {
    if let answer::Kind::CheckInputs(response) = answer { Ok(*response) } else { Err(unexpected_answer()) }
}

fn print(out: &mut Output, response: &pb::CheckInputsResponse, is_range: bool, has_body: bool) -> Result {
    let bindings: Vec<_> = response.bindings.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let verdict = match bindings.join(", ") {
        _ if is_range => "every request in the range fits".into(),
        none if none.is_empty() => "the inputs fit".into(),
        values => values,
    };
    if is_range && !response.unchecked.is_empty() {
        out.labelled(NOTICE, "not proved", "no request in the range is known to fail, but some are unchecked")?;
    } else {
        out.labelled(GOOD, "accepted", &verdict)?;
    }
    for condition in &response.unchecked {
        out.labelled(NOTICE, "unchecked", condition)?;
    }
    if !response.unchecked_values.is_empty() {
        let inputs = response.unchecked_values.join(", ");
        let flags = if has_body { "the body does not hold them, but --values" } else { "--values or --request" };
        out.labelled(FAINT, "note", &format!("the values of {inputs} matter too; {flags} checks them"))?;
    }
    if !response.outputs.is_empty() {
        out.blank()?;
        print_tensors(out, "output", &response.outputs)?;
    }
    let mut totals = Table::new(&[]);
    totals.row(["inputs", &quantity(response.input_nbytes.as_ref(), exact_bytes)]);
    totals.row(["outputs", &quantity(response.output_nbytes.as_ref(), exact_bytes)]);
    if let Some(peak) = &response.peak_nbytes {
        // For one request, a formula with no bound is in sizes that the data decides. Only its least value says much.
        let kind = peak.kind.clone().filter(|_| is_range || peak.upper_bound.is_some());
        let kind = kind.filter(|kind| !matches!(kind, pb::quantity::Kind::Expr(formula) if is_unreadable(formula)));
        totals.row(["peak", &quantity(Some(&pb::Quantity { kind, ..*peak }), exact_bytes)]);
    }
    out.blank()?;
    totals.print(out)
}
