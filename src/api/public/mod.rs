//! Models and their signatures for Rust programs, in process. These types keep the engine's own out of the promise.

mod check;
mod compare;
mod error;
mod fit;
mod model;
mod signature;

pub use check::{Checked, Input};
pub use error::{ReadError, ReadErrorKind};
pub use fit::{Fit, FitOptions};
pub use model::Model;
pub use signature::{Finding, Port, Signature};
