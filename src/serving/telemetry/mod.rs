//! Logs, the export of traces, and the registry of metrics.

mod codes;
mod export;
mod logs;
mod propagation;
mod registry;

pub(crate) use codes::code_name;
pub(super) use logs::Logs;
pub(crate) use propagation::{continue_trace, join_trace};
pub(crate) use registry::{Labels, Registry, latency_histogram};
