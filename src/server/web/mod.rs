//! What curl and browsers speak, turned into gRPC.

mod connect;
mod front;
mod grpc_web;
mod json;
mod origins;
mod pages;
mod protocol;

pub(super) use front::in_front_of;
pub(super) use origins::AllowedOrigins;
pub(super) use pages::{health_page, text_page};
