//! `tensormeta analyze`

mod chart;
mod report;
mod served;
mod stated;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use same_file::is_same_file;

use crate::api;
use crate::cli::arguments::Bindings;
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::{Output, show_diagnostics};
use crate::engine::onnx::{Allowance, Details};
use crate::engine::{Diagnostic, Overrides};
use crate::formats::{OnnxFile, Shaped, find_onnx};
use crate::source::without_secrets;
use crate::wire::{self, pb};
use served::Served;

#[derive(clap::Args)]
pub(crate) struct Analyze {
    #[command(flatten)]
    file: ModelFile,
    #[command(flatten)]
    bindings: Bindings,
    /// List the shape of every node's outputs
    #[arg(long)]
    values: bool,
    /// Write a copy of the model that declares every shape, for Netron and ONNX Runtime
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw the live bytes at each node, at the sizes of --bind
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    client: ClientOptions,
}

impl Analyze {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let overrides = Overrides { bindings: self.bindings.to_map()?, ..self.file.overrides()? };
        if let Some(model) = self.file.for_server(&self.client)? {
            let request =
                pb::AnalyzeModelRequest { model: Some(model), bindings: overrides.bindings, ..Default::default() };
            return self.run_on_server(out, &Served { client: self.client.connect()?, request });
        }
        let Some(file) =
            self.file.reading(|location, _| find_onnx(location).as_ref().map(OnnxFile::read).transpose())?
        else {
            return self.run_on_other_format(out, &overrides);
        };
        if let Some(chart) = &self.chart
            && !file.location.is_remote()
            && is_same_file(file.location.path(), chart).unwrap_or(false)
        {
            return Err(Error::Usage("--chart names the model itself; write the chart to another file".into()));
        }
        let onnx = file.bytes(&overrides).map_err(Error::failed)?;
        let ask = |details| analyze(&self.client, &onnx, &overrides, details);
        let mut response = ask(self.details(out)).or_else(|error| self.show_values_before(out, error, ask))?;
        add_diagnostic(&mut response, file.diagnostic.clone());
        if let Some(copy) = &self.output {
            let diagnostic = api::write_annotated_copy(&file, &shapes(&response), copy).map_err(Error::failed)?;
            add_diagnostic(&mut response, diagnostic);
        }
        if let (Some(path), Some(memory)) = (&self.chart, &response.memory) {
            write_chart(path, &file.location.name(), memory)?;
        }
        if !self.values {
            response.values.clear();
        }
        out.response(&response, |out| {
            show_diagnostics(&response.diagnostics);
            report::print(out, &response)
        })
    }

    fn details(&self, out: &Output) -> Details {
        let values = self.values || self.output.is_some();
        Details { values, memory: self.chart.is_some() || !out.is_json(), stops_at_failure: false }
    }

    /// Where a node cannot run, the values before it show why. It then fails with the error.
    fn show_values_before<T>(
        &self,
        out: &mut Output,
        error: Error,
        ask: impl Fn(Details) -> Result<pb::AnalyzeGraphResponse>,
    ) -> Result<T> {
        let may_be_of_a_node = error.reason() != pb::Reason::Unspecified;
        if self.values
            && !out.is_json()
            && may_be_of_a_node
            && let Ok(partial) = ask(Details { stops_at_failure: true, ..self.details(out) })
        {
            report::print_values(out, &partial.values)?;
        }
        Err(error)
    }

    fn run_on_server(&self, out: &mut Output, served: &Served) -> Result {
        if self.output.is_some() {
            return Err(Error::Usage("--output needs an ONNX file on this machine".into()));
        }
        let ask = |details| Ok(served.analyze(details)?.analysis.unwrap_or_default());
        let response = served.analyze(self.details(out)).or_else(|error| self.show_values_before(out, error, ask))?;
        if let Some(path) = &self.chart {
            let Some(memory) = response.analysis.as_ref().and_then(|analysis| analysis.memory.as_ref()) else {
                return Err(Error::Usage("--chart needs an ONNX file or a checkpoint".into()));
            };
            write_chart(path, &without_secrets(self.file.path()), memory)?;
        }
        served::print(out, response)
    }

    fn run_on_other_format(&self, out: &mut Output, overrides: &Overrides) -> Result {
        let model = self.file.read_under(out, &overrides.with_bindings_as_ranges())?;
        let wants_nodes = self.values || self.chart.is_some();
        if self.output.is_some() {
            return Err(Error::Usage("--output needs an ONNX file".into()));
        }
        if wants_nodes && !model.is_checkpoint() {
            return Err(Error::Usage("--values and --chart need an ONNX file or a checkpoint".into()));
        }
        if !model.is_checkpoint() || (model.signature.is_none() && !wants_nodes) {
            return stated::run(out, model);
        }
        let details = self.details(out);
        // Reading the model has reported its diagnostics.
        let response = pb::AnalyzeGraphResponse {
            diagnostics: Vec::new(),
            ..wire::encode_analysis(api::analyze_checkpoint(&model, details)?)?
        };
        if let (Some(path), Some(memory)) = (&self.chart, &response.memory) {
            if is_same_file(self.file.path(), path).unwrap_or(false) {
                return Err(Error::Usage("--chart names the model itself; write the chart to another file".into()));
            }
            write_chart(path, &without_secrets(self.file.path()), memory)?;
        }
        out.response(&response, |out| report::print(out, &response))
    }
}

/// Asks the server if the user named one. Either way the result is the message that `--json` prints.
fn analyze(
    options: &ClientOptions,
    onnx: &[u8],
    overrides: &Overrides,
    details: Details,
) -> Result<pb::AnalyzeGraphResponse> {
    if options.server().is_none() {
        let analysis = api::analyze_graph(onnx, overrides, details, &Allowance::unlimited())?;
        return Ok(wire::encode_analysis(analysis)?);
    }
    let client = options.connect()?;
    client.call(client.graphs().analyze_graph(wire::encode_graph_request(onnx, overrides, details)))
}

fn add_diagnostic(response: &mut pb::AnalyzeGraphResponse, diagnostic: Option<Diagnostic>) {
    if let Some(diagnostic) = diagnostic {
        response.warnings.push(diagnostic.message.clone());
        response.diagnostics.push(wire::encode_diagnostic(diagnostic));
    }
}

fn write_chart(path: &Path, title: &str, memory: &pb::MemoryProfile) -> Result {
    std::fs::write(path, chart::draw(title, memory))
        .map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))
}

/// The values, and then the ports, whose sizes have the file's names. The inputs are there since a binding holds for
/// them too.
fn shapes(response: &pb::AnalyzeGraphResponse) -> Vec<Shaped<'_>> {
    let mut shapes = Vec::new();
    for value in &response.values {
        if let Ok(Some(dtype)) = wire::decode_dtype(value.dtype) {
            shapes.push(Shaped { name: &value.name, dtype, shape: Cow::Borrowed(&value.shape) });
        }
    }
    for port in response.signature.iter().flat_map(|signature| signature.inputs.iter().chain(&signature.outputs)) {
        let Some(pb::port::Source::Spec(spec)) = &port.source else { continue };
        let Ok(Some(dtype)) = wire::decode_dtype(spec.dtype) else { continue };
        let shape = if spec.sym_shape.is_empty() {
            spec.shape.iter().map(i64::to_string).collect()
        } else {
            Cow::Borrowed(&spec.sym_shape[..])
        };
        shapes.push(Shaped { name: &port.name, dtype, shape });
    }
    shapes
}
