//! What calls share and compete for: memory, threads, their connection, and the time until the server stops.

mod buffers;
mod workers;

pub(super) use buffers::{Buffer, Buffers};
pub(super) use workers::{Claim, Job, QUICK_BYTES, QUICK_GZIP_BYTES, Workers};

pub(super) use crate::serving::{ConnectionState, Permit, Quota, Shutdown};
