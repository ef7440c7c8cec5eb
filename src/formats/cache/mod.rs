//! The key-value cache of a checkpoint, which has no graph to show it. A kind of model that we do not know is not guessed at.

mod config;
mod families;
#[cfg(test)]
mod fuzz;
mod gguf;
mod layers;

pub(super) use config::from_config;
pub(super) use gguf::from_gguf;
pub(crate) use layers::{Cache, Unknown};
