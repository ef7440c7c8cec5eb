//! The HTTP front: the router, the page, and the translation of Connect and gRPC-Web into gRPC.

mod calls;
mod connect;
mod grpc_web;
mod json;
mod origins;
mod page;
mod protocol;
mod router;

pub(super) use origins::AllowedOrigins;
pub(super) use page::Site;
pub(super) use router::{metrics_router, router};
