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
use crate::engine::exported::schema::Program;
use crate::engine::exported::{Module, Tables};
use crate::source::{Location, OpenFile};
use archive::Archive;
use weights::Stored;

/// PyTorch raises this number for a change that old readers would misread.
const SCHEMA_VERSION: u32 = 8;

pub(crate) struct ExportedProgram {
    pub(crate) location: Location,
    pub(crate) program: Program,
    pub(crate) weights: Weights,
    /// The small integer weights, which the program may index with.
    pub(crate) tables: Tables,
    pub(crate) module: Module,
    /// What loading takes for the inputs that the program was traced on.
    pub(crate) sample_nbytes: u64,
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
    let Stored { weights, tables, has_tensor_subclass } = weights::read(&mut archive, &program.graph_module)?;
    let samples = archive.length_of_sample_inputs()?;
    // With no sample inputs, the loaded module leaves its guards out.
    let module = Module { enforces_guards: samples != Some(0), has_tensor_subclass };
    // They are read as bytes, copied to a stream, and unpickled.
    let sample_nbytes = samples.unwrap_or(0).saturating_mul(3);
    let digests = digests::read(&mut archive, &program.graph_module, module.enforces_guards);
    Ok(ExportedProgram { location: location.clone(), program, weights, tables, module, sample_nbytes, digests })
}
