//! A reverse proxy for the Open Inference Protocol, which refuses requests that would fail and admits the others by the
//! memory that they need.
//!
//! `calls` routes a request to `rest` or `grpc`. Those read it with `intake`, have `gate` judge and admit it, and send
//! its original bytes to `upstream`. `models` follows the files and the store that the signatures come from.

mod admission;
mod call;
mod calls;
mod config;
mod gate;
mod grpc;
mod headers;
mod intake;
mod judge;
mod lifecycle;
mod metrics;
mod models;
mod reader;
mod refusal;
mod rest;
mod route;
mod spares;
mod upstream;
mod workers;

pub(crate) use config::{Config, Limits, Policy, Sources, UncheckedPolicy, Upstreams};
pub(crate) use lifecycle::serve;
