//! The server.
//!
//! `serving` accepts a connection and serves the router of `web` on it. The router answers pages itself, and turns
//! each call into gRPC. The call then passes through `layers`, in the order that `stack` gives, to `services`.

mod config;
mod decoded_size;
mod error;
mod exposure;
mod hosts;
mod layers;
mod lifecycle;
mod limits;
mod methods;
mod resources;
mod services;
mod stack;
mod telemetry;
#[cfg(test)]
mod tests;
mod web;

pub(crate) use config::Config;
pub(crate) use lifecycle::serve;
