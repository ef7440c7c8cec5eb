//! The `.pt2` of `torch.export.save`.

mod archive;
#[cfg(test)]
mod fuzz;
mod tables;
mod weights;

use std::io::{Read, Seek};

use super::error::{Problem, invalid};
use super::model::Model;
use crate::engine::exported::{self, schema::Program};
use archive::Archive;

/// PyTorch raises this number for a change that old readers would misread.
const SCHEMA_VERSION: u32 = 8;

pub(super) fn read(file: impl Read + Seek) -> Result<Model, Problem> {
    let mut archive = Archive::open(file)?;
    let program: Program = archive.program()?;
    if program.schema_version.major != SCHEMA_VERSION {
        let found = program.schema_version.major;
        return invalid(format!("the program has the schema version {found}, and this release reads {SCHEMA_VERSION}"));
    }
    let (mut model, tables) = weights::read(&mut archive, &program.graph_module)?;
    let enforces_guards = !archive.lacks_sample_inputs()?;
    let analysis = exported::analyze(&program, tables, enforces_guards)?;
    analysis.diagnostics.into_iter().for_each(|diagnostic| model.warn(diagnostic.message));
    Ok(Model { signature: Some(analysis.signature), ..model })
}
