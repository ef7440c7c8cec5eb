//! `tensormeta analyze`

mod chart;
mod report;
mod stated;

use std::path::{Path, PathBuf};

use crate::cli::arguments::Bindings;
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::tensors::dtype_name;
use crate::cli::output::{NOTICE, Output, remark};
use crate::engine::limits::MAX_STEPS;
use crate::formats::{OnnxFile, Shaped};
use crate::questions::{Question, Session};
use crate::store::Snapshot;
use crate::wire::{encode_declaration, pb};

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
        let Some(file) = OnnxFile::find(self.file.path()) else {
            let wants_nodes = self.values || self.output.is_some() || self.chart.is_some();
            return stated::run(out, &self.file, &self.bindings.into_map()?, wants_nodes);
        };
        if self.chart.as_ref().is_some_and(|chart| file.is_at(chart)) {
            return Err(Error::Usage("--chart names the model itself; write the chart to another file".into()));
        }
        let limits = self.file.limits()?;
        let skimmed = file.skim(&limits).map_err(Error::failed)?;
        let request = pb::AnalyzeGraphRequest {
            onnx: skimmed.bytes,
            symbols: limits.symbols.iter().map(encode_declaration).collect(),
            constraints: limits.constraints,
            bindings: self.bindings.into_map()?,
            include_values: self.values || self.output.is_some(),
            include_memory: self.chart.is_some() || !out.is_json(),
            stop_at_failure: false,
        };
        let up_to_failure = (self.values && !out.is_json())
            .then(|| pb::AnalyzeGraphRequest { stop_at_failure: true, ..request.clone() });
        let mut response = match ask(&self.client, request) {
            Ok(response) => response,
            Err(error) => {
                // Where a node cannot run, the values before it show why.
                let is_of_a_node = error.reason() != pb::Reason::Unspecified;
                if let Some(Ok(partial)) =
                    up_to_failure.filter(|_| is_of_a_node).map(|request| ask(&self.client, request))
                {
                    report::print_values(out, &partial.values)?;
                }
                return Err(error);
            }
        };
        response.warnings.extend(skimmed.warning);
        if let Some(copy) = &self.output {
            let shapes = shapes(&response);
            file.write_with_shapes(&shapes, copy).map_err(Error::failed)?;
            if skimmed.has_external_data && !file.is_beside(copy) {
                response.warnings.push("the copy names the model's external data, so put that beside it".into());
            }
        }
        if let Some((path, memory)) = self.chart.as_ref().zip(response.memory.as_ref()) {
            write_chart(path, file.path(), memory)?;
        }
        if !self.values {
            response.values.clear();
        }
        out.response(&response, |out| {
            response.warnings.iter().for_each(|warning| remark(NOTICE, "warning", warning));
            report::print(out, &response)
        })
    }
}

/// Asks the server if the user named one, and otherwise this process.
fn ask(options: &ClientOptions, request: pb::AnalyzeGraphRequest) -> Result<pb::AnalyzeGraphResponse> {
    if options.server().is_none() {
        return Ok(request.answer(&mut Session::new(Ok(&Snapshot::default()), MAX_STEPS))?);
    }
    let client = options.connect()?;
    client.call(client.graphs().analyze_graph(request))
}

fn write_chart(path: &Path, model: &Path, memory: &pb::MemoryProfile) -> Result {
    let title = model.file_name().unwrap_or_default().to_string_lossy();
    std::fs::write(path, chart::draw(&title, memory))
        .map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))
}

/// The values, and then the ports, whose sizes have the file's names. The inputs are there since a binding holds for
/// them too.
fn shapes(response: &pb::AnalyzeGraphResponse) -> Vec<Shaped<'_>> {
    let shaped = |name, dtype, shape| Some(Shaped { name, dtype: dtype_name(dtype).parse().ok()?, shape });
    let values = response.values.iter().filter_map(|value| shaped(&*value.name, value.dtype(), value.shape.clone()));
    let ports = response.signature.iter().flat_map(|signature| signature.inputs.iter().chain(&signature.outputs));
    let ports = ports.filter_map(|port| {
        let Some(pb::port::Source::Spec(spec)) = &port.source else { return None };
        let numbers = || spec.shape.iter().map(i64::to_string).collect();
        shaped(&*port.name, spec.dtype(), if spec.sym_shape.is_empty() { numbers() } else { spec.sym_shape.clone() })
    });
    values.chain(ports).collect()
}
