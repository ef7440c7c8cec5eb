//! The architecture that a `config.json` of transformers describes.

mod families;
mod keys;
mod layers;
mod read;
mod recurrence;

pub(super) use read::{Reading, read};
