//! Whether a model fits in some memory, and up to which size.
//!
//! `needs` turns a model into its bytes in one `runtime` as a function of its sizes, `solve` asks `engine::memory` for
//! the largest size, and `report` is the answer.

mod checkpoint;
mod dtypes;
mod needs;
mod report;
mod request;
mod runtime;
mod runtime_names;
mod solve;

pub(crate) use dtypes::{cache_dtype, loading_dtype};
pub(crate) use report::{FitReport, PartReport};
pub(crate) use request::FitRequest;
pub(crate) use runtime::Runtime;
pub(crate) use solve::{curve, fit, usual_bindings};
