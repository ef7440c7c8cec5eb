//! The `.pt2` of `torch.export.save`.

mod archive;
mod digests;
#[cfg(test)]
mod fuzz;
mod placeholders;
mod tables;
mod weights;

use super::error::{Problem, invalid};
use super::weights::Weights;
use crate::engine::exported::Tables;
use crate::engine::exported::schema::Program;
use crate::source::{Location, OpenFile};
use archive::Archive;

/// PyTorch raises this number for a change that old readers would misread.
const SCHEMA_VERSION: u32 = 8;

pub(crate) struct ExportedProgram {
    pub(crate) location: Location,
    pub(crate) program: Program,
    pub(crate) weights: Weights,
    /// The small integer weights, which the program may index with.
    pub(crate) tables: Tables,
    /// Whether the module that PyTorch loads from the file checks the program's guards.
    pub(crate) enforces_guards: bool,
    pub(crate) digests: digests::Digests,
}

pub(super) fn read(location: &Location, file: OpenFile) -> Result<ExportedProgram, Problem> {
    let mut archive = Archive::open(file.reader)?;
    location.count_inflated(archive.inflation())?;
    let program: Program = archive.program()?;
    if program.schema_version.major != SCHEMA_VERSION {
        let found = program.schema_version.major;
        return invalid(format!("the program has the schema version {found}, and this release reads {SCHEMA_VERSION}"));
    }
    let (weights, tables) = weights::read(&mut archive, &program.graph_module)?;
    let enforces_guards = !archive.lacks_sample_inputs()?;
    let digests = digests::read(&mut archive, &program.graph_module, enforces_guards);
    Ok(ExportedProgram { location: location.clone(), program, weights, tables, enforces_guards, digests })
}
