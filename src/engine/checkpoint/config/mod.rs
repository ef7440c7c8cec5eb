//! The architecture that a `config.json` of transformers describes.

mod families;
mod keys;
mod layers;
mod read;
mod recurrence;
mod towers;

pub(crate) use read::GENERATION_KEYS;
pub(super) use read::{Reading, read};
