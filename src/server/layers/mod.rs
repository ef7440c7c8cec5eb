//! The tower layers of a gRPC call. `stack` gives their order, and why.

pub(super) mod admission;
pub(super) mod auth;
pub(super) mod deadline;
pub(super) mod delivery;
pub(super) mod framing;
pub(super) mod guard;
pub(super) mod middleware;
pub(super) mod offload;
pub(super) mod report;
pub(super) mod rescue;
pub(super) mod stream_buffers;
