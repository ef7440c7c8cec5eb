//! What curl and browsers speak, turned into gRPC.

mod connect;
mod grpc_web;
mod json;
mod origins;
mod pages;
mod protocol;

pub(super) use connect::connect;
pub(super) use grpc_web::cut_up_for_base64;
pub(super) use origins::{AllowedOrigins, cors};
pub(super) use pages::{Pages, health_page, text_page};
pub(super) use protocol::is_plain_grpc;
