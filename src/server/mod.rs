//! The server.
//!
//! `transport` accepts a connection and serves `stack` on it. There `web` turns other protocols into gRPC, and a
//! call passes through `layers` to `services`, which hand it to `questions` or to `catalog`.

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
mod signals;
mod stack;
mod telemetry;
#[cfg(test)]
mod tests;
mod transport;
mod web;

pub(crate) use config::Config;
pub(crate) use lifecycle::serve;
