//! The ways in: from bytes, and from a file.

use std::fs::File;
use std::io::{BufWriter, Read, Seek};
use std::path::{Path, PathBuf};

use super::annotate::{Shaped, annotate};
use super::parse::{parse, parse_within};
use super::skim::{Skimmed, skim};
use crate::engine::Overrides;
use crate::engine::onnx::{self, Allowance, Details, Weights};
use crate::engine::{self, Totals};
use crate::formats::detect::{self, Format};
use crate::formats::error::{Error, in_file};
use crate::formats::files::open;
use crate::formats::{Limits, Model, Note, Problem, invalid};

/// The graph in the bytes of a request.
pub(crate) fn parse_onnx<'a>(bytes: &'a [u8], allowance: &Allowance) -> Result<onnx::model::Model<'a>, engine::Error> {
    parse_within(bytes, allowance).map_err(|problem| match problem {
        Problem::Signature(error) => error.subject("onnx"),
        problem => engine::Error::field("onnx", problem.to_string()),
    })
}

/// `folder` is where the model's external data is.
pub(in crate::formats) fn read(
    file: impl Read + Seek,
    length: u64,
    folder: Option<&Path>,
    limits: &Limits,
) -> Result<Model, Problem> {
    let Skimmed { bytes, warning, .. } = skim(file, length, folder)?.mended(limits)?;
    let mut graph = parse(&bytes)?;
    let mut model = Model::default();
    for (id, constant) in &graph.graph.initializers {
        model.add(graph.name(*id).into(), constant.dtype, &constant.shape)?;
    }
    let unnamed = Weights::in_nodes(&graph);
    model.unnamed = Totals::counted(unnamed.count, unnamed.numel, unnamed.nbytes());
    model.notes.extend(warning.map(Note::Warning));
    let overrides =
        Overrides { symbols: limits.symbols.clone(), constraints: limits.constraints.clone(), ..Overrides::default() };
    let analysis = onnx::analyze(&mut graph, &overrides, Details::default()).or_else(|error| {
        // A fault in the limits or in the ports comes up here too, and is then the one to report.
        let declared = onnx::declared(&graph, &overrides, &error)?;
        model
            .warn(format!("the signature is only what the file declares, since the graph cannot be analysed: {error}"));
        model.analysis_failure = Some(error.to_string());
        Ok::<_, Problem>(declared)
    })?;
    model.notes.extend(
        analysis.renamed.into_iter().map(|(label, symbol)| Note::Renamed { label, symbol: symbol.to_string() }),
    );
    model.notes.extend(analysis.diagnostics.into_iter().map(|diagnostic| Note::Warning(diagnostic.message)));
    Ok(Model { signature: Some(analysis.signature), unbounded: analysis.unbounded, ..model })
}

/// An ONNX file, or the one in a folder.
pub(crate) struct OnnxFile {
    path: PathBuf,
}

impl OnnxFile {
    /// The model at or in `path`, if it is an ONNX one.
    pub(crate) fn find(path: &Path) -> Option<Self> {
        let path = detect::model_in(path).ok()?.path;
        matches!(detect::open_model(&path), Ok((_, _, Format::Onnx))).then_some(Self { path })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the path leads to this very file, as a link may.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        same_file::is_same_file(&self.path, path).unwrap_or(false)
    }

    /// Whether the file at `path` is in the same folder.
    pub(crate) fn is_beside(&self, path: &Path) -> bool {
        same_file::is_same_file(self.path.with_file_name("."), path.with_file_name(".")).unwrap_or(false)
    }

    /// The model as a request holds it.
    pub(crate) fn skim(&self, limits: &Limits) -> Result<Skimmed, Error> {
        in_file(&self.path, || {
            open(&self.path).and_then(|(file, length)| skim(file, length, self.path.parent()))?.mended(limits)
        })
    }

    /// Writes a copy that declares these shapes.
    pub(crate) fn write_with_shapes(&self, shapes: &[Shaped], copy: &Path) -> Result<(), Error> {
        let (file, length) = in_file(&self.path, || open(&self.path))?;
        in_file(copy, || {
            if self.is_at(copy) {
                return invalid("this is the model itself; write the copy to another file");
            }
            annotate(file, length, shapes, &mut BufWriter::new(File::create(copy)?))
        })
    }
}
