//! The spans and metrics of calls.

mod metrics;
mod spans;

pub(super) use metrics::Metrics;
pub(super) use spans::{call_span, close_span};

pub(super) use crate::serving::telemetry::code_name;
