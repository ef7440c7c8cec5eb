//! Models and their signatures for Rust programs, in process. These types keep the engine's own out of the promise.

mod check;
mod compare;
mod model;
mod signature;

pub use check::{Checked, Input};
pub use model::{Model, ReadError};
pub use signature::{Finding, Port, Signature};
