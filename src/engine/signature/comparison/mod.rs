//! Whether a new model takes every request that an old one did, and gives the same outputs' shapes for it.
//!
//! `proof` tries to show that over all requests that the old model does not refuse, and lists the gaps that it leaves.
//! `evidence` looks in each gap for a request, and gives it to the ordinary check of both signatures. So only a proof
//! says "compatible", and only a checked request says "breaks".

mod cases;
mod change;
mod evidence;
mod example;
mod matching;
mod memory;
mod outcome;
mod proof;
mod region;
mod values;

pub(crate) use cases::AnalyzeCase;
pub use change::{Change, ChangeKind, Effect};
pub use example::{Example, ExampleInput};
pub(crate) use outcome::{Side, compare_signatures};
