//! Every job of the product, as Rust functions over plain types. The command line, the server and the public library are
//! adapters over it.

mod analyze;
pub(crate) mod fit;
#[cfg(feature = "server")]
pub(crate) mod import;
mod inspect;
mod model;
mod printable;
pub(crate) mod public;

pub(crate) use analyze::{ModelTotals, analyze_graph, write_annotated_copy};
pub(crate) use inspect::{Inspection, NamedTensor};
#[cfg(test)]
pub(crate) use model::load;
pub(crate) use model::{Model, ModelError, Repository, read_model, read_repository};
pub(crate) use printable::printable;
