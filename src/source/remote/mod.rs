//! Sources behind HTTP: the Hugging Face hub, and plain links.

mod client;
mod file;
mod hub;
mod hub_path;
mod link;
mod prefix;
mod repository;
mod resolver;
mod retry;
mod snapshot;

pub(super) use client::Connections;
pub(crate) use hub::Hub;
pub(super) use hub_path::HubPath;
pub(super) use link::LinkSource;
pub(crate) use prefix::{AllowedLinks, LinkPrefix};
pub(super) use repository::HubSource;
