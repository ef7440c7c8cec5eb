//! `tensormeta check`

mod inputs;

use std::path::{Path, PathBuf};

use crate::api::{CheckRequest, InputText};
use crate::cli::arguments::{Bindings, byte_count, distinct, value_range};
use crate::cli::ask::{ask_server, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::{ModelFile, OverrideFlags};
use crate::cli::output::formulas::amount;
use crate::cli::output::tensors::print_folded_tensors;
use crate::cli::output::units::exact_bytes;
use crate::cli::output::{FAINT, GOOD, NOTICE, Output, Table};
use crate::engine::{self, Reason, Signature, mismatch};
use crate::source::{is_remote, without_secrets};
use crate::wire::model::encode_model_check;
use crate::wire::pb::model_source::Source;
use crate::wire::pb::{self, answer, question};
use crate::wire::{Failure, encode_check_report, encode_check_request};
use inputs::{from_request, input_argument};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// A stored signature's name, or a model's path, hf:// address or link, which needs no server. @NAME is always a name, and ./NAME a path
    #[arg(value_name = "NAME|FILE")]
    name: String,
    /// The request's inputs, such as 'input_ids=i64[2, 7]', or all requests in a range: 'input_ids=i64[b<=32, s<=512]'.
    /// With no dtype, only the shape is checked
    #[arg(value_name = "INPUT=TENSOR", value_parser = input_argument)]
    inputs: Vec<InputText>,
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
    /// Refuse unless the request is proved to add at most this many bytes to the loaded model in its runtime
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    max_working_bytes: Option<i64>,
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
        let (request, outputs_in_body) = self.request()?;
        let response = if is_remote(self.name.as_ref()) && self.client.server().is_some() {
            self.check_on_server(out, Source::Uri(self.name.clone()), request)
        } else if self.names_a_file() {
            let signature = self.signature_in_file(out)?;
            self.check_here(&signature, &request)
        } else if self.overrides.parse()?.is_empty() {
            self.check_stored(out, request).map_err(|error| self.point_to_path(error))
        } else {
            let message =
                format!("--symbol, --constraint and --input are for a model file, and there is none at {}", self.name);
            return Err(Error::Usage(message));
        };
        let response = response.map_err(|error| refuse_unknown_output(error, &outputs_in_body))?;
        out.response(&response, |out| print(out, &response, self.is_range(), self.request.is_some()))
    }

    fn is_range(&self) -> bool {
        self.inputs.iter().any(|given| given.is_range)
    }

    /// The request, and those of its outputs that a KServe body asked for.
    fn request(&self) -> Result<(CheckRequest, Vec<String>)> {
        let (mut inputs, outputs_in_body) = match &self.request {
            Some(path) => from_request(path)?,
            None => (self.inputs.iter().map(|given| given.input.clone()).collect(), Vec::new()),
        };
        for (name, (min, max)) in distinct("--values", self.values.iter().cloned())? {
            let Some(input) = inputs.iter_mut().find(|input| input.name == name) else {
                return Err(Error::Usage(format!("--values names `{name}`, which is not among the inputs given")));
            };
            // `--values` may widen the range found in a request's data, but must not hide a value that is there.
            input.values.min = Some(input.values.min.unwrap_or(min).min(min));
            input.values.max = Some(input.values.max.unwrap_or(max).max(max));
        }
        let request = CheckRequest {
            inputs,
            bindings: self.bindings.to_map()?,
            outputs: outputs_in_body.iter().chain(&self.output).cloned().collect(),
            max_output_nbytes: self.max_output_bytes,
            max_peak_nbytes: self.max_peak_bytes,
            max_working_nbytes: self.max_working_bytes,
        };
        Ok((request, outputs_in_body))
    }

    fn signature_in_file(&self, out: &mut Output) -> Result<Signature> {
        let model = ModelFile::new(self.name.clone().into(), self.overrides.clone()).read(out)?;
        let missing = Error::failed(format!("{}: {}", without_secrets(self.name.as_ref()), model.lack_of_signature()));
        model.signature.ok_or(missing)
    }

    fn check_stored(&self, out: &mut Output, request: CheckRequest) -> Result<pb::CheckInputsResponse> {
        let name = self.name.strip_prefix('@').unwrap_or(&self.name);
        if self.is_range() {
            return self.check_on_server(out, Source::Name(name.into()), request);
        }
        let client = self.client.connect()?;
        match ask_server(&client, question::Kind::CheckInputs(encode_check_request(name, request).into()))? {
            answer::Kind::CheckInputs(response) => Ok(*response),
            _ => Err(unexpected_answer()),
        }
    }

    fn check_on_server(
        &self,
        out: &mut Output,
        source: Source,
        request: CheckRequest,
    ) -> Result<pb::CheckInputsResponse> {
        let client = self.client.connect()?;
        let request = encode_model_check(self.overrides.encode(source)?, request, &self.range_sizes());
        let response = client.call_about_model(client.models().check_model(request)).map_err(with_example)?;
        let mut check = response.check.ok_or_else(unexpected_answer)?;
        out.diagnose_encoded(std::mem::take(&mut check.diagnostics));
        Ok(check)
    }

    /// What stands between each input's brackets. Empty if the inputs come from a body.
    fn range_sizes(&self) -> Vec<&str> {
        self.inputs.iter().map(|given| given.sizes.as_str()).collect()
    }

    fn check_here(&self, signature: &Signature, request: &CheckRequest) -> Result<pb::CheckInputsResponse> {
        let report = if self.is_range() {
            request
                .check_range(signature, &self.range_sizes())
                .map_err(|refusal| with_example(Failure::from(refusal).into()))?
        } else {
            request.check(signature)?
        };
        Ok(encode_check_report(report))
    }

    fn point_to_path(&self, error: Error) -> Error {
        let is_unanswered = matches!(error.reason(), pb::Reason::NotFound | pb::Reason::Unspecified);
        if is_unanswered && Path::new(&self.name).exists() {
            return error.hint(format!("{0} was taken for a stored name; for the path, write ./{0}", self.name));
        }
        error
    }

    /// A model is often stored under the name of its folder, so a folder is meant only if it is clearly a path.
    fn names_a_file(&self) -> bool {
        let path = Path::new(&self.name);
        if is_remote(path) {
            return true;
        }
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

/// Spells out the request of a range that failed, in the form that `check` takes.
fn with_example(error: Error) -> Error {
    match &error {
        Error::Failed { detail, .. } if !detail.example.is_empty() => {
            let advice = format!("that is for the example '{}'", detail.example.join("' '"));
            error.hint(advice)
        }
        _ => error,
    }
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

fn print(out: &mut Output, response: &pb::CheckInputsResponse, is_range: bool, has_body: bool) -> Result {
    let bindings = out.fold(response.bindings.iter().map(|(name, value)| (name.clone(), [value.to_string()])));
    let bindings: Vec<_> = bindings.iter().map(|row| format!("{} = {}", row.name, row.cells[0])).collect();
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
        let inputs = out.fold_names(&response.unchecked_values);
        let flags = if has_body { "the body does not hold them, but --values" } else { "--values or --request" };
        out.labelled(FAINT, "note", &format!("the values of {inputs} matter too; {flags} checks them"))?;
    }
    if !response.outputs.is_empty() {
        out.blank()?;
        print_folded_tensors(out, "output", &response.outputs)?;
    }
    let mut totals = Table::new(&[]);
    let mut add_total = |label: &str, nbytes: Option<&pb::Quantity>| {
        totals.row([label, &amount(out, "outputs  ".len(), nbytes, exact_bytes)]);
    };
    add_total("inputs", response.input_nbytes.as_ref());
    add_total("outputs", response.output_nbytes.as_ref());
    for (label, nbytes) in [("peak", &response.peak_nbytes), ("working", &response.working_nbytes)] {
        let Some(nbytes) = nbytes else { continue };
        // For one request, a formula with no bound is in sizes that the data decides. Only its least value says much.
        let kind = nbytes.kind.clone().filter(|_| is_range || nbytes.upper_bound.is_some());
        add_total(label, Some(&pb::Quantity { kind, ..*nbytes }));
    }
    out.blank()?;
    totals.print(out)
}
