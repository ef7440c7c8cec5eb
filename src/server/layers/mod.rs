//! The tower layers of a gRPC call. `stack` gives their order, and why.

mod admission;
mod auth;
mod deadline;
mod delivery;
mod framing;
mod guard;
mod middleware;
mod offload;
mod report;
mod rescue;
mod stream_buffers;

pub(super) use admission::{CallQuotas, admit};
pub(super) use auth::{Authorize, Tokens};
pub(super) use deadline::{Deadline, enforce_deadline};
pub(super) use delivery::deliver;
pub(super) use framing::{HEADER_BYTES, write_header};
pub(super) use guard::guard;
pub(super) use middleware::{HttpService, failure_status, from_fn, map_frames};
pub(super) use offload::offload;
pub(super) use report::report;
pub(super) use rescue::Rescue;
pub(super) use stream_buffers::count_stream_buffers;
