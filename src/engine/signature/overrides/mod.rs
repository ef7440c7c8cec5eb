//! What a user knows about a model that its file does not say, or says wrongly.

mod sizes;
mod values;

pub(crate) use sizes::{Overrides, PortShape};
