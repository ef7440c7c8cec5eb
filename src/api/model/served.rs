//! A model as an inference server runs it, which may be in several versions.

use super::contents::Model;
use super::graph::OnnxGraph;
use super::read::load_within;
use super::{onnx, triton};
use crate::engine::onnx::Allowance;
use crate::engine::{DiagnosticCode, Overrides};
use crate::formats::{self, Error, ModelFile, unless_source_failed};
use crate::source::Location;

pub(crate) struct ServedVersion {
    /// Absent if the files have no versions.
    pub(crate) number: Option<i64>,
    pub(crate) model: Model,
    /// Present for an ONNX file that gets the inputs of a request as they are.
    pub(crate) graph: Option<OnnxGraph>,
    /// Absent unless it is a Triton model.
    pub(crate) scheduling: Option<Scheduling>,
}

/// How Triton runs a model's requests.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scheduling {
    /// The largest batch into which the dynamic batcher joins requests, if there is one.
    pub(crate) joined_batch: Option<i64>,
    /// Each instance has one, which keeps what it once took. 0 if the config has them give memory back.
    pub(crate) arenas: u64,
    pub(crate) has_sequences: bool,
    pub(crate) is_ensemble: bool,
}

/// Every version that Triton would serve from a model's folder, oldest first, or else the one model at the location.
pub(crate) fn read_served(location: &Location) -> Result<Vec<ServedVersion>, Error> {
    unless_source_failed(location, read_versions(location))
}

fn read_versions(location: &Location) -> Result<Vec<ServedVersion>, Error> {
    let location = match formats::read(location, &mut |_, _| ())? {
        ModelFile::Triton(location) => location,
        file => return Ok(vec![read_unversioned(file)?]),
    };
    let files = formats::triton::read(&location, None)?;
    let scheduling = Some(Scheduling {
        joined_batch: Some(files.config.max_batch_size).filter(|most| *most > 1 && files.config.has_dynamic_batching),
        arenas: if files.config.frees_memory { 0 } else { files.config.instances().unsigned_abs() },
        has_sequences: files.config.has_sequence_batching,
        is_ensemble: !files.config.steps.is_empty(),
    });
    let mut numbers: Vec<_> = files.served_versions.into_iter().map(Some).collect();
    if numbers.is_empty() {
        numbers.push(None);
    }
    let read = |number| {
        let mut model = triton::load_version(&location, number, &Overrides::default(), &Allowance::unlimited)?;
        model.diagnostics.retain(|diagnostic| diagnostic.code != DiagnosticCode::SeveralVersions);
        let graph = model.onnx_graph.take();
        Ok(ServedVersion { number, model, graph, scheduling })
    };
    numbers.into_iter().map(read).collect()
}

fn read_unversioned(file: ModelFile) -> Result<ServedVersion, Error> {
    let overrides = Overrides::default();
    let ModelFile::Onnx(file) = file else {
        let model = load_within(file, &overrides, &Allowance::unlimited)?;
        return Ok(ServedVersion { number: None, model, graph: None, scheduling: None });
    };
    let mut model = onnx::load(&file, &overrides, &Allowance::unlimited())?;
    // A model has its graph only if the analysis assumed something, but any may be asked about sizes of 1.
    let graph = match model.onnx_graph.take() {
        Some(graph) => Some(graph),
        None => OnnxGraph::kept(&file.bytes(&overrides)?, &overrides),
    };
    Ok(ServedVersion { number: None, model, graph, scheduling: None })
}
