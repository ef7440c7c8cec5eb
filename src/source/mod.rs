//! Where the bytes of a model come from. A reader of a format gets a `Location`, and never opens a path itself.

mod access;
mod address;
mod backend;
mod confined;
mod error;
mod folder;
mod location;
mod memory;
mod parallel;
mod reader;
mod reading;
mod remote;

pub(crate) use access::{Access, Paths};
pub(crate) use address::{hub_advice, is_remote, looks_like_path, without_secrets};
pub(crate) use backend::Pinned;
pub(crate) use error::{SourceError, SourceErrorKind};
pub(crate) use location::Location;
pub(crate) use memory::Memory;
pub(crate) use reader::OpenFile;
pub(crate) use reading::{ReadLimits, Reading};
pub(crate) use remote::{AllowedLinks, Hub, LinkPrefix};
