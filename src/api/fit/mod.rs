//! Whether a model fits in some memory, and up to which size.
//!
//! `needs` turns a model into its bytes as a function of its sizes, `solve` asks `engine::memory` for the largest size,
//! and `report` is the answer.

mod needs;
mod report;
mod solve;

pub(crate) use needs::GrowingPart;
pub(crate) use report::FitReport;
pub(crate) use solve::{FitRequest, fit};
