//! Logs, traces and metrics.

mod codes;
mod export;
mod logs;
mod metrics;
mod spans;

pub(super) use codes::code_name;
pub(super) use logs::Logs;
pub(super) use metrics::Metrics;
pub(super) use spans::{call_span, close_span};
