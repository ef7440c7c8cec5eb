//! The server.
//!
//! `serving` accepts a connection and serves the router of `web` on it. The router turns each call into gRPC, and
//! the page makes calls of its own. A call then passes through `layers`, in the order that `stack` gives, to `services`.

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
