//! The `.pt2` of `torch.export.save`. It states every value's shape, so an op's rule only says when the op fails.

mod aliasing;
mod archive;
mod arguments;
mod call;
mod contents;
mod conversions;
mod demands;
mod expression;
#[cfg(test)]
mod fuzz;
mod guards;
mod indices;
mod ledger;
mod memory;
mod operands;
mod ops;
mod peak;
mod pointwise;
mod scalars;
mod schema;
mod signature;
mod span;
mod symbols;
mod tables;
mod values;
mod walk;
mod weights;

use std::io::{Read, Seek};

use super::error::{Problem, invalid};
use super::model::Model;
use archive::Archive;
use schema::Program;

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
    signature::add_to(&mut model, &program, tables, enforces_guards).map(|()| model)
}
