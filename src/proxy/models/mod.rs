//! The models that the proxy knows, and the threads that keep them up to date.

mod catalog;
mod files;
mod fingerprint;
mod follow;
mod stored;

pub(super) use catalog::{Catalog, Model};
pub(super) use follow::follow;
