//! Where the bytes of a model come from. A reader of a format gets a `Location`, and never opens a path itself.

mod backend;
mod folder;
mod location;
#[cfg(test)]
mod memory;
mod reader;

pub(crate) use location::Location;
#[cfg(test)]
pub(crate) use memory::Memory;
pub(crate) use reader::OpenFile;
