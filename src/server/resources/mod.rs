//! What calls share and compete for: memory, threads, their connection, and the time until the server stops.

mod buffers;
mod connection;
mod quota;
mod shutdown;
mod workers;

pub(super) use buffers::{Buffer, Buffers};
pub(super) use connection::ConnectionState;
pub(super) use quota::{Permit, Quota};
pub(super) use shutdown::Shutdown;
pub(super) use workers::{Claim, Job, QUICK_BYTES, QUICK_GZIP_BYTES, Workers};
